"""Saving a job in progress, so that it can be resumed."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from xcsfpga.errors import InputError
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Job, Run
from xcsfpga.training.keys import job_key


@dataclass(frozen=True)
class Checkpoint:
    job: str
    state: LearnerState
    sample_rng: int


class Checkpoints:
    """One job's checkpoint in a folder. Its name depends on all that decides the job's course."""

    def __init__(self, job: Job, folder: Path, every_seconds: float) -> None:
        self._job, self._key = job, job_key(job)
        self.path = folder / f"xcsfpga-{self._key[:12]}.checkpoint"
        self._latest = Checkpoint(self._key, job.state, job.sampler.rng)
        self._every, self._saved_at = every_seconds, time.monotonic()

    @property
    def steps(self) -> int:
        return self._latest.state.steps

    def resume(self) -> Job:
        if not self.path.exists():
            raise InputError(
                f"There is no checkpoint {self.path} to resume from. Give the same source, seed, "
                "settings and output folder as before, or leave out --resume."
            )
        saved = documents.read_document(self.path, "checkpoint", Checkpoint)
        if saved.job != self._key:
            raise InputError(f"{self.path} is the checkpoint of another job.")
        if saved.state.steps > self._job.last_step:
            raise InputError(f"{self.path} is already at step {saved.state.steps}. Raise --steps.")
        self._latest = saved
        sampler = replace(self._job.sampler, rng=saved.sample_rng)
        return replace(self._job, state=saved.state, sampler=sampler)

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._every

    def save(self, run: Run | None = None) -> None:
        """Save the run's state now or, with no run, the latest one that is known."""
        if run:
            self._latest = Checkpoint(self._key, run.learner.state(), run.learner.rng_state())
        if self.steps >= self._steps_on_disk():
            # The name is this job's own, so whatever else lies there is a damaged checkpoint.
            documents.write_document(self.path, "checkpoint", self._latest, force=True)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Remove the checkpoint, unless a longer run of this job left it."""
        if self._steps_on_disk() <= self._job.last_step:
            self.path.unlink(missing_ok=True)

    def _steps_on_disk(self) -> int:
        try:
            return documents.read_document(self.path, "checkpoint", Checkpoint).state.steps
        except InputError:
            return 0
