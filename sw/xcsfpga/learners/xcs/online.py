"""A learner's progress between the calls of a stream."""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

from xcsfpga.bits import Words
from xcsfpga.devices import is_port, open_device
from xcsfpga.devices.base import Predictions, Residence
from xcsfpga.devices.board import Board
from xcsfpga.devices.board_learner import BoardLearner
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState
from xcsfpga.storage import receipts
from xcsfpga.training import Progress
from xcsfpga.training.deferred import Deferred, resolved

# Ctrl-C is heard only between batches.
BATCH = 1024


class OnlineLearner:
    """It stays in the reference's memory, which is quick to copy and slow to turn into a state.

    It never changes: learning gives a new one, so a call that fails leaves the old one whole.
    A board keeps it between calls. The reference takes the same steps, which costs far less than
    reading the rules back, so nothing is lost if the board is unplugged.
    """

    def __init__(
        self,
        origin: Progress | Deferred[Progress],
        learner: CpuLearner | None = None,
        residence: Residence | None = None,
        shape: LearnerState | None = None,
    ) -> None:
        """With any state of the same `shape` and learning, a board predicts without `origin`."""
        self._held, self._moved_on, self.residence = origin, learner is not None, residence
        self._scratch_in_use = threading.Lock()
        self.shape = shape or self._origin.state
        if learner:
            self.cpu = learner

    @property
    def _origin(self) -> Progress:
        return resolved(self._held)

    @property
    def parameters(self) -> Parameters:
        return self._origin.state.parameters

    @cached_property
    def cpu(self) -> CpuLearner:
        return CpuLearner(self._origin.state)

    @cached_property
    def progress(self) -> Progress:
        if not self._moved_on:
            return self._origin
        state = self.cpu.state()
        if self.residence:
            receipts.note_read(state)
        return replace(self._origin, state=state)

    def with_state(self, state: LearnerState) -> "OnlineLearner":
        kept = (
            self.residence if self.residence and state.rules is self.progress.state.rules else None
        )
        residence = kept and kept._replace(streaming=False)
        return OnlineLearner(replace(self._origin, state=state), residence=residence)

    def after(self, samples: Samples, device: str) -> "OnlineLearner":
        """Once it has learned these rows of the stream, in order."""
        learner = self.cpu.copy()
        for start in range(0, len(samples.labels), BATCH):
            learner.learn(samples.take(slice(start, start + BATCH)))
        if str(device).lower() == "cpu":
            return OnlineLearner(self._origin, learner)
        with open_device(device, self._origin.state.device_needs(stream=True)) as board:
            assert isinstance(board, Board)
            on_board = self._streaming_on(board)
            on_board.learn_as(samples, learner.fingerprint())
        return OnlineLearner(
            self._origin, learner, on_board.residence if board.keeps_backups else None
        )

    def _streaming_on(self, board: Board) -> BoardLearner:
        """Send the board only what it lacks."""
        board.check_fit(self._origin.state.device_needs(stream=True))
        if not (self.residence and (held := board.holding(self.residence))):
            return board.start(self.progress.state)
        if self.residence.streaming:
            return BoardLearner(board, 0, self._origin.state, residence=self.residence)
        learner = BoardLearner(board, 0, self.progress.state)
        learner.load(held)
        return learner

    def predict(self, situations: Words) -> Predictions:
        with self._scratch_in_use:
            return self.cpu.predict(situations, with_payoffs=True)

    def predict_where_it_was_left(
        self, situations: Words, device: str, with_payoffs: bool
    ) -> Predictions | None:
        """None unless that board still holds it."""
        if not (self.residence and is_port(device)):
            return None
        with open_device(device) as board:
            if not (isinstance(board, Board) and board.holding(self.residence)):
                return None
            learner = BoardLearner(board, 0, self.shape, residence=self.residence)
            return learner.predict(situations, with_payoffs)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnlineLearner, (self.progress,)
