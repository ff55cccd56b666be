import math
import statistics
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xcsfpga.bench import quality
from xcsfpga.bits import unpack_rows
from xcsfpga.devices.cpu import Cpu, CpuLearner
from xcsfpga.errors import InputError
from xcsfpga.formats import DELETION_WINDOW, EXPERIENCE_MAX, LAG, PAYOFF_MAX, RATE_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.reference.arithmetic import advance, approach, exp2, log2
from xcsfpga.sources import Multiplexer, Parity, Samples
from xcsfpga.state import NO_RULE, Child, LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Job, accuracy, train

payoffs = st.integers(0, PAYOFF_MAX)


def final_hash(job):
    return next(train([job], Cpu())).learner.state().population_sha256()


@given(payoffs, payoffs, st.integers(1, RATE_MAX))
def test_approach_always_moves_and_never_overshoots(value, target, rate):
    moved = approach(value, target, rate)
    assert min(value, target) <= moved <= max(value, target)
    assert moved != value or value == target
    assert abs(moved - (value + (target - value) * rate / 1024)) <= 1


@given(st.integers(1, 2**30))
def test_logarithms_are_close(value):
    assert log2(value) == pytest.approx(32 * math.log2(value), abs=2)
    assert exp2(log2(value)) == pytest.approx(value, rel=0.05, abs=1)


def test_xorshift_gives_marsaglias_first_number():
    assert advance(2463534242) == 723471715


def test_a_known_run_never_changes():
    expected = "6ad13bd14dd5f1c709e932ef89d5040c177f783badb1c68023be591771fcb4f8"
    assert final_hash(Job.new(Multiplexer(2))) == expected


@pytest.mark.parametrize("address_bits", [2, 5, 8])
def test_a_multiplexers_address_comes_first_and_high_bit_first(address_bits):
    problem = Multiplexer(address_bits)
    situations, labels = problem.draw(5, 200)[0]
    for row, label in zip(unpack_rows(situations, problem.inputs), labels, strict=True):
        assert label == row[address_bits + int("".join(map(str, row[:address_bits])), 2)]


@pytest.mark.slow
def test_mux6_is_solved_about_as_soon_as_by_the_textbook():
    problem = Multiplexer(2)
    ours = [quality.solve(problem, seed)[0] for seed in range(30)]
    textbook = [quality.textbook_steps_to_solve(problem, seed) for seed in range(30)]
    assert max(ours) <= 10_000
    assert statistics.median(ours) <= 1.3 * statistics.median(textbook) < math.inf


@pytest.mark.slow
@pytest.mark.parametrize(("address_bits", "most"), [(3, 9500), (4, 34_000)])
def test_larger_multiplexers_end_with_the_optimal_rules(address_bits, most):
    problem = Multiplexer(address_bits)
    steps, learners = zip(*(quality.solve(problem, seed) for seed in range(10)), strict=True)
    assert statistics.median(steps) <= most
    assert sum(quality.holds_optimal_rules(problem, learner) for learner in learners) >= 8


@pytest.mark.slow
@pytest.mark.parametrize("inputs", [3, 5, 7])
def test_parity_is_solved_with_its_usual_settings(inputs):
    problem = Parity(inputs)
    runs = train([Job.new(problem, seed=seed) for seed in range(5)], Cpu())
    assert [accuracy(run.learner, problem.test_samples()) for run in runs] == [1] * 5


def test_264_inputs_learn_and_survive_a_reload():
    job = Job.new(Multiplexer(8), Parameters(population_size=300, p_hash=0.97), 2000)
    learner = next(train([job], Cpu())).learner
    state, situations = learner.state(), job.sampler.source.test_samples().situations
    assert any(rule.care >> 256 for rule in state.rules.values())
    assert (
        CpuLearner(state).predict(situations, True).payoffs
        == learner.predict(situations, True).payoffs
    ).all()


@pytest.mark.parametrize("learning", ["reinforcement", "supervised", "points"])
def test_exactly_the_parameters_in_use_have_an_effect(learning):
    usual = Parameters(learning=learning, candidates=4, max_tests=6)
    values = usual.model_dump(exclude={"learning"})
    changes = {
        name: type(v)(v / 2) if name != "selection" else "roulette" for name, v in values.items()
    }
    changes |= {"guidance": False, "theta_sub": EXPERIENCE_MAX}
    changed = [usual.updated({name: value}) for name, value in changes.items()]
    first, *others = (final_hash(Job.new(Multiplexer(3), each, 5000)) for each in (usual, *changed))
    effective = {name for name, other in zip(values, others, strict=True) if other != first}
    only_for_numbers = {"beta"} if usual.points else set()
    assert effective == usual.in_use().keys() - {"learning"} - only_for_numbers


def test_a_rule_counts_only_after_the_lag():
    job = Job.new(Multiplexer(2))
    learner = CpuLearner(job.state, job.sampler)
    learner.advance(LAG)
    state, situations = learner.state(), Multiplexer(2).all_samples().situations
    assert not state.rules and [child.wait for child in state.pending] == list(range(LAG))
    assert not learner.predict(situations).matched.any()
    learner.advance(1)
    assert learner.state().rules.keys() == {0} and learner.predict(situations).matched.any()


@pytest.mark.slow
@pytest.mark.parametrize("population_size", [16, 19, 100])
def test_saving_after_every_step_changes_nothing(population_size):
    job = Job.new(Multiplexer(2), Parameters(population_size=population_size, theta_ga=2), 300)
    (situations, labels), _ = job.sampler.source.draw(job.sampler.rng, job.last_step)
    state = job.state
    for step in range(job.last_step):
        learner = CpuLearner(documents.from_plain(LearnerState, documents.to_plain(state)))
        learner.learn(Samples(situations[step : step + 1], labels[step : step + 1]))
        state = learner.state()
    assert state.pending and state == next(train([job], Cpu())).learner.state()


@pytest.mark.parametrize(
    "pending",
    [
        [Child(0, LAG, 0)],
        [Child(0, 0, DELETION_WINDOW)],
        [Child(0, 1, 0), Child(0, 0, 0)],
        [Child(0, 0, 0)] * 3,
        [Child(1, 0, 0)],
        [Child(0, 0, 0, NO_RULE)],
        [Child(1, 0, 0, NO_RULE._replace(numerosity=1))],
        [Child(1, 0, 0, NO_RULE._replace(action=2))],
    ],
)
def test_an_impossible_pending_child_is_refused(pending):
    empty = LearnerState.empty(2, 2, Parameters(), 0)
    state = replace(empty, rules={0: NO_RULE._replace(numerosity=1)}, micro_slots=(0,))
    replace(state, pending=(Child(0, 0, 0), Child(1, 0, 3, NO_RULE)))
    with pytest.raises(InputError):
        replace(state, pending=tuple(pending))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_steps():
    peaks = []
    for steps in 100, 50_000, 500_000:
        tracemalloc.start()
        final_hash(Job.new(Multiplexer(2), steps=steps))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
