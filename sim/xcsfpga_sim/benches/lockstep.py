"""The whole core beside the reference. The first mismatch names its step, rule and field."""

from collections import Counter
from dataclasses import replace

import cocotb
import numpy as np

from xcsfpga.bits import to_words
from xcsfpga.devices.base import Policy
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import Phase
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import edgy, first_difference, random_state
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState
from xcsfpga_sim.benches import core_port, coverage
from xcsfpga_sim.benches.cases import random_parameters
from xcsfpga_sim.benches.unit_driver import BUILD, UnitDriver, bench

ROOM = BUILD.capacity


async def _compare(core: UnitDriver, reference: CpuLearner, origin: LearnerState) -> None:
    difference = first_difference(await core_port.read(core, origin), reference.state())
    assert not difference, f"after step {reference.state().steps - origin.steps}, {difference}"


async def _walk(
    core: UnitDriver, origin: LearnerState, rounds: int, burst: int = 1
) -> Counter[str]:
    """Compare after every `burst` steps. In a burst, a step overlaps the next and a prediction."""
    rng, reference, seen = core.rng, CpuLearner(origin), Counter[str]()
    await core_port.load(core, origin)
    for _ in range(rounds):
        samples, payoffs = [], []
        for number in range(burst):
            situation = rng.getrandbits(origin.inputs)
            label, words = situation % 2, to_words(situation, origin.inputs)
            samples.append({"situation": situation, "label": label, "predict": 0, "directed": 0})
            seen.update(coverage.cases_of_step(reference.state(), words, label))
            reference.learn(Samples(words[None], np.array([label], np.int32)))
            if number == 2:
                samples.append({**samples[-1], "predict": 1})
                payoffs += reference.predict(words[None], with_payoffs=True).payoffs[0].tolist()
        forecasts = await core_port.send(core, "samples", samples)
        await _compare(core, reference, origin)
        assert [forecast["payoff"] for forecast in forecasts] == payoffs
    return seen


@bench("core")
async def every_step_equals_the_reference(core: UnitDriver) -> None:
    eager = Parameters(population_size=16, theta_ga=1, theta_sub=2, beta=0.7, mu=0.2, epsilon_0=0.1)
    seen = await _walk(core, LearnerState.empty(3, 2, eager, 1), 90)
    specific = eager.updated({"p_hash": 0.05, "theta_ga": 0, "mu": 0.02})
    seen += await _walk(core, LearnerState.empty(ROOM.inputs, ROOM.actions, specific, 2), 40)

    empty = LearnerState.empty(ROOM.inputs, 2, eager.updated({"tau": 1, "theta_ga": 0}), 3)
    crowd = random_state(core.rng, empty, size=16, slots=16)
    alike = next(iter(crowd.rules.values()))._replace(
        care=0, value=0, experience=1023, time_stamp=0
    )
    for action in range(2):
        rules = dict.fromkeys(crowd.rules, alike._replace(action=action))
        seen += await _walk(core, replace(crowd, rules=rules, steps=2**32 - 2), 4)
    lonely = replace(
        random_state(core.rng, empty, size=8, slots=8, free=7),
        parameters=eager.updated({"beta": 1}),
    )
    seen += await _walk(core, lonely, 12)
    # With no GA a niche keeps its one rule, whose fitness then rises to the top.
    calm = eager.updated({"theta_ga": 4095, "beta": 1})
    seen += await _walk(core, LearnerState.empty(1, 2, calm, 4), 16)
    # Mutating everything makes both children of a lone parent the same new rule.
    wild = eager.updated({"theta_ga": 0, "mu": 1, "p_hash": 0})
    seen += await _walk(core, LearnerState.empty(2, 2, wild, 5), 12)

    cocotb.log.info("Reached: %s", dict(seen))
    assert set(seen) == coverage.GOALS, f"never reached {coverage.GOALS - set(seen)}"


@bench("core")
async def overlapped_steps_from_arbitrary_states_equal_the_reference(core: UnitDriver) -> None:
    rng = core.rng
    for _ in range(14):
        size = rng.choice((16, 19, 70))
        parameters = random_parameters(rng, size).updated({"theta_ga": rng.choice((0, 3))})
        empty = LearnerState.empty(
            rng.choice((2, ROOM.inputs)), rng.randint(2, min(5, ROOM.actions)), parameters, 0
        )
        slots = rng.randint(1, size - 3)
        await _walk(
            core, random_state(rng, empty, size - rng.randint(0, 3), slots, slots // 3), 2, burst=10
        )


@bench("core", wanted=BUILD.multi_step)
async def episodes_equal_the_reference(core: UnitDriver) -> None:
    rng, policy = core.rng, Policy(gamma=727, p_explore=2048, explore_rng=5)
    origin = LearnerState.empty(4, 3, Parameters(population_size=16, theta_ga=2), 1)
    reference = CpuLearner(origin, policy)
    await core_port.load(core, origin, vars(policy))
    for _ in range(15):
        for phase in (
            Phase.BEGIN,
            *[Phase.CONTINUE] * rng.randrange(5),
            rng.choice((Phase.TERMINATE, Phase.TRUNCATE)),
        ):
            situation, reward = rng.getrandbits(4), edgy(rng, 15)
            seen = {"situation": situation, "reward": reward, "phase": phase}
            assert await core_port.send(core, "observations", [seen]) == []
            assert core.get("action") == reference.observe(phase, to_words(situation, 4), reward)
        await _compare(core, reference, origin)
