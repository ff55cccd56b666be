"""Benches of the units that make, insert and delete rules."""

from collections import Counter

from xcsfpga.bits import from_words, to_words
from xcsfpga.reference import covering, genetic, masks, population
from xcsfpga.reference.arithmetic import log2
from xcsfpga.reference.learner import SWAP, to_state
from xcsfpga_sim.benches.cases import Case, case_of, random_case
from xcsfpga_sim.benches.probe import BUILD, Item, Probe, as_set, bench, picked

CASES = 80
ROOM = BUILD.capacity
INHERITED = "prediction error fitness set_size"


def _masks(case: Case, action: int = 0) -> dict[str, int]:
    first, second, swap = (from_words(case.model.masks[row]) for row in (0, 1, SWAP))
    return {"mask_0": first, "mask_1": second, "swap": swap, "action": action}


def _able(case: Case, slot: int) -> bool:
    return genetic.could_subsume(case.model.registers[0], case.model.rules[slot])


@bench("tournament")
async def tournament_equals_the_model(probe: Probe) -> None:
    for _ in range(CASES):
        case = random_case(probe.rng, ROOM)
        await probe.configure(case.state.registers())
        candidates = as_set(
            {**rule, "log_numerosity": log2(rule["numerosity"])} for rule in case.rules()
        )
        parents = (await probe.run({"candidates": candidates}, ["parents"], quiet=2))["parents"]
        assert picked(parents, "parent_0 parent_1") == [
            genetic.select_offspring(case.model, len(case.slots))
        ]
        assert probe.get("selection_stream__value") == case.register("selection_stream")


@bench("masks")
async def masks_equal_the_models(probe: Probe) -> None:
    for number in range(CASES):
        case = random_case(probe.rng, ROOM)
        action = probe.rng.randrange(case.state.actions)
        await probe.configure(case.state.registers())
        await probe.run(
            {"order": [{"varied": number % 2, "action": action}]},
            quiet=1,
            until=lambda: probe.get("ready"),
        )
        if number % 2:
            action = masks.draw_variation(case.model, action)
        else:
            masks.draw_masks(case.model, case.register("p_care"), False)
        assert probe.get("drawn") == _masks(case, action)
        assert probe.get("mask_stream__value") == case.register("mask_stream")


@bench("breeder")
async def breeder_equals_the_model(probe: Probe) -> None:
    for _ in range(CASES):
        case = random_case(probe.rng, ROOM)
        first, second = probe.rng.choices(case.slots, k=2)
        masks.draw_variation(case.model, 0)
        await probe.configure(case.state.registers())
        probe.set(masks=_masks(case))
        read = {"read": ("rules", lambda asked, case=case: case.rule(asked["slot"]))}
        await probe.run(
            {"parents": [{"parent_0": first, "parent_1": second}]}, responders=read, quiet=2
        )
        genetic.apply_crossover_and_mutation(case.model, first, second)
        inherited = genetic.inherit(case.model.rules[first], case.model.rules[second], 0)[:3]
        expected = (
            *picked([_masks(case)], "mask_0 mask_1")[0],
            *inherited,
            _able(case, first),
            _able(case, second),
        )
        assert tuple(probe.get("children").values()) == expected


def _children(probe: Probe, case: Case) -> tuple[list[int], tuple[int, int], tuple[int, int]]:
    """Two children that are often like a rule or each other, their parents, and their absorbers."""
    rng, inputs = probe.rng, case.state.inputs
    parents = rng.choice(case.slots), rng.choice(case.slots)
    like = [
        case.rule(slot)["care"] | rng.choice((0, rng.getrandbits(inputs)))
        for slot in (*parents, rng.choice(case.slots))
    ]
    cares = rng.choices([*like, rng.getrandbits(inputs)], k=2)
    first, second = (
        genetic.find_absorber(case.model, len(case.slots), to_words(c, inputs), parents)
        for c in cares
    )
    return cares, parents, (first, second)


@bench("search")
async def absorber_search_equals_the_model(probe: Probe) -> None:
    outcomes = Counter[str]()
    for _ in range(2 * CASES):
        case = random_case(probe.rng, ROOM)
        cares, parents, absorbers = _children(probe, case)
        family = {"parent": parents, "care": cares, "able": [_able(case, slot) for slot in parents]}
        probe.set(
            family={
                f"{name}_{side}": pair[side] for name, pair in family.items() for side in range(2)
            }
        )
        [found] = (await probe.run({"rules": as_set(case.rules())}, ["absorbers"], quiet=2))[
            "absorbers"
        ]
        for side, slot in enumerate(absorbers):
            assert (
                found[f"absorber_{side}"] if found[f"absorbed_{side}"] else genetic.NOBODY
            ) == slot
            outcomes[
                "new"
                if slot < 0
                else "twin"
                if case.rule(slot)["care"] == cares[side]
                else "subsumed"
            ] += 1
    assert len(outcomes) == 3


