"""Saving a job in progress, so that it can be resumed."""

import json
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from xcsfpga.errors import InputError, LinkError
from xcsfpga.storage import documents
from xcsfpga.training.job import Job, Progress
from xcsfpga.training.keys import job_key
from xcsfpga.training.loop import Callback, Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    job: str
    progress: Progress


def _is_format_1(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes())["version"] == 1)
    except (OSError, ValueError, LookupError, TypeError):
        return False


class Checkpoints(Callback):
    """Keeps one job's checkpoint in a folder, under a name that depends on all that decides it."""

    def __init__(self, folder: Path, every_seconds: float, resume: bool = False) -> None:
        self._folder, self._every_seconds, self._resume = folder, every_seconds, resume
        self.saved_step: int | None = None  # after a failure, the step that can be resumed
        self._warned = False

    def prepare(self, job: Job) -> Job:
        self._latest, self._last_step = Checkpoint(job_key(job), job.progress), job.last_step
        self.path = self._folder / f"xcsfpga-{self._latest.job[:12]}.checkpoint"
        self._saved_at = time.monotonic()
        if self._resume:
            self._latest = self._read_to_resume()
            log.info("Resuming at step %s.", f"{self._latest.progress.state.steps:,}")
        return job.resumed(self._latest.progress)

    def pause(self, run: Run) -> None:
        if time.monotonic() - self._saved_at >= self._every_seconds:
            self.save(run)

    def fail(self, run: Run, error: BaseException) -> None:
        if isinstance(error, LinkError | KeyboardInterrupt):
            written = self._write()
            steps = self._latest.progress.state.steps
            self.saved_step = steps if written else min(self._steps_on_disk(), steps) or None

    def save(self, run: Run) -> None:
        self._latest = Checkpoint(self._latest.job, run.progress())
        self._write()

    def discard(self) -> None:
        """Once the result is safe, remove the checkpoint, unless a longer run left it."""
        if self._steps_on_disk() <= self._last_step:
            with suppress(OSError):
                self.path.unlink()

    def _read_to_resume(self) -> Checkpoint:
        if not self.path.exists():
            if older := next(filter(_is_format_1, self._folder.glob("xcsfpga-*.checkpoint")), None):
                raise InputError(
                    f"No checkpoint here is this job's. {older} was written by xcsfpga 0.1.0, "
                    "which chose other cuts for a table. If it is this run's, finish the run "
                    "with 0.1.0: its model will open here. Or leave out --resume to start again."
                )
            raise InputError(
                f"There is no checkpoint {self.path} to resume from. Give the same source, seed, "
                "settings and output folder as before, or leave out --resume."
            )
        saved = documents.read_document(self.path, "checkpoint", Checkpoint)
        if saved.job != self._latest.job:
            raise InputError(f"{self.path} is the checkpoint of another job.")
        if (steps := saved.progress.state.steps) > self._last_step:
            raise InputError(f"{self.path} is already at step {steps}. Raise --steps.")
        return saved

    def _write(self) -> bool:
        """Whether it could. A checkpoint only guards the run, so the run goes on without one."""
        try:
            if self._latest.progress.state.steps >= self._steps_on_disk():
                # The name is this job's own, so whatever else lies there is a damaged checkpoint.
                documents.write_document(self.path, "checkpoint", self._latest, force=True)
        except InputError as error:
            if not self._warned:
                log.warning("Warning: a checkpoint could not be saved. %s", error)
            self._warned = True
            return False
        finally:
            self._saved_at = time.monotonic()
        return True

    def _steps_on_disk(self) -> int:
        try:
            return documents.read_document(self.path, "checkpoint", Checkpoint).progress.state.steps
        except InputError:
            return 0
