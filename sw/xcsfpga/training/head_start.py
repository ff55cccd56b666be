"""Letting a board learn the likeliest job while the host is still making sure of it."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress

from xcsfpga.devices import is_port, open_device
from xcsfpga.devices.base import Device
from xcsfpga.errors import InputError
from xcsfpga.training.job import Job, Result
from xcsfpga.training.leaving import left_on_board
from xcsfpga.training.loop import Callback, Run, train


class _DroppedError(Exception):
    pass


class HeadStart(ExitStack, Callback):
    """`guess` starts a job on the board, in a thread. `run` then waits for that job, or drops it
    and runs another. A guess never changes the result.
    """

    def __init__(self, device: str) -> None:
        super().__init__()
        self._name, self._dropped = device, False
        self._board: Device | None = None
        self._guess: Job | None = None
        self._running: Future[Run] | None = None

    def guess(self, job: Job) -> None:
        """`cpu` and a simulator take no head start, as they would share the host's cores."""
        if is_port(self._name):
            # It stays open, so that a wrong guess is not backed up as somebody's population.
            self._board = self.enter_context(open_device(self._name))
            thread = self.enter_context(ThreadPoolExecutor(1))
            self.callback(self._drop)
            self._guess, runs = job, train([job], self._board, [self])
            self._running = thread.submit(lambda: next(runs))

    def run(self, job: Job) -> Result:
        if self._running and job is self._guess:
            return left_on_board(self._running.result(), self._name)
        if self._running:
            self._drop()
            # The right job may fit a board that the guess did not.
            with suppress(_DroppedError, InputError):
                self._running.result()
        device = self._board or self.enter_context(open_device(self._name, job.needs))
        return left_on_board(next(train([job], device)), self._name)

    def _drop(self) -> None:
        self._dropped = True

    def pause(self, run: Run) -> None:
        if self._dropped:
            raise _DroppedError
