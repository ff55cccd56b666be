"""The whole core beside the reference. The first mismatch names its step, rule and field."""

import random
from dataclasses import replace

import numpy as np

from xcsfpga.bits import to_words
from xcsfpga.devices.base import Policy
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import (
    EARLY_EXIT_SCORE,
    GUIDE_BITS,
    GUIDE_MAX,
    PAYOFF_BITS,
    POINTS_MAX,
    Phase,
    Voting,
)
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import (
    corner_value,
    first_difference,
    random_state,
    with_pending,
)
from xcsfpga.sources import Samples
from xcsfpga.state import Child, LearnerState, Rule, guide_of
from xcsfpga_sim.benches import core_port
from xcsfpga_sim.benches.cases import random_parameters
from xcsfpga_sim.benches.coverage import (
    GOALS,
    POINTS_GOALS,
    SUPERVISED_GOALS,
    Coverage,
    PointsCoverage,
    SupervisedCoverage,
)
from xcsfpga_sim.benches.unit_driver import BUILD, UnitDriver, bench, picked

ROOM = BUILD.capacity
POINTS_HAZARDS = (
    "sum_waits_for_a_correction",
    "sum_overtakes_a_safe_step",
    "forecasts_hold_up_the_scorer",
)
_NOISE = random.Random(0)


async def _compare(core: UnitDriver, reference: CpuLearner, origin: LearnerState) -> None:
    difference = first_difference(await core_port.read(core, origin), reference.state())
    assert not difference, f"after step {reference.state().steps - origin.steps}, {difference}"


def _with_unused(situation: int, state: LearnerState) -> int:
    """The inputs that are not in use may hold anything."""
    return situation | _NOISE.getrandbits(ROOM.inputs - state.inputs) << state.inputs


async def _walk(
    core: UnitDriver, seen: Coverage, origin: LearnerState, rounds: int, burst: int = 1
) -> None:
    """Compare after every `burst` steps. Those overlap each other, and a few predictions."""
    rng, reference, state = core.rng, CpuLearner(origin), origin
    await core_port.load(core, origin)
    for _ in range(rounds):
        samples, payoffs, decisions = [], [], []
        for number in range(burst):
            situation = rng.getrandbits(origin.inputs)
            label, words = situation % 2, to_words(situation, origin.inputs)
            told = {"label": label}
            if origin.actions == 1:
                label = corner_value(rng, PAYOFF_BITS)
                told = {"reward": label}
            bits = _with_unused(situation, origin)
            samples.append({"situation": bits, **told, "predict": 0, "directed": 0})
            reference.learn(Samples(words[None], np.array([label], np.int32)))
            before, state = state, reference.state()
            seen.step(before, state, words, label)
            if number % 24 == 2:
                samples.append({**samples[-1], "predict": 1})
                [action], [matched], [each] = reference.predict(words[None], with_payoffs=True)
                payoffs += each.tolist()
                decisions.append((action, matched))
                seen.prediction(state)
        forecasts = await core_port.send(core, "samples", samples)
        await _compare(core, reference, origin)
        seen.pause(state)
        assert [forecast["payoff"] for forecast in forecasts] == payoffs
        assert picked((f for f in forecasts if f["last"]), "action matched") == decisions


def _alike(core: UnitDriver, parameters: Parameters, action: int, size: int = 0) -> LearnerState:
    """Rules that all match everything and tie in every way. By default they fill the population."""
    size = size or parameters.population_size
    crowd = random_state(core.rng, LearnerState.empty(ROOM.inputs, 2, parameters, 3), size, size)
    rule = crowd.rules[0]._replace(care=0, value=0, action=action, experience=1023, time_stamp=0)
    return replace(crowd, rules=dict.fromkeys(crowd.rules, rule), steps=2**32 - 2)


