import math
import statistics
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xcsfpga.bench import quality
from xcsfpga.bits import unpack_rows
from xcsfpga.devices.cpu import Cpu, CpuLearner
from xcsfpga.formats import PAYOFF_MAX, RATE_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.reference.arithmetic import advance, approach, exp2, log2
from xcsfpga.sources import Multiplexer, Parity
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
    expected = "2688d77a31753823eee0e90dffd2a6fc5c14d14d63c3c2091b2bfbf114c9b160"
    assert final_hash(Job.new(Multiplexer(2))) == expected


@pytest.mark.parametrize("address_bits", [2, 5, 8])
def test_a_multiplexers_address_comes_first_and_high_bit_first(address_bits):
    problem = Multiplexer(address_bits)
    situations, labels = problem.draw(5, 200)[0]
    for row, label in zip(unpack_rows(situations, problem.inputs), labels, strict=True):
        assert label == row[address_bits + int("".join(map(str, row[:address_bits])), 2)]


def test_mux6_is_solved_about_as_soon_as_by_the_textbook():
    problem = Multiplexer(2)
    ours = [quality.solve(problem, seed)[0] for seed in range(30)]
    textbook = [quality.textbook_steps_to_solve(problem, seed) for seed in range(30)]
    assert max(ours) <= 10_000
    assert statistics.median(ours) <= 1.3 * statistics.median(textbook) < math.inf


@pytest.mark.parametrize(("address_bits", "most"), [(3, 9500), (4, 34_000)])
def test_larger_multiplexers_end_with_the_optimal_rules(address_bits, most):
    problem = Multiplexer(address_bits)
    steps, learners = zip(*(quality.solve(problem, seed) for seed in range(10)), strict=True)
    assert statistics.median(steps) <= most
    assert sum(quality.holds_optimal_rules(problem, learner) for learner in learners) >= 8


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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (name, type(field.default)(field.default * 0.5))
        for name, field in Parameters.model_fields.items()
    ],
)
def test_every_parameter_has_an_effect(name, value):
    usual, changed = (
        Job.new(Multiplexer(3), Parameters(**given), 5000) for given in ({}, {name: value})
    )
    assert final_hash(usual) != final_hash(changed)


def test_memory_does_not_grow_with_the_steps():
    peaks = []
    for steps in 100, 50_000, 500_000:
        tracemalloc.start()
        final_hash(Job.new(Multiplexer(2), steps=steps))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
