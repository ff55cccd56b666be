"""The same result on every device, with every feed."""

from dataclasses import replace

import numpy as np
import pytest

from xcsfpga.cli.selftest import run_selftest
from xcsfpga.devices import open_board, open_device
from xcsfpga.devices.base import Feed, Sampler
from xcsfpga.devices.cpu import Cpu, CpuLearner
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import first_difference
from xcsfpga.sources import Multiplexer, Parity, Samples, TableSource
from xcsfpga.sources.problems import find_problem
from xcsfpga.training import Job, accuracy, train
from xcsfpga_boards.custom import custom_preset
from xcsfpga_boards.presets import PRESETS
from xcsfpga_sim.netlist import difference_from_reference, uninitialised_simulator

# Nothing in it is a preset's size.
ODD = custom_preset(
    "ulx3s-12f", inputs=70, rules=90, actions=5, cores=2, lanes=4, chunk_bits=5, baud=11_250_000
).build


def finish(job, device):
    learner = next(train([job], device)).learner
    return learner.state(), learner.rng_state()


def table(inputs, rows, actions):
    situations = Parity(inputs).draw(3, rows)[0].situations
    return TableSource(
        "table", inputs, actions, Samples(situations, (situations[:, 0] % actions).astype(np.int32))
    )


@pytest.mark.parametrize(
    ("preset", "problem"),
    [
        ("icebreaker", "mux6"),
        ("icebreaker", "parity5"),
        ("ulx3s-12f", "mux6"),
        ("ulx3s-12f", "parity5"),
        ("ulx3s-12f", "mux11"),
    ],
)
def test_five_seeds_equal_cpu(preset, problem):
    with open_device(f"sim:{preset}") as board:
        for seed in range(5):
            job = Job.new(find_problem(problem), seed=seed, steps=4000 if seed else None)
            assert finish(job, board) == finish(job, Cpu())


@pytest.mark.parametrize(
    ("source", "feeds"),
    [
        (Multiplexer(2), list(Feed)),
        (table(32, 37, 7), [Feed.REPLAY, Feed.STREAM]),
        (table(9, 1025, 2), [Feed.STREAM]),
    ],
)
def test_the_feed_changes_nothing(source, feeds):
    job = Job.new(source, Parameters(population_size=100), 600)
    with open_device("sim:ulx3s-12f") as board:
        assert set(board.feeds_for(source)) == set(feeds)
        for feed in Feed:
            fed = replace(job, sampler=replace(job.sampler, feed=feed))
            if feed in feeds:
                assert finish(fed, board) == finish(job, Cpu())
            else:
                with pytest.raises(InputError, match="Choose"):
                    finish(fed, board)


def test_a_run_moves_between_devices():
    whole = Job.new(Multiplexer(2), Parameters(population_size=200), 3000)
    state, rng = whole.state, whole.sampler.rng
    for stop, name in (
        (700, "sim:icebreaker"),
        (1400, "cpu"),
        (2100, "sim:ulx3s-12f"),
        (3000, "sim:icebreaker"),
    ):
        with open_device(name) as device:
            state, rng = finish(Job(state, Sampler(whole.sampler.source, rng), stop), device)
    assert (state, rng) == finish(whole, Cpu())


def test_jobs_spread_over_the_cores_of_an_odd_build(simulate):
    sources = Multiplexer(2), table(70, 20, 5), Parity(64), Multiplexer(6), Parity(1)
    jobs = [
        Job.new(source, Parameters(population_size=90 - n, p_hash=0.9), 300 + 50 * n, n)
        for n, source in enumerate(sources)
    ]
    with open_board(simulate(ODD).port, timeout=300) as board:
        states = {run.index: run.learner.state() for run in train(jobs, board)}
    assert [first_difference(states[n], finish(job, Cpu())[0]) for n, job in enumerate(jobs)] == [
        None
    ] * 5


def test_mux20_equals_cpu_on_the_sliced_memories_of_the_85f(simulate):
    """With N 5,000 the run reaches both parts of each memory."""
    build = PRESETS["ulx3s-85f"].build
    job = Job.new(Multiplexer(4), Parameters(population_size=5000, p_hash=0.5, mu=0.1), 6000)
    with open_board(simulate(build).port, build.baud, timeout=300) as board:
        state, rng = finish(job, board)
    assert (state, rng) == finish(job, Cpu())
    assert state.slots_used > 4096 and len(state.micro_slots) == 5000


def test_mux20_is_solved_on_a_core_of_the_x6_as_on_cpu(simulate):
    build = replace(PRESETS["ulx3s-85f-x6"].build, cores=1)
    problem = Multiplexer(4)
    job = Job.new(problem, steps=40_000)
    with open_board(simulate(build).port, build.baud, timeout=300) as board:
        state, rng = finish(job, board)
    assert (state, rng) == finish(job, Cpu())
    assert accuracy(CpuLearner(state), problem.test_samples()) >= problem.solved_at


def test_reset_alone_puts_the_design_in_order():
    build = custom_preset("ulx3s-12f", inputs=6, rules=100, actions=2, baud=11_250_000).build
    program = uninitialised_simulator(build)
    assert [difference_from_reference(program, build, seed, steps=400) for seed in range(1, 5)] == [
        None
    ] * 4


def test_selftest_passes_and_puts_back_the_population():
    with open_device("sim") as board:
        learner = next(train([Job.new(Parity(4), steps=500)], board)).learner
        before = learner.state()
        assert [check.passed for check in run_selftest(board)] == [True] * 4
        assert learner.state() == before
