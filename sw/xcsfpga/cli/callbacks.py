"""What `train` adds to a run: a choice of feed, a progress bar, and a safe stop."""

import signal
from contextlib import ExitStack, suppress
from dataclasses import replace

from xcsfpga.cli.console import progress_bar
from xcsfpga.devices.base import Feed
from xcsfpga.storage.signals import stop_requests_to
from xcsfpga.training import Callback, Job, Run
from xcsfpga.training.checkpoints import Checkpoints


class UseFeed(Callback):
    def __init__(self, feed: Feed | None) -> None:
        self._feed = feed

    def prepare(self, job: Job) -> Job:
        return replace(job, sampler=replace(job.sampler, feed=self._feed))


class Terminal(Callback):
    """Ctrl-C, SIGTERM or SIGHUP saves and stops at the next pause.

    A second Ctrl-C falls back on the last save.
    """

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._stack = checkpoints, ExitStack()
        self._signal: int | None = None

    @property
    def exit_status(self) -> int:
        """What a shell would report for the signal that stopped the run."""
        return 128 + (self._signal or signal.SIGINT)

    def start(self, run: Run) -> None:
        self._stack.enter_context(stop_requests_to(self._interrupt))
        bar = progress_bar(f"Learning on {run.device.name}", run.job.last_step, run.steps)
        self._advance = self._stack.enter_context(bar)

    def advance(self, steps: int) -> None:
        self._advance(steps)

    def pause(self, run: Run) -> None:
        if self._signal:
            self._checkpoints.save(run)
            raise KeyboardInterrupt

    def finish(self, run: Run) -> None:
        self._stack.close()

    def fail(self, run: Run, error: BaseException) -> None:
        with suppress(OSError):  # after SIGHUP there is no terminal to tidy
            self._stack.close()

    def _interrupt(self, number: int, frame: object) -> None:
        # A closing terminal and its shell each send SIGHUP, so only Ctrl-C counts twice.
        if self._signal and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signal = number
