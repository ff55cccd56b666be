"""Benches of the units that find and hold an action set."""

from dataclasses import replace

from xcsfpga.bits import to_words
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.reference import matching, step
from xcsfpga.reference.random_states import random_rule, random_state
from xcsfpga.sources import Multiplexer, Parity, Samples, Source, TableSource
from xcsfpga.state import LearnerState
from xcsfpga_sim.benches.cases import Case, case_of, random_case
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver, as_set, bench, picked

ROOM = BUILD.capacity


@bench("selector")
async def selector_draws_the_reference_actions(dut: UnitDriver) -> None:
    for _ in range(8):
        case = random_case(dut.rng, ROOM)
        await dut.configure(case.state.registers())
        actions = case.state.actions
        samples = [
            {"label": dut.rng.randrange(actions), "predict": n % 5 == 0, "directed": 0}
            for n in range(20)
        ]
        steps = (await dut.run({"samples": samples}, ["steps"]))["steps"]
        expected = []
        for sample in samples:
            chosen = range(actions) if sample["predict"] else [step.select_action(case.reference)]
            full = PAYOFF_MAX if BUILD.multi_step else 1
            for action in chosen:
                other = action if sample["predict"] else step.mutate_action(case.reference, action)
                reward, last = full * (action == sample["label"]), action == chosen[-1]
                expected.append((action, other, other != action, reward, last))
        assert picked(steps, "action child_action mutated reward last") == expected
        assert dut.get("action_rng__value") == case.register("action_rng")


async def _check_queries(dut: UnitDriver, case: Case, queries: list[Item]) -> int:
    await dut.configure(case.state.registers())
    hits = (await dut.run({"query": queries}, ["hits"], quiet=100))["hits"]
    expected: list[int | None] = []
    for query in queries:
        matching.generate_match_set(case.reference, to_words(query["situation"], case.state.inputs))
        count = matching.generate_action_set(case.reference, query["action"])
        expected += [*case.reference.action_set[:count].tolist(), None]
    assert [None if hit["end"] else hit["slot"] for hit in hits] == expected
    return len(hits) - len(queries)


def _edits(state: LearnerState, slots: range | list[int], fresh: bool) -> list[Item]:
    rules = {slot: rule._asdict() for slot, rule in state.rules.items()}
    return [
        {**rules.get(s, {}), "slot": s, "occupied": s in rules, "fresh": fresh, "any_action": 0}
        for s in slots
    ]


