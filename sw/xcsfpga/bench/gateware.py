"""The speed of a preset: simulated cycles at its clock."""

from collections.abc import Callable
from functools import partial

from xcsfpga.bench.result import Result
from xcsfpga.devices import SIMULATION_TIMEOUT_SECONDS, open_board
from xcsfpga.devices.base import Feed, Learner
from xcsfpga.devices.board import Board
from xcsfpga.devices.board_learner import BoardLearner
from xcsfpga.devices.cpu import Cpu
from xcsfpga.sources import Multiplexer, Problem
from xcsfpga.state import LearnerState, canonical
from xcsfpga.training import Job, train
from xcsfpga_boards.presets import Preset
from xcsfpga_sim.board import SimulatedBoard
from xcsfpga_sim.simulator import simulator

HOST_LATENCY = 0.016
# Where `stream` is not the best feed, only this much is sent: the UART is slow to simulate.
STREAMED_BITS = 100_000
LONG_STREAM_STEPS = 60_000
SMALL_POPULATION = 400
SINGLE_PREDICTIONS = 10


def _cycles(simulated: SimulatedBoard, action: Callable[[], object]) -> int:
    before = simulated.cycles()
    action()
    return simulated.cycles() - before


def _learn(simulated: SimulatedBoard, board: Board, jobs: list[Job]) -> tuple[list[Learner], int]:
    """The learners, and the harness's cycles from the first request to the last reply."""
    learners: list[Learner] = [
        board.start(job.state, job.sampler, core) for core, job in enumerate(jobs)
    ]
    steps = {learner: job.last_step for learner, job in zip(learners, jobs, strict=True)}
    return learners, _cycles(simulated, partial(board.advance, steps, lambda steps: None))


def _equals(learner: Learner, expected: LearnerState, cores: int) -> bool:
    """Many rules take minutes to read in simulation, so then the registers and RNGs must do."""
    if cores * len(expected.micro_slots) <= SMALL_POPULATION:
        return learner.state() == expected
    assert isinstance(learner, BoardLearner)
    found, wanted = canonical(learner.registers()), expected.learning_registers()
    return all(found[name] == wanted[name] for name in found.keys() & wanted.keys())


def measure_preset(preset: Preset, problem: Problem, steps_to_solve: float) -> Result:
    build, seeds = preset.build, range(preset.build.cores)
    latency = HOST_LATENCY * build.clock_hz
    # The first request comes one latency late. That does not grow with the run.
    with (
        SimulatedBoard(simulator(build), build, HOST_LATENCY) as simulated,
        open_board(simulated.port, build.baud, timeout=SIMULATION_TIMEOUT_SECONDS) as board,
    ):
        *slower, fastest = reversed(board.feeds_for(problem))
        rates = {}
        for feed in *slower, fastest:
            short = feed == Feed.STREAM and slower
            steps = STREAMED_BITS // (problem.inputs + 1) // build.cores if short else None
            jobs = [Job.new(problem, None, steps, seed, feed) for seed in seeds]
            learners, elapsed = _learn(simulated, board, jobs)
            rates[str(feed)] = (
                build.cores * jobs[0].last_step * build.clock_hz / (elapsed - latency)
            )

        steps = jobs[0].last_step
        cycles = [learner.counters()["cycles"] / steps for learner in learners]
        rows = problem.draw(1, STREAMED_BITS // 8 // max(problem.inputs, 8))[0].situations
        before = learners[0].counters()["cycles"]
        for row in rows[:SINGLE_PREDICTIONS]:
            learners[0].predict(row[None])
        single = (learners[0].counters()["cycles"] - before) / SINGLE_PREDICTIONS
        batch = _cycles(simulated, lambda: learners[0].predict(rows)) - latency
        expected = {run.index: run.learner.state() for run in train(jobs, Cpu())}
        equal = all(
            _equals(learner, expected[seed], build.cores) for seed, learner in enumerate(learners)
        )
    return Result(
        problem.name,
        preset.name,
        steps,
        steps_per_second=sum(build.clock_hz / each for each in cycles),
        seconds_to_solve=steps_to_solve * build.cores / rates[fastest],
        predictions_per_second=len(rows) * build.clock_hz / batch,
        prediction_seconds=single / build.clock_hz,
        cores=build.cores,
        clock_mhz=build.clock_hz / 1e6,
        cycles_per_step=max(cycles),
        harness_cycles_per_step=(elapsed - latency) / steps,
        end_to_end=rates,
        best_feed=str(fastest),
        equals_cpu=equal,
    )


def long_stream_rate(preset: Preset) -> float:
    """mux6 samples a simulated second over the UART, with every round trip counted."""
    build = preset.build
    with (
        SimulatedBoard(simulator(build), build, HOST_LATENCY) as simulated,
        open_board(simulated.port, build.baud, timeout=SIMULATION_TIMEOUT_SECONDS) as board,
    ):
        job = Job.new(Multiplexer(2), steps=LONG_STREAM_STEPS, feed=Feed.STREAM)
        return LONG_STREAM_STEPS * build.clock_hz / _learn(simulated, board, [job])[1]
