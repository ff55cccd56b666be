"""Benches of the units that update an action set."""

from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.reference import genetic, update
from xcsfpga.reference.arithmetic import log2
from xcsfpga.reference.random_states import edgy
from xcsfpga_hw.ports import widths
from xcsfpga_sim.benches.cases import Case, random_case
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver, as_set, bench, picked

CASES = 80


def _accuracies(case: Case) -> list[Item]:
    return [
        {
            **rule,
            "penalty": case.reference.penalties[member],
            "log_numerosity": log2(rule["numerosity"]),
        }
        for member, rule in enumerate(case.rules())
    ]


@bench("update")
async def update_set_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case, reward = (
            random_case(dut.rng, BUILD.capacity),
            edgy(dut.rng, widths(BUILD)["reward"]),
        )
        await dut.configure(case.state.registers())
        dut.set(reward=reward)
        out = await dut.run({"rules": as_set(case.rules())}, ["updated", "accuracies"])
        update.update_set(
            case.reference, len(case.slots), reward if BUILD.multi_step else reward * PAYOFF_MAX
        )
        for port, fields in (
            ("updated", "slot prediction error experience"),
            ("accuracies", "slot penalty log_numerosity"),
        ):
            assert picked(out[port], fields) == picked(_accuracies(case), fields)


@bench("trigger")
async def trigger_equals_the_reference(dut: UnitDriver) -> None:
    verdicts = set()
    for number in range(2 * CASES):
        case = random_case(dut.rng, BUILD.capacity, most_rules=1 + number % 8)
        await dut.configure(case.state.registers())
        [verdict] = (await dut.run({"rules": as_set(case.rules())}, ["verdict"], quiet=4))[
            "verdict"
        ]
        due = genetic.ga_is_due(case.reference, len(case.slots))
        assert verdict == {
            "due": due,
            "set_size": update.update_set(case.reference, len(case.slots), 0),
        }
        verdicts.add(due)
    assert verdicts == {True, False}


@bench("accuracy")
async def accuracy_sum_equals_the_reference(dut: UnitDriver) -> None:
    for number in range(CASES):
        case = random_case(dut.rng, BUILD.capacity, most_rules=12 if number % 20 else 400)
        update.update_set(case.reference, len(case.slots), 0)
        await dut.run({"accuracies": as_set(_accuracies(case))}, quiet=4)
        assert dut.get("log_sum") == update.sum_accuracy(case.reference, len(case.slots))


@bench("fitness")
async def update_fitness_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case = random_case(dut.rng, BUILD.capacity)
        count = len(case.slots)
        set_size, log_sum = (
            update.update_set(case.reference, count, 0),
            update.sum_accuracy(case.reference, count),
        )
        await dut.configure(case.state.registers())
        dut.set(set_size=set_size, log_sum=log_sum)
        out = await dut.run({"rules": as_set(_accuracies(case))}, ["updated", "candidates"])
        update.update_fitness(case.reference, count, set_size, log_sum)
        for port, fields in (
            ("updated", "slot fitness set_size"),
            ("candidates", "slot fitness log_numerosity"),
        ):
            assert picked(out[port], fields) == picked(_accuracies(case), fields)
