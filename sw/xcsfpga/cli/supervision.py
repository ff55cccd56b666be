"""One XCS job from the command line: a progress bar, a curve, checkpoints and Ctrl-C."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import typer

from xcsfpga.cli.console import note, progress_bar
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Feed
from xcsfpga.errors import LinkError
from xcsfpga.learners.model_file import XcsProgress
from xcsfpga.protocol import Needs
from xcsfpga.sources import Samples
from xcsfpga.training import Callback, Job, Run, train
from xcsfpga.training.checkpoints import Checkpoints
from xcsfpga.training.curves import Point, measure_point

CURVE_POINTS = 40
CURVE_SAMPLES = 500
INTERRUPTED = 130


@dataclass
class Supervisor(Callback):
    """Call it with a job. Afterwards `facts` and `curve` tell how that went."""

    device: str
    feed: Feed | None
    folder: Path
    checkpoint_seconds: float
    resume: bool
    with_curve: bool
    facts: dict[str, Any] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)
    _interrupted: bool = False

    def __call__(self, job: Job) -> XcsProgress:
        job = replace(job, sampler=replace(job.sampler, feed=self.feed))
        self.checkpoints = Checkpoints(job, self.folder, self.checkpoint_seconds)
        if self.resume:
            job = self.checkpoints.resume()
            note(f"Resuming at step {job.state.steps:,}.")
        if self.with_curve:
            self.every = max(job.last_step // CURVE_POINTS, 1)
            situations, labels = job.sampler.source.test_samples()
            stride = -(-len(labels) // CURVE_SAMPLES)
            self._curve_samples = Samples(situations[::stride], labels[::stride])

        with open_device(self.device, Needs(job.state.needs)) as device:
            usual = signal.signal(signal.SIGINT, self._interrupt)
            try:
                with progress_bar(
                    f"Learning on {device.name}", job.last_step, job.state.steps
                ) as advance:
                    self._advance: Callable[[int], None] = advance
                    run = next(train([job], device, self))
                progress = XcsProgress(run.learner.state(), run.learner.rng_state())
            except (LinkError, KeyboardInterrupt) as stop:
                self.checkpoints.save()
                kept = (
                    f"Step {self.checkpoints.steps:,} is saved: repeat the command with --resume."
                )
                if isinstance(stop, LinkError):
                    raise LinkError(f"{stop} {kept}") from None
                note(f"Stopped. {kept}")
                raise typer.Exit(INTERRUPTED) from None
            finally:
                signal.signal(signal.SIGINT, usual)
            self._note_facts(run, progress, device.name, device.clock_hz)
        return progress

    def progress(self, steps: int) -> None:
        self._advance(steps)

    def measure(self, run: Run) -> None:
        if self.with_curve:
            self.curve.append(measure_point(run.learner, run.steps, self._curve_samples))

    def pause(self, run: Run) -> None:
        if self._interrupted or self.checkpoints.due:
            self.checkpoints.save(run)
        if self._interrupted:
            raise KeyboardInterrupt

    def _interrupt(self, number: int, frame: object) -> None:
        """The first Ctrl-C stops at the next pause. A second falls back on the last checkpoint."""
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True

    def _note_facts(
        self, run: Run, progress: XcsProgress, device: str, clock_hz: int | None
    ) -> None:
        self.facts = {
            "device": device,
            "steps": run.steps,
            "seconds": run.seconds,
            "population_sha256": progress.state.population_sha256(),
        }
        if clock_hz and run.steps_taken:
            each = {name: count / run.steps_taken for name, count in run.counters.items()}
            self.facts |= {
                "feed": run.learner.feed,
                "clock_mhz": clock_hz / 1e6,
                "cycles_per_step": each.pop("cycles"),
                "stages_per_step": each,
            }
