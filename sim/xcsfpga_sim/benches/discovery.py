"""Benches of the units that make, insert and delete rules."""

from collections import Counter

from xcsfpga.bits import from_words, to_words
from xcsfpga.reference import covering, genetic, masks, population
from xcsfpga.reference.arithmetic import log2
from xcsfpga.reference.memory import SWAP, to_state
from xcsfpga_sim.benches.cases import Case, case_of, random_case
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver, as_set, bench, picked

CASES = 80
ROOM = BUILD.capacity
INHERITED = "prediction error fitness set_size"


def _masks(case: Case, action: int = 0) -> dict[str, int]:
    first, second, swap = (from_words(case.reference.masks[row]) for row in (0, 1, SWAP))
    return {"mask_0": first, "mask_1": second, "swap": swap, "action": action}


def _could_subsume(case: Case, slot: int) -> bool:
    return genetic.could_subsume(case.reference.registers[0], case.reference.rules[slot])


@bench("tournament")
async def tournament_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case = random_case(dut.rng, ROOM)
        await dut.configure(case.state.registers())
        candidates = as_set(
            {**rule, "log_numerosity": log2(rule["numerosity"])} for rule in case.rules()
        )
        parents = (await dut.run({"candidates": candidates}, ["parents"], quiet=2))["parents"]
        assert picked(parents, "parent_0 parent_1") == [
            genetic.select_offspring(case.reference, len(case.slots))
        ]
        assert dut.get("selection_rng__value") == case.register("selection_rng")


@bench("masks")
async def masks_equal_the_reference(dut: UnitDriver) -> None:
    for number in range(CASES):
        case = random_case(dut.rng, ROOM)
        action = dut.rng.randrange(case.state.actions)
        await dut.configure(case.state.registers())
        await dut.run(
            {"order": [{"varied": number % 2, "action": action}]},
            quiet=1,
            until=lambda: dut.get("ready"),
        )
        if number % 2:
            action = masks.draw_variation(case.reference, action)
        else:
            masks.draw_masks(case.reference, case.register("p_care"), False)
        assert dut.get("drawn") == _masks(case, action)
        assert dut.get("mask_rng__value") == case.register("mask_rng")


@bench("breeder")
async def breeder_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case = random_case(dut.rng, ROOM)
        first, second = dut.rng.choices(case.slots, k=2)
        masks.draw_variation(case.reference, 0)
        await dut.configure(case.state.registers())
        dut.set(masks=_masks(case))
        read = {"read": ("rules", lambda asked, case=case: case.rule(asked["slot"]))}
        await dut.run(
            {"parents": [{"parent_0": first, "parent_1": second}]}, responders=read, quiet=2
        )
        genetic.apply_crossover_and_mutation(case.reference, first, second)
        inherited = genetic.inherit(case.reference.rules[first], case.reference.rules[second], 0)[
            :3
        ]
        expected = (
            *picked([_masks(case)], "mask_0 mask_1")[0],
            *inherited,
            _could_subsume(case, first),
            _could_subsume(case, second),
        )
        assert tuple(dut.get("children").values()) == expected


def _children(dut: UnitDriver, case: Case) -> tuple[list[int], tuple[int, int], tuple[int, int]]:
    """Two children, often like a rule or each other; their parents; and where each merges."""
    rng, inputs = dut.rng, case.state.inputs
    parents = rng.choice(case.slots), rng.choice(case.slots)
    like = [
        case.rule(slot)["care"] | rng.choice((0, rng.getrandbits(inputs)))
        for slot in (*parents, rng.choice(case.slots))
    ]
    cares = rng.choices([*like, rng.getrandbits(inputs)], k=2)
    first, second = (
        genetic.find_subsumer_or_duplicate(
            case.reference, len(case.slots), to_words(c, inputs), parents
        )
        for c in cares
    )
    return cares, parents, (first, second)


@bench("search")
async def merge_search_equals_the_reference(dut: UnitDriver) -> None:
    outcomes = Counter[str]()
    for _ in range(2 * CASES):
        case = random_case(dut.rng, ROOM)
        cares, parents, merge_slots = _children(dut, case)
        family = {
            "parent": parents,
            "care": cares,
            "could_subsume": [_could_subsume(case, slot) for slot in parents],
        }
        dut.set(
            family={
                f"{name}_{side}": pair[side] for name, pair in family.items() for side in range(2)
            }
        )
        [found] = (await dut.run({"rules": as_set(case.rules())}, ["merges"], quiet=2))["merges"]
        for side, slot in enumerate(merge_slots):
            assert (
                found[f"merge_slot_{side}"] if found[f"merged_{side}"] else genetic.NO_SLOT
            ) == slot
            outcomes[
                "new"
                if slot < 0
                else "duplicate"
                if case.rule(slot)["care"] == cares[side]
                else "subsumed"
            ] += 1
    assert len(outcomes) == 3


@bench("covering")
async def covering_makes_the_reference_rule(dut: UnitDriver) -> None:
    for _ in range(10):
        case = random_case(dut.rng, ROOM)
        action = dut.rng.randrange(case.state.actions)
        rule = case.rule(covering.generate_covering_classifier(case.reference, case.words, action))
        dut.set(start=1, masks_ready=1)
        await dut.tick()
        dut.set(start=0, masks_ready=0)
        assert (await dut.run({}, ["offspring"]))["offspring"] == []
        dut.set(masks=_masks(case, action), masks_ready=1)
        offspring = (await dut.run({}, ["offspring"]))["offspring"]
        assert picked(offspring, f"care_0 action {INHERITED}") == picked(
            [rule], f"care action {INHERITED}"
        )
        assert picked(offspring, "single merged_0 merged_1") == [(1, 0, 0)]


