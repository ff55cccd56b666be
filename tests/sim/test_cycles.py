"""The cycles that a step takes. The count is deterministic, so a bound can be tight."""

import pytest

from xcsfpga.devices import open_board
from xcsfpga.sources import Multiplexer
from xcsfpga.training import Job
from xcsfpga_boards.presets import PRESETS


def counted(simulated, job):
    """The core's counters after a job, and the cycles that the harness saw it take."""
    with open_board(simulated.port, timeout=300) as board:
        learner = board.start(job.state, job.sampler)
        before = simulated.cycles()
        board.advance({learner: job.last_step}, lambda steps: None)
        elapsed = simulated.cycles() - before
        return learner.counters(), elapsed


@pytest.mark.parametrize(
    ("preset", "learning", "steps", "most"),
    [("ulx3s-85f", "reinforcement", 20_000, 33.5), ("ulx3s-85f-wide", "supervised", 8000, 77)],
)
def test_a_step_of_mux20_takes_no_more_cycles_than_before(simulate, preset, learning, steps, most):
    problem = Multiplexer(4)
    job = Job.new(problem, problem.usual_settings({"learning": learning})[0], steps)
    counters, _ = counted(simulate(PRESETS[preset].build), job)
    assert 10 < counters["cycles"] / steps <= most


def test_the_cycle_counter_agrees_with_the_harness(simulate):
    job = Job.new(Multiplexer(3), steps=20_000)
    counters, elapsed = counted(simulate(PRESETS["ulx3s-85f"].build), job)
    assert counters["cycles"] == pytest.approx(elapsed, rel=0.02)
    stages = [count for name, count in counters.items() if name.endswith("_cycles")]
    assert 0 < min(stages) <= max(stages) < counters["cycles"] < sum(stages) / 2


def test_a_stream_takes_the_core_as_many_cycles_through_the_pipe_as_through_the_pins(simulate):
    # These samples fit the board's buffer, so the host's own pace plays no part.
    job = Job.new(Multiplexer(2), steps=1000)
    piped, pins = (counted(simulate(piped=piped), job)[0] for piped in (True, False))
    assert piped == pins
