"""Benches of the units that update an action set."""

from xcsfpga.formats import NOISE_BITS, PAYOFF_MAX
from xcsfpga.reference import genetic, update
from xcsfpga.reference.arithmetic import log2
from xcsfpga.reference.random_states import corner_value
from xcsfpga_hw.core.memory.population import read_latency
from xcsfpga_hw.lib.widths import widths
from xcsfpga_sim.benches.cases import Case, random_case
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver, as_set, bench, picked

CASES = 80


def members_of(case: Case) -> list[Item]:
    """The set with all that the first pass finds out."""
    registers, rng = case.reference.registers[0], case.register("selection_rng")
    members: list[Item] = []
    for member, rule in enumerate(case.rules()):
        slot, stored = rule["slot"], case.reference.rules[rule["slot"]]
        one, other = (
            genetic.enters_tournament(registers, stored, slot, draw)
            for draw in (rng, rng >> NOISE_BITS)
        )
        found = {
            "penalty": case.reference.penalties[member],
            "log_numerosity": log2(rule["numerosity"]),
            "log_error": log2(rule["error"]),
            "enters": one + 2 * other,
            "could_subsume": genetic.could_subsume(registers, stored),
            "experienced": rule["experience"] > case.register("theta_del"),
        }
        if case.state.parameters.roulette:
            found["enters"] = found["log_numerosity"]
        members.append(rule | found)
    return members


@bench("update")
async def update_set_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case, reward = (
            random_case(dut.rng, BUILD.capacity),
            corner_value(dut.rng, widths(BUILD)["reward"]),
        )
        await dut.configure(case.state.registers())
        dut.set(reward=reward)
        others = case.rules()[:2]
        rules = as_set(others, searched_only=1) + as_set(case.rules(), searched_only=0)
        out = await dut.run({"rules": rules}, ["updated", "accuracies", "members"])
        count = len(case.slots)
        update.update_set(case.reference, count, reward * (1 if BUILD.multi_step else PAYOFF_MAX))
        assert picked(out["members"][: len(others)], "slot") == picked(others, "slot")
        del out["members"][: len(others)]
        for port, fields in (
            ("updated", "slot prediction error experience"),
            ("accuracies", "penalty log_numerosity"),
            ("members", "slot penalty log_error enters could_subsume experienced"),
        ):
            assert sorted(picked(out[port], fields)) == sorted(picked(members_of(case), fields))


@bench("trigger")
async def trigger_equals_the_reference(dut: UnitDriver) -> None:
    verdicts = set()
    for number in range(2 * CASES):
        case = random_case(dut.rng, BUILD.capacity, most_rules=1 + number % 8)
        count = len(case.slots) * bool(number % 10)
        case.reference.registers["ga_off"] = ga_off = number % 7 == 0
        await dut.configure(case.state.registers() | {"ga_off": ga_off})
        dut.set(time_stamp=case.state.steps % 2**15)
        await dut.run({"rules": as_set(case.rules()[:count], searched_only=0)}, quiet=4)
        due = genetic.ga_is_due(case.reference, count)
        set_size = update.update_set(case.reference, count, 0)
        assert dut.get("verdict") == {"due": due, "covering": not count, "set_size": set_size}
        verdicts.add(due)
    assert verdicts == {True, False}


@bench("accuracy")
async def accuracy_sum_equals_the_reference(dut: UnitDriver) -> None:
    for number in range(CASES):
        case = random_case(dut.rng, BUILD.capacity, most_rules=12 if number % 20 else 400)
        update.update_set(case.reference, len(case.slots), 0)
        out = await dut.run({"accuracies": as_set(members_of(case))}, ["totals"], quiet=8)
        expected = update.sum_accuracy(case.reference, len(case.slots))
        assert picked(out["totals"], "log_sum") == [(expected,)]


@bench("fitness")
async def update_fitness_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case = random_case(dut.rng, BUILD.capacity)
        count = len(case.slots)
        set_size = update.update_set(case.reference, count, 0)
        log_sum = update.sum_accuracy(case.reference, count)
        await dut.configure(case.state.registers())
        dut.set(totals__payload={"set_size": set_size, "log_sum": log_sum})
        members, delays = (
            as_set(members_of(case)),
            {"rules": read_latency(BUILD) + 2 * BUILD.pipelined},
        )
        sources = {"members": members, "rules": members}
        out = await dut.run(sources, ["updated", "candidates"], delays=delays)
        update.update_fitness(case.reference, count, set_size, log_sum)
        for port, fields in (
            ("updated", "slot fitness set_size experienced"),
            ("candidates", "slot fitness log_error enters could_subsume"),
        ):
            assert picked(out[port], fields) == picked(members_of(case), fields)
