"""Running XCS jobs on a device."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from xcsfpga import formats
from xcsfpga.devices.base import Device, Feed, Learner, Sampler
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Samples, Source
from xcsfpga.state import LearnerState, seed_rng

# A callback hears from a job about this often. Each pause costs a board one round trip.
STRETCH_SECONDS = 0.5
FIRST_STRETCH = 2048


@dataclass(frozen=True)
class Job:
    """A learner, and the step count at which it is done."""

    state: LearnerState
    sampler: Sampler
    last_step: int

    @classmethod
    def new(
        cls,
        source: Source,
        parameters: Parameters | None = None,
        steps: int | None = None,
        seed: int = 0,
        feed: Feed | None = None,
    ) -> Self:
        """A job from an empty population. The source's usual settings fill in what is left out."""
        usual, usual_steps = source.usual_settings()
        steps = usual_steps if steps is None else steps
        if steps < 1:
            raise InputError(f"The number of steps must be 1 or more, not {steps}.")
        state = LearnerState.empty(source.inputs, source.actions, parameters or usual, seed)
        rng = seed_rng(seed, "sample_stream", formats.SAMPLE_RNG_BITS)
        return cls(state, Sampler(source, rng, feed), steps)


@dataclass(eq=False)
class Run:
    """A job in progress. `seconds` and `counters` cover learning alone."""

    index: int
    job: Job
    learner: Learner
    steps: int
    seconds: float = 0
    counters: Counter[str] = field(default_factory=Counter)

    @property
    def steps_taken(self) -> int:
        return self.steps - self.job.state.steps

    @property
    def done(self) -> bool:
        return self.steps >= self.job.last_step


class Callback:
    """Follows training. `measure` is called at the start, every `every` steps, and at the end."""

    every: int | None = None

    def progress(self, steps: int) -> None:
        """Some more steps have been taken."""

    def measure(self, run: Run) -> None:
        pass

    def pause(self, run: Run) -> None:
        """The learner is idle, so its state can be read. Raise to stop training."""


def train(jobs: Sequence[Job], device: Device, callback: Callback | None = None) -> Iterator[Run]:
    """Spread jobs over the device's cores, and yield each when it is done.

    A run's learner can be used until the next run is asked for.
    """
    callback = callback or Callback()
    waiting, cores = iter(enumerate(jobs)), dict[int, Run]()
    stretch = FIRST_STRETCH
    while True:
        for core in range(device.cores):
            if core not in cores and (turn := next(waiting, None)):
                index, job = turn
                learner = device.start(job.state, job.sampler, core)
                cores[core] = Run(index, job, learner, job.state.steps)
                callback.measure(cores[core])
        if not cores:
            return
        shares = {run: min(stretch, _steps_to_stop(run, callback.every)) for run in cores.values()}
        seconds = _advance(device, shares, callback)
        stretch = max(1, min(4 * stretch, round(max(shares.values()) * STRETCH_SECONDS / seconds)))
        for core, run in list(cores.items()):
            if shares[run] and (run.done or (callback.every and run.steps % callback.every == 0)):
                callback.measure(run)
            if run.done:
                yield cores.pop(core)
            else:
                callback.pause(run)


def _steps_to_stop(run: Run, every: int | None) -> int:
    left = max(run.job.last_step - run.steps, 0)
    return min(left, every - run.steps % every) if every else left


def _advance(device: Device, shares: dict[Run, int], callback: Callback) -> float:
    before = {run: run.learner.counters() for run in shares}
    started = time.perf_counter()
    device.advance({run.learner: steps for run, steps in shares.items()}, callback.progress)
    seconds = max(time.perf_counter() - started, 1e-9)
    for run, steps in shares.items():
        run.steps += steps
        run.seconds += seconds
        run.counters.update(Counter(run.learner.counters()) - Counter(before[run]))
    return seconds


def accuracy(learner: Learner, samples: Samples) -> float:
    return float(np.mean(learner.predict(samples.situations).actions == samples.labels))