@bench("covering")
async def covering_makes_the_models_rule(probe: Probe) -> None:
    for _ in range(10):
        case = random_case(probe.rng, ROOM)
        action = probe.rng.randrange(case.state.actions)
        rule = case.rule(covering.generate_covering_classifier(case.model, case.words, action))
        probe.set(start=1, masks_ready=1)
        await probe.tick()
        probe.set(start=0, masks_ready=0)
        assert (await probe.run({}, ["brood"]))["brood"] == []
        probe.set(masks=_masks(case, action), masks_ready=1)
        brood = (await probe.run({}, ["brood"]))["brood"]
        assert picked(brood, f"care_0 action {INHERITED}") == picked(
            [rule], f"care action {INHERITED}"
        )
        assert picked(brood, "single absorbed_0 absorbed_1") == [(1, 0, 0)]


@bench("victims")
async def victim_selector_equals_the_model(probe: Probe) -> None:
    for number in range(2 * CASES):
        case = random_case(probe.rng, ROOM, full=True)
        owners = case.state.owners
        await probe.configure(case.state.registers())
        read = {
            "read": (
                "rules",
                lambda asked, case=case: {**asked, **case.rule(case.state.owners[asked["place"]])},
            )
        }
        victims = (
            await probe.run({"order": [{"single": number % 2}]}, ["victims"], read, quiet=8)
        )["victims"]
        places = [population.select_victim(case.model) for _ in range(2 - number % 2)]
        assert picked(victims, "place slot") == [(place, owners[place]) for place in places]
        for name in "cursor", "deletion_stream":
            assert probe.get(f"{name}__value") == case.register(name)


@bench("tally")
async def tally_counts_one_order_at_a_time(probe: Probe) -> None:
    counts = [ROOM.rules + 1, 1, 2, 1]
    orders = [{"slot": 3, "up": up} for up in (1, 0, 0, 1)]
    stored = iter(counts)
    read = {"read": ("rules", lambda asked: {**asked, "numerosity": next(stored)})}
    out = await probe.run({"order": orders}, ["updated", "counted_out"], read)
    assert picked(out["updated"], "slot numerosity") == [
        (3, ROOM.rules + 2),
        (3, 0),
        (3, 1),
        (3, 2),
    ]
    assert picked(out["counted_out"], "emptied") == [(1,), (0,)]


@bench("insertion")
async def insertion_equals_the_model(probe: Probe) -> None:
    for _ in range(2 * CASES):
        await _insert_children(probe, random_case(probe.rng, ROOM))


async def _insert_children(probe: Probe, case: Case) -> None:
    """The bench plays the population, the tally and the victim selector."""
    state, spare = case.state, case_of(case.state).model
    numerosity, owners, free = (
        Counter(state.owners),
        dict(enumerate(state.owners)),
        dict(enumerate(state.free)),
    )
    cares, _, absorbers = _children(probe, case)
    brood = {"single": 0, "action": 1, "prediction": 5, "error": 6, "fitness": 7, "set_size": 8}
    for side, slot in enumerate(absorbers):
        brood |= {
            f"care_{side}": cares[side],
            f"absorbed_{side}": slot >= 0,
            f"absorber_{side}": max(slot, 0),
        }
        case.model.masks[side] = to_words(cares[side], state.inputs)
    genetic.insert_children(case.model, case.words, 1, absorbers, (5, 6, 7, 8))
    expected = to_state(case.model, state)

    # A second victim is drawn from the population as the first child leaves it.
    if len(state.owners) < state.parameters.population_size:
        slot = absorbers[0]
        if slot < 0:
            slot = population.insert_in_population(
                spare, case.words, case.words, 1, (5, 6, 7, 8), 1
            )
        spare.owners[len(state.owners)] = slot

    def victim(order: Item) -> Item:
        place = population.select_victim(spare)
        return {"place": place, "slot": owners[place]}

    def tally(order: Item) -> Item | None:
        numerosity[order["slot"]] += 1 if order["up"] else -1
        return None if order["up"] else {"emptied": not numerosity[order["slot"]]}

    def track_top() -> bool:
        probe.set(free_top=free.get(probe.get("free_count__value") - 1, 0))
        return True

    await probe.configure(state.registers())
    probe.set(situation=case.situation)
    track_top()
    responders = {
        "victim_order": ("victims", victim),
        "tally": ("counted_out", tally),
        "write_rule": ("", lambda rule: numerosity.update({rule["slot"]: rule["numerosity"]})),
        "write_owner": ("", lambda write: owners.update({write["place"]: write["slot"]})),
        "write_free": ("", lambda write: free.update({write["place"]: write["slot"]})),
    }
    full = len(state.owners) == state.parameters.population_size
    probe.set(expect=1)
    await probe.tick()
    probe.set(expect=0)
    sources: dict[str, list[Item]] = {
        "brood": [brood],
        "victims": [victim({}) for _ in range(2 * full)],
    }
    out = await probe.run(sources, ["edit"], responders, quiet=2, until=track_top)

    assert tuple(owners.values()) == expected.owners
    assert +numerosity == Counter(expected.owners)
    assert tuple(free.values())[: probe.get("free_count__value")] == expected.free
    assert probe.get("slots_used__value") == case.register("slots_used")
    born = {rule["slot"]: rule for rule in out["write_rule"] if rule["slot"] in expected.rules}
    fields = f"care value action experience time_stamp {INHERITED}"
    assert picked(born.values(), fields) == picked(map(case.rule, born), fields)
    alive = dict.fromkeys(state.rules, 1) | {edit["slot"]: edit["alive"] for edit in out["edit"]}
    assert {slot for slot in alive if alive[slot]} == set(expected.rules)
