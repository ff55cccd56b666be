"""The training loop: jobs, a device and callbacks go in, and results come out."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from xcsfpga.devices import open_device
from xcsfpga.devices.base import Device, Learner
from xcsfpga.sources import Samples
from xcsfpga.training.deferred import Deferred
from xcsfpga.training.graded import GradedTeacher
from xcsfpga.training.job import Job, Progress, Result

# A callback hears from a job about this often. Each pause costs a board one round trip.
STRETCH_SECONDS = 0.5
FIRST_STRETCH = 2048


@dataclass(eq=False)
class Run:
    """A job on a device's core."""

    index: int
    job: Job
    device: Device
    learner: Learner
    steps: int
    teacher: GradedTeacher | None = None  # it feeds the learner if the payoffs are graded
    seconds: float = 0
    counters: Counter[str] = field(default_factory=Counter)

    @property
    def steps_taken(self) -> int:
        return self.steps - self.job.state.steps

    @property
    def done(self) -> bool:
        return self.steps >= self.job.last_step

    def progress(self) -> Progress:
        """On a board this reads the whole population over the link."""
        return Progress(self.learner.state(), (self.teacher or self.learner).rng_state())

    @cached_property
    def result(self) -> Result:
        return self.result_with(self.progress())

    def result_with(self, progress: Progress | Deferred[Progress]) -> Result:
        return Result(
            progress,
            self.device.name,
            self.steps_taken,
            self.seconds,
            self.learner.feed,
            self.device.clock_hz,
            dict(self.counters),
            self.learner.residence,
        )


class Callback:
    """Follows training. Its methods are listed in the order in which they are first called."""

    every: int | None = None

    def prepare(self, job: Job) -> Job:
        """The job to run in place of this one."""
        return job

    def start(self, run: Run) -> None:
        pass

    def measure(self, run: Run) -> None:
        """Called at the start, every `every` steps, and at the end."""

    def advance(self, steps: int) -> None:
        """Some more steps have been taken."""

    def pause(self, run: Run) -> None:
        """The learner is idle, so its state can be read. Raise to stop training."""

    def finish(self, run: Run) -> None:
        pass

    def fail(self, run: Run, error: BaseException) -> None:
        """An error or Ctrl-C has ended training. The learner may not answer."""


def run(job: Job, device: str = "cpu", callbacks: Sequence[Callback] = ()) -> Result:
    """Train one job on the device of that name."""
    with open_device(device, job.needs) as opened:
        return next(train([job], opened, [_ReadResult(), *callbacks])).result


class _ReadResult(Callback):
    """Reads the result inside the loop, so that the other callbacks hear if reading fails."""

    def finish(self, run: Run) -> None:
        _ = run.result


def train(jobs: Sequence[Job], device: Device, callbacks: Sequence[Callback] = ()) -> Iterator[Run]:
    """Spread jobs over an open device's cores, and yield each when it is done.

    A run's learner and result can be read until the next run is asked for.
    """
    waiting, cores = iter(enumerate(jobs)), dict[int, Run]()
    stretch = FIRST_STRETCH
    try:
        while True:
            for core in range(device.cores):
                if core not in cores and (turn := next(waiting, None)):
                    index, job = turn
                    for callback in callbacks:
                        job = callback.prepare(job)
                    cores[core] = _start(index, job, device, core)
                    for callback in callbacks:
                        callback.start(cores[core])
                        callback.measure(cores[core])
            if not cores:
                return
            shares = {run: min(stretch, _steps_to_stop(run, callbacks)) for run in cores.values()}
            seconds = _advance(device, shares, callbacks)
            paced = round(max(shares.values()) * STRETCH_SECONDS / seconds)
            stretch = max(1, min(4 * stretch, paced))
            for core, each in list(cores.items()):
                _report(each, shares[each], callbacks)
                if each.done:
                    yield cores.pop(core)
    except (Exception, KeyboardInterrupt) as error:
        for each in cores.values():
            for callback in callbacks:
                callback.fail(each, error)
        raise


def _start(index: int, job: Job, device: Device, core: int) -> Run:
    teacher = GradedTeacher(device, job, core) if job.sampler.source.graded else None
    learner = teacher.learner if teacher else device.start(job.state, job.sampler, core)
    return Run(index, job, device, learner, job.state.steps, teacher)


def _steps_to_stop(run: Run, callbacks: Sequence[Callback]) -> int:
    measures = (each.every - run.steps % each.every for each in callbacks if each.every)
    return min([max(run.job.last_step - run.steps, 0), *measures])


def _advance(device: Device, shares: dict[Run, int], callbacks: Sequence[Callback]) -> float:
    def advanced(steps: int) -> None:
        for callback in callbacks:
            callback.advance(steps)

    before = {run: run.learner.counters() for run in shares}
    started = time.perf_counter()
    for run, steps in shares.items():
        if run.teacher:
            run.teacher.advance(steps, advanced)
    if fed := {run.learner: steps for run, steps in shares.items() if not run.teacher}:
        device.advance(fed, advanced)
    seconds = max(time.perf_counter() - started, 1e-9)
    for run, steps in shares.items():
        run.steps += steps
        run.seconds += seconds
        run.counters.update(Counter(run.learner.counters()) - Counter(before[run]))
    return seconds


def _report(run: Run, steps: int, callbacks: Sequence[Callback]) -> None:
    for callback in callbacks:
        if steps and (run.done or (callback.every and run.steps % callback.every == 0)):
            callback.measure(run)
    for callback in callbacks:
        (callback.finish if run.done else callback.pause)(run)


def accuracy(learner: Learner, samples: Samples) -> float:
    return float(np.mean(learner.predict(samples.situations).actions == samples.labels))
