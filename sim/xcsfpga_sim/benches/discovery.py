"""Benches of the units that choose parents, draw masks and pick what to delete."""

from xcsfpga.bits import from_words
from xcsfpga.formats import DELETION_WINDOW
from xcsfpga.reference import genetic, masks, population
from xcsfpga.reference.arithmetic import exp2
from xcsfpga_sim.benches.cases import random_case
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver, as_set, bench, picked
from xcsfpga_sim.benches.updates import members_of

CASES = 80
ROOM = BUILD.capacity


@bench("tournament")
async def tournament_equals_the_reference(dut: UnitDriver) -> None:
    for _ in range(CASES):
        case = random_case(dut.rng, ROOM, spin=BUILD.roulette)
        await dut.configure(case.state.registers())
        await dut.run({"candidates": as_set(members_of(case))}, quiet=6)
        draw, found = genetic.take_selection_draw(case.reference), dut.get("parents")
        parents = genetic.select_offspring(case.reference, len(case.slots), draw)
        rules = [case.reference.rules[slot] for slot in parents]
        for side, (slot, rule) in enumerate(zip(parents, rules, strict=True)):
            able = genetic.could_subsume(case.reference.registers[0], rule)
            assert (found[f"parent_{side}"], found[f"could_subsume_{side}"]) == (slot, able)
        inherited = genetic.inherit(rules[0], rules[1], 0, 0)
        assert (0, exp2(found["log_error"]), found["fitness"], 0) == inherited


@bench("masks")
async def masks_equal_the_reference(dut: UnitDriver) -> None:
    for number in range(CASES):
        case = random_case(dut.rng, ROOM)
        await dut.configure(case.state.registers())
        steps: list[Item] = [
            {"due": 0, "covering": 0},
            {"due": number % 2, "covering": ~number % 2},
        ]
        _, masked = (await dut.run({"steps": steps}, ["masked"], quiet=1))["masked"]
        expected = case.reference.masks
        if number % 2:
            masks.draw_variation(case.reference)
            assert masked["swap"] == from_words(expected[2])
        else:
            masks.draw_masks(case.reference, case.register("p_care"), False)
        assert [masked["mask_0"], masked["mask_1"]] == [from_words(mask) for mask in expected[:2]]
        assert dut.get("mask_rng__value") == case.register("mask_rng")


@bench("deletion")
async def deletion_selector_equals_the_reference(dut: UnitDriver) -> None:
    for number in range(2 * CASES):
        case = random_case(dut.rng, ROOM, full=number % 8 > 0)
        state, limit = case.state, case.state.parameters.population_size
        await dut.configure(state.registers())
        rules, full = (
            {rule["slot"]: rule for rule in members_of(case)},
            len(state.micro_slots) == limit,
        )
        windows: list[Item] = [
            {
                **(rules[state.micro_slots[(state.cursor + n) % limit]] if full else {}),
                "index": (state.cursor + n) % limit,
                "last": (n + 1) % DELETION_WINDOW == 0,
                "full": full,
            }
            for n in range(2 * DELETION_WINDOW)
        ]
        picks = (await dut.run({"rules": windows}, ["picks"], quiet=8))["picks"]
        expected = [(population.select_for_deletion(case.reference),) for _ in range(2)]
        assert picked(picks, "replaces") == expected
        assert dut.get("deletion_rng__value") == case.register("deletion_rng")