@bench("core")
async def hard_cases_equal_the_reference(core: UnitDriver) -> None:
    seen, empty = Coverage(), LearnerState.empty
    eager = Parameters(population_size=16, theta_ga=1, theta_sub=2, beta=0.7, mu=0.2, epsilon_0=0.1)
    await _walk(core, seen, empty(3, 2, eager, 1), 30)
    await _walk(core, seen, empty(3, 2, eager, 1), 3, burst=50)
    specific = eager.updated({"p_hash": 0.05, "theta_ga": 0, "mu": 0.02})
    await _walk(core, seen, empty(ROOM.inputs, ROOM.actions, specific, 2), 4, burst=12)
    tied = eager.updated({"tau": 1, "theta_ga": 0})
    for action in range(2):
        await _walk(core, seen, _alike(core, tied, action), 2, burst=4)
    nearly_full = _alike(core, tied.updated({"population_size": 17}), 0, size=16)
    await _walk(core, seen, replace(nearly_full, pending=(Child(0, 0, 1), Child(1, 0, 2))), 1)
    # A rule that is alone in its niche has its fitness rise to the top.
    await _walk(core, seen, _alike(core, tied.updated({"beta": 1}), 0, size=1), 1, burst=8)
    # Mutating everything makes both children of a lone parent the same new rule.
    wild = eager.updated({"theta_ga": 0, "mu": 1, "p_hash": 0})
    await _walk(core, seen, empty(2, 2, wild, 5), 2, burst=15)

    # Only from this size up do all the stages overlap.
    roomy = eager.updated({"population_size": 64, "theta_ga": 3, "mu": 0.1})
    await _walk(core, seen, empty(5, 2, roomy, 6), 3, burst=100)
    # Slow masks and many new rules keep the last stages behind the first.
    backlog = roomy.updated({"theta_ga": 0, "p_hash": 0.95, "mu": 0.03})
    await _walk(core, seen, empty(ROOM.inputs, 2, backlog, 7), 2, burst=60)
    # Sets that outrun the queue of hits and, in the lean build, fill the ring.
    large = backlog.updated({"population_size": 240, "mu": 0.3})
    await _walk(core, seen, _alike(core, large, 1), 1, burst=16)

    assert seen.reached == GOALS, f"never reached {GOALS - seen.reached}"
    hazards = list(core.get("hazards").items())[: -len(POINTS_HAZARDS) if BUILD.overlapped else 3]
    # The ecp5 flavour's ring and pages are too large for these populations to fill.
    spared = () if BUILD.lean else ("update_waits_for_room", "second_query_waits_for_the_first")
    missed = [name for name, met in hazards if not met and name not in spared]
    assert not missed, f"never reached {missed}"