@bench("deletion")
async def deletion_selector_equals_the_reference(dut: UnitDriver) -> None:
    for number in range(2 * CASES):
        case = random_case(dut.rng, ROOM, full=True)
        micro_slots = case.state.micro_slots
        await dut.configure(case.state.registers())
        read = {
            "read": (
                "rules",
                lambda asked, case=case: {
                    **asked,
                    **case.rule(case.state.micro_slots[asked["index"]]),
                },
            )
        }
        deletions = (
            await dut.run({"order": [{"single": number % 2}]}, ["deletions"], read, quiet=8)
        )["deletions"]
        indices = [population.select_for_deletion(case.reference) for _ in range(2 - number % 2)]
        assert picked(deletions, "index slot") == [(index, micro_slots[index]) for index in indices]
        for name in "cursor", "deletion_rng":
            assert dut.get(f"{name}__value") == case.register(name)


@bench("numerosity")
async def numerosity_changes_one_order_at_a_time(dut: UnitDriver) -> None:
    counts = [ROOM.rules + 1, 1, 2, 1]
    orders = [{"slot": 3, "up": up} for up in (1, 0, 0, 1)]
    stored = iter(counts)
    read = {"read": ("rules", lambda asked: {**asked, "numerosity": next(stored)})}
    out = await dut.run({"order": orders}, ["updated", "counted_out"], read)
    assert picked(out["updated"], "slot numerosity") == [
        (3, ROOM.rules + 2),
        (3, 0),
        (3, 1),
        (3, 2),
    ]
    assert picked(out["counted_out"], "emptied") == [(1,), (0,)]


@bench("insertion")
async def insertion_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(2 * CASES):
        await _insert_children(dut, random_case(dut.rng, ROOM))


async def _insert_children(dut: UnitDriver, case: Case) -> None:
    """The bench plays the population, the numerosity update and the deletion selector."""
    state, spare = case.state, case_of(case.state).reference
    numerosity, micro_slots, free = (
        Counter(state.micro_slots),
        dict(enumerate(state.micro_slots)),
        dict(enumerate(state.free)),
    )
    cares, _, merge_slots = _children(dut, case)
    offspring = {"single": 0, "action": 1, "prediction": 5, "error": 6, "fitness": 7, "set_size": 8}
    for side, slot in enumerate(merge_slots):
        offspring |= {
            f"care_{side}": cares[side],
            f"merged_{side}": slot >= 0,
            f"merge_slot_{side}": max(slot, 0),
        }
        case.reference.masks[side] = to_words(cares[side], state.inputs)
    genetic.insert_children(case.reference, case.words, 1, merge_slots, (5, 6, 7, 8))
    expected = to_state(case.reference, state)

    # A second deletion is drawn from the population as the first child leaves it.
    if len(state.micro_slots) < state.parameters.population_size:
        slot = merge_slots[0]
        if slot < 0:
            slot = population.insert_in_population(
                spare, case.words, case.words, 1, (5, 6, 7, 8), 1
            )
        spare.micro_slots[len(state.micro_slots)] = slot

    def pick(order: Item) -> Item:
        index = population.select_for_deletion(spare)
        return {"index": index, "slot": micro_slots[index]}

    def recount(order: Item) -> Item | None:
        numerosity[order["slot"]] += 1 if order["up"] else -1
        return None if order["up"] else {"emptied": not numerosity[order["slot"]]}

    def track_top() -> bool:
        dut.set(free_top=free.get(dut.get("free_count__value") - 1, 0))
        return True

    await dut.configure(state.registers())
    dut.set(situation=case.situation)
    track_top()
    responders = {
        "deletion_order": ("deletions", pick),
        "recount": ("counted_out", recount),
        "write_rule": ("", lambda rule: numerosity.update({rule["slot"]: rule["numerosity"]})),
        "write_micro_slot": ("", lambda write: micro_slots.update({write["index"]: write["slot"]})),
        "write_free": ("", lambda write: free.update({write["index"]: write["slot"]})),
    }
    full = len(state.micro_slots) == state.parameters.population_size
    dut.set(expect=1)
    await dut.tick()
    dut.set(expect=0)
    sources: dict[str, list[Item]] = {
        "offspring": [offspring],
        "deletions": [pick({}) for _ in range(2 * full)],
    }
    out = await dut.run(sources, ["edit"], responders, quiet=2, until=track_top)

    assert tuple(micro_slots.values()) == expected.micro_slots
    assert +numerosity == Counter(expected.micro_slots)
    assert tuple(free.values())[: dut.get("free_count__value")] == expected.free
    assert dut.get("slots_used__value") == case.register("slots_used")
    born = {rule["slot"]: rule for rule in out["write_rule"] if rule["slot"] in expected.rules}
    fields = f"care value action experience time_stamp {INHERITED}"
    assert picked(born.values(), fields) == picked(map(case.rule, born), fields)
    alive = dict.fromkeys(state.rules, 1) | {edit["slot"]: edit["alive"] for edit in out["edit"]}
    assert {slot for slot in alive if alive[slot]} == set(expected.rules)
