"""What `train` adds to a run: a choice of feed, a progress bar, and Ctrl-C."""

import signal
from contextlib import ExitStack
from dataclasses import replace

from xcsfpga.cli.console import progress_bar
from xcsfpga.devices.base import Feed
from xcsfpga.training import Callback, Job, Run
from xcsfpga.training.checkpoints import Checkpoints


class UseFeed(Callback):
    def __init__(self, feed: Feed | None) -> None:
        self._feed = feed

    def prepare(self, job: Job) -> Job:
        return replace(job, sampler=replace(job.sampler, feed=self._feed))


class Terminal(Callback):
    """The first Ctrl-C saves and stops at the next pause. A second falls back on the last save."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._interrupted, self._stack = checkpoints, False, ExitStack()

    def start(self, run: Run) -> None:
        usual = signal.signal(signal.SIGINT, self._interrupt)
        self._stack.callback(signal.signal, signal.SIGINT, usual)
        bar = progress_bar(f"Learning on {run.device.name}", run.job.last_step, run.steps)
        self._advance = self._stack.enter_context(bar)

    def advance(self, steps: int) -> None:
        self._advance(steps)

    def pause(self, run: Run) -> None:
        if self._interrupted:
            self._checkpoints.save(run)
            raise KeyboardInterrupt

    def finish(self, run: Run) -> None:
        self._stack.close()

    def fail(self, run: Run, error: BaseException) -> None:
        self._stack.close()

    def _interrupt(self, number: int, frame: object) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True