@bench("core")
async def steps_from_arbitrary_states_equal_the_reference(core: UnitDriver) -> None:
    rng = core.rng
    for _ in range(14):
        size = rng.choice((16, 19, 63, 64, 70))
        parameters = random_parameters(rng, size, spin=BUILD.roulette)
        parameters = parameters.updated({"theta_ga": rng.choice((0, 3))})
        empty = LearnerState.empty(
            rng.choice((2, ROOM.inputs)), rng.randint(2, min(5, ROOM.actions)), parameters, 0
        )
        slots = rng.randint(1, size - 3)
        state = random_state(rng, empty, size - rng.randint(0, 3), slots, slots // 3)
        await _walk(core, Coverage(), with_pending(rng, state), 1, burst=24)


@bench("core", wanted=BUILD.roulette)
async def roulette_and_regression_equal_the_reference(core: UnitDriver) -> None:
    rng, parameters = core.rng, Parameters(population_size=64, theta_ga=1, selection="roulette")
    await _walk(core, Coverage(), LearnerState.empty(5, 2, parameters, 1), 1, burst=100)
    origin = LearnerState.empty(5, 1, parameters.updated({"mu": 0.3}), 2)
    reference, rows = (
        CpuLearner(origin),
        [(rng.getrandbits(5), corner_value(rng, 15)) for _ in range(60)],
    )
    await core_port.load(core, origin)
    reference.learn(Samples(np.array(rows, np.uint64)[:, :1], np.array(rows, np.int32)[:, 1]))
    learning = {"predict": 0, "directed": 0}
    await core_port.send(
        core,
        "samples",
        [
            {"situation": _with_unused(bits, origin), "reward": paid, **learning}
            for bits, paid in rows
        ],
    )
    await _compare(core, reference, origin)


@bench("core", wanted=BUILD.supervised)
async def supervised_steps_equal_the_reference(core: UnitDriver) -> None:
    rng, seen, empty = core.rng, SupervisedCoverage(), LearnerState.empty
    eager = Parameters(
        learning="supervised", population_size=64, theta_ga=2, theta_del=5, theta_sub=5, mu=0.3
    )
    await _walk(core, seen, empty(4, 2, eager.updated({"max_tests": 2}), 1), 2, burst=25)
    wide = empty(ROOM.inputs, 3, eager.updated({"max_tests": 3, "candidates": 5, "mu": 0.05}), 2)
    guide = tuple(GUIDE_MAX - rng.randrange(3) for _ in range(ROOM.inputs))
    await _walk(core, seen, replace(wide, guide=guide), 1, burst=50)
    # Every test is dropped, and none is added.
    await _walk(core, seen, empty(4, 2, eager.updated({"mu": 1, "additions": 0}), 3), 1, burst=20)
    assert seen.reached == SUPERVISED_GOALS, f"never reached {SUPERVISED_GOALS - seen.reached}"
    # Sets that are too large for a lean build to keep a second copy of.
    await _walk(core, seen, _alike(core, eager.updated({"population_size": 240}), 1), 1, burst=6)

    for _ in range(6):
        size, inputs = rng.choice((16, 63, 70)), rng.choice((2, 17, ROOM.inputs))
        parameters = random_parameters(rng, size, "supervised", True).updated({"theta_ga": 0})
        slots = rng.randint(1, size - 3)
        state = empty(inputs, rng.randint(2, 5), parameters, 0)
        state = with_pending(rng, random_state(rng, state, size, slots, slots // 3))
        guide = guide_of([corner_value(rng, GUIDE_BITS) for _ in range(inputs)])
        await _walk(core, seen, replace(state, guide=guide), 1, burst=10)


def _scorecard(parameters: Parameters, actions: int, *rules: tuple[int, int]) -> LearnerState:
    """Rules that match everything, each with this action and these points."""
    return replace(
        LearnerState.empty(3, actions, parameters, 4),
        rules={slot: Rule.with_points(0, 0, *rule) for slot, rule in enumerate(rules)},
        micro_slots=tuple(range(len(rules))),
    )


@bench("core", wanted=BUILD.supervised)
async def points_equal_the_reference(core: UnitDriver) -> None:
    rng, seen, empty = core.rng, PointsCoverage(), LearnerState.empty
    eager = Parameters(learning="points", population_size=64, margin=9, max_tests=3, additions=5)
    await _walk(core, seen, empty(3, 3, eager, 1), 2, burst=60)
    await _walk(core, seen, empty(3, 2, eager.updated({"breeding": 0.3}), 2), 1, burst=80)
    await _walk(core, seen, empty(4, 1, eager.updated({"margin": 30_000}), 3), 1, burst=80)
    tied = _scorecard(eager, 5, (4, 7), (2, 3), (3, 7), (2, 4), (0, 1))
    top = _scorecard(eager, 2, (0, POINTS_MAX - 1), (1, POINTS_MAX - 1))
    ends = _scorecard(eager.updated({"beta": 1}), 1, (0, POINTS_MAX - 9), (0, 9 - POINTS_MAX))
    # The label is the lowest input, so one class leads by the margin and the other by 1 less.
    close = replace(top, rules={n: Rule.with_points(1, n, n, eager.margin - n) for n in range(2)})
    for state in tied, top, ends, close:
        await _walk(core, seen, state, 1, burst=12)
    # So many forecasts that a slow reader lets them fill the queue after the scorer.
    await _walk(core, seen, _scorecard(eager, ROOM.actions, (1, 5), (6, 9)), 12, burst=3)
    # The largest sums, of sets that outrun the queue of hits and fill a lean build's ring.
    crowded = eager.updated({"population_size": 240})
    for actions, points in (1, POINTS_MAX), (1, ~POINTS_MAX), (2, POINTS_MAX):
        await _walk(core, seen, _scorecard(crowded, actions, *[(0, points)] * 240), 1, burst=4)

    for number in range(12):
        size, inputs = rng.choice((16, 63, 70)), rng.choice((2, 3, ROOM.inputs))
        parameters = random_parameters(rng, size, "points", True)
        state = empty(inputs, (1, 2, ROOM.actions)[number % 3], parameters, number)
        slots = rng.randint(1, size - 3)
        state = with_pending(rng, random_state(rng, state, size, slots, slots // 3))
        await _walk(core, seen, state, 1, burst=14)
    assert seen.reached == POINTS_GOALS, f"never reached {POINTS_GOALS - seen.reached}"
    missed = [name for name in POINTS_HAZARDS if not core.get("hazards")[name]]
    assert not missed, f"never reached {missed}"


@bench("core", wanted=BUILD.ensemble)
async def votes_equal_the_reference(core: UnitDriver) -> None:
    rng = core.rng
    for voting in (Voting.NEAREST, Voting.BEST) * 3:
        inputs, actions = rng.randint(2, ROOM.inputs - 1), rng.randint(2, 5)
        empty = LearnerState.empty(inputs, actions, Parameters(population_size=16), 0)
        state = random_state(rng, empty, size=12, slots=12)
        care = (1 << inputs) - 1 if voting == Voting.NEAREST else 3
        # Scores lie about the early exit's, so that a wrong distance shows.
        rules = {
            slot: rule._replace(
                care=care,
                value=care & rng.getrandbits(inputs),
                prediction=EARLY_EXIT_SCORE + rng.randrange(care.bit_count()) - 1,
                experience=slot // 3,
            )
            for slot, rule in state.rules.items()
        }
        state = replace(state, rules=rules, voting=voting)
        rows = [rng.getrandbits(inputs) for _ in range(8)]
        await core_port.load(core, state)
        asked = [{"situation": _with_unused(row, state), "predict": 1} for row in rows]
        found = [each["payoff"] for each in await core_port.send(core, "samples", asked)]
        words = np.array([to_words(row, inputs) for row in rows])
        assert found == CpuLearner(state).predict(words, True).payoffs.ravel().tolist()


@bench("core", wanted=BUILD.multi_step)
async def episodes_equal_the_reference(core: UnitDriver) -> None:
    rng = core.rng
    policy = Policy(gamma=727, p_explore=2048, explore_rng=5, untried_payoff=20_000, specify=1)
    empty = LearnerState.empty(4, 3, Parameters(population_size=64, theta_ga=2), 1)
    origin = with_pending(rng, random_state(rng, empty, size=60, slots=5))
    reference = CpuLearner(origin, policy)
    await core_port.load(core, origin, vars(policy))
    for _ in range(15):
        seen, action = [], 0
        for phase in (
            Phase.BEGIN,
            *[Phase.CONTINUE] * rng.randrange(5),
            rng.choice((Phase.TERMINATE, Phase.TRUNCATE)),
        ):
            situation, reward = rng.getrandbits(4), corner_value(rng, 15) * rng.choice((1, -1))
            seen.append(core_port.observation(_with_unused(situation, origin), reward, phase))
            action = reference.observe(phase, to_words(situation, 4), reward)
        # Sent at once, an episode's last two steps follow each other with no prediction between.
        assert await core_port.send(core, "observations", seen) == []
        assert core.get("action") == action
        await _compare(core, reference, origin)