@bench("match")
async def match_finds_the_action_set_after_edits(dut: UnitDriver) -> None:
    rng, found = dut.rng, 0
    empty = LearnerState.empty(ROOM.inputs, ROOM.actions, Parameters(population_size=ROOM.rules), 0)
    # Falling sizes leave stale rules behind, which must not come back.
    for slots in 3 * BUILD.lanes + 1, 2 * BUILD.lanes, BUILD.lanes + 1, 1:
        state = random_state(rng, empty, slots, slots, free=slots // 4)
        await dut.run({"edit": _edits(state, range(slots), fresh=True)})
        changed = rng.sample(sorted(state.rules), min(5, slots))
        state = replace(
            state,
            rules=state.rules
            | {s: random_rule(rng, state, state.rules[s].numerosity) for s in changed},
        )
        await dut.run({"edit": _edits(state, changed, fresh=False)})
        aimed = rng.choices(list(state.rules.values()), k=12)
        queries: list[Item] = [
            {"situation": r.value | rng.getrandbits(ROOM.inputs) & ~r.care, "action": r.action}
            for r in aimed
        ]
        found += await _check_queries(dut, case_of(state), queries)
    assert found > 48
    assert await _check_queries(dut, case_of(empty), queries) == 0


@bench("match")
async def match_set_can_be_the_whole_population(dut: UnitDriver) -> None:
    # Where the queue is in LUT RAM, more pages than the queue holds.
    slots = min(ROOM.rules, 18 * BUILD.lanes + 3) if BUILD.has_lut_ram else ROOM.rules
    empty = LearnerState.empty(ROOM.inputs, ROOM.actions, Parameters(population_size=slots), 0)
    state = random_state(dut.rng, empty, slots, slots)
    state = replace(
        state, rules={s: r._replace(care=0, value=0, action=1) for s, r in state.rules.items()}
    )
    await dut.run({"edit": _edits(state, range(slots), fresh=True)})
    queries: list[Item] = [{"situation": 5, "action": action} for action in (1, 0, 1)]
    assert await _check_queries(dut, case_of(state), queries) == 2 * slots


@bench("action_sets")
async def action_sets_play_back_any_length_to_both_readers(dut: UnitDriver) -> None:
    for length in 1, 0, 2, min(ROOM.rules, 600), 7, min(ROOM.rules, 600):
        slots = sorted(dut.rng.sample(range(ROOM.rules), length))
        members = [{"slot": slot, "log_error": dut.rng.getrandbits(9)} for slot in slots]
        recording = {"members": as_set(members, searched_only=0)}
        spans = (await dut.run(recording, ["recorded"]))["recorded"]
        [span] = (dut.get("recorded__payload") for _ in spans)
        for order, port, fields in (
            ("to_share", "shared", "slot log_error"),
            ("to_search", "searched", "slot"),
        ):
            again = (await dut.run({order: [span]}, [port], quiet=4))[port]
            assert picked(again, fields) == picked(members, fields)
            assert [item["end"] for item in again] == [0] * length + [1]


@bench("feeder")
async def feeder_draws_the_sources_samples(dut: UnitDriver) -> None:
    rows = Samples(
        Parity(ROOM.inputs).draw(7, 11)[0].situations, Parity(3).draw(9, 11)[0].labels * 15
    )
    stored = [
        {"count": n, "situation": int(rows.situations[n, 0]), "label": rows.labels[n]}
        for n in range(11)
    ]
    dut.set(last_action=15)  # with one action, a row would hold a payoff
    await dut.tick()
    await dut.run({"table": stored})
    sources: list[Source] = [
        *map(Multiplexer, range(1, 6)),
        Parity(1),
        Parity(ROOM.inputs),
        TableSource("", ROOM.inputs, 16, rows),
    ]
    for source in sources:
        rng = dut.rng.getrandbits(64)
        await dut.configure(
            {
                "inputs": source.inputs,
                "last_action": source.actions - 1,
                "source_kind": source.kind or 0,
                "source_size": source.size,
                "sample_rng": rng,
            }
        )
        runs = {"run": [{"count": count} for count in (5, 0, 1, 24)]}
        drawn = (await dut.run(runs, ["samples"], until=lambda: not dut.get("busy")))["samples"]
        (situations, labels), rng = source.draw(rng, 30)
        assert picked(drawn, "situation label") == list(
            zip(situations[:, 0].tolist(), labels.tolist(), strict=True)
        )
        assert dut.get("sample_rng__value") == rng


@bench("counters")
async def counters_count_past_32_bits(dut: UnitDriver) -> None:
    await dut.configure({"cycles": 2**32 - 3})
    for working, cycles in (1, 5), (0, 4), (1, 2), (0, 2):
        dut.set(events=dict.fromkeys(dut.get("events"), working))
        await dut.tick(cycles)
    assert dut.get("cycles__value") == 2**32 + 4


@bench("counters", wanted=BUILD.stage_counters)
async def stage_counters_are_right_once_they_are_not_busy(dut: UnitDriver) -> None:
    rng = dut.rng
    for _ in range(40):
        counts = {
            name: (rng.getrandbits(6) + 1 << rng.choice((8, 16, 24, 32))) - rng.randint(1, 12)
            for name, _, _ in BUILD.counter_fields
        }
        await dut.configure(counts)
        for _ in range(rng.choice((rng.randint(1, 20), 300))):
            events = {name: int(rng.random() < 0.9) for name in counts} | {"cycles": 1}
            counts = {name: count + events[name] for name, count in counts.items()}
            dut.set(events=events)
            await dut.tick()
        dut.set(events=0)
        await dut.run({}, quiet=0, until=lambda: not dut.get("busy"))
        assert {name: dut.get(f"{name}__value") for name in counts} == counts
