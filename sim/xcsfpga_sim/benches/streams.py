"""The whole core rehearses beside the reference, with predictions close behind its rows."""

from dataclasses import replace

import numpy as np

from xcsfpga.bits import to_words
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.devices.serial import requests
from xcsfpga.formats import COUNT_MAX, LOSS_MAX, PAYOFF_MAX, SCORED_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import first_difference
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState
from xcsfpga.window import Window
from xcsfpga_hw.core.core import row_latency
from xcsfpga_sim.benches import core_port
from xcsfpga_sim.benches.unit_driver import BUILD, UnitDriver, bench

INPUTS, ROWS = 5, 12


async def _read_window(core: UnitDriver, state: LearnerState, new_rows: int) -> Window:
    registers, data = await core_port.read_registers(core), b""
    for age in reversed(range(registers["window_rows"])):
        place = (registers["window_end"] - 1 - age) % BUILD.longest_window
        core.set(table__payload={"situation": 0, "label": 0, "reward": 0, "count": place})
        await core.tick(row_latency(BUILD))
        row = core.get("table_row")
        bits = row["situation"] | row["label"] << BUILD.capacity.inputs
        data += bits.to_bytes(BUILD.table_bytes, "little")
    held = requests.parse_window(BUILD, state.needs, data)
    window = state.window.with_registers(registers, state.actions, new_rows)
    return replace(window, situations=held.situations, labels=held.labels)


def _sample(situation: int, label: int, actions: int) -> dict[str, int]:
    return {"situation": situation, "label" if actions > 1 else "reward": label}


@bench("core", wanted=bool(BUILD.longest_window))
async def rehearsal_equals_the_reference(core: UnitDriver) -> None:
    """Each window starts nearly full, and with its averages and counts near their limits."""
    rng, most = core.rng, min(BUILD.longest_window, 70)
    for learning, actions, window in (
        ("supervised", 3, Window(imbalance=3, class_counts=(COUNT_MAX - 2, 90, 301))),
        ("points", 2, Window(scored=SCORED_MAX - 3, class_counts=(COUNT_MAX, 200))),
        ("reinforcement", 3, Window(scored=60, usual_loss=LOSS_MAX, class_counts=(0, 5, 9))),
        ("reinforcement", 1, Window(scored=200, recent_loss=1, usual_loss=9)),
    ):
        limit = actions if actions > 1 else PAYOFF_MAX + 1
        rows = [(rng.getrandbits(INPUTS), rng.randrange(limit)) for _ in range(most - 3 + ROWS)]
        held, new = rows[:-ROWS], rows[-ROWS:]
        situations, labels = zip(*held, strict=True)
        parameters = Parameters(learning=learning, population_size=16, rehearsals=2, window=most)
        origin = replace(
            LearnerState.empty(INPUTS, actions, parameters, 1),
            window=replace(window, situations=situations, labels=labels),
        )
        await core_port.load(core, origin, origin.stream_registers(BUILD.longest_window))
        stored = [_sample(*row, actions) | {"count": n} for n, row in enumerate(held)]
        await core.run({"table": stored})

        reference, samples, payoffs = CpuLearner(origin), [], []
        for number, (situation, label) in enumerate(new):
            words = to_words(situation, INPUTS)[None]
            samples.append(_sample(situation, label, actions) | {"predict": 0, "directed": 0})
            reference.learn(Samples(words, np.array([label], np.int32)))
            if number % 3 == 1:
                samples.append(samples[-1] | {"predict": 1})
                payoffs += reference.predict(words, with_payoffs=True).payoffs[0].tolist()
        forecasts = await core_port.send(core, "samples", samples)
        expected = reference.state()
        assert await _read_window(core, origin, expected.window.rows_seen) == expected.window
        reached = await core_port.read(core, replace(origin, window=expected.window))
        assert not first_difference(reached, expected)
        assert [forecast["payoff"] for forecast in forecasts] == payoffs
