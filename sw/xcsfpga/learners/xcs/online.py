"""A learner's progress between the calls of a stream."""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

from xcsfpga.bits import Words
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Predictions
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState
from xcsfpga.training import Progress

# Ctrl-C is heard only between batches.
BATCH = 1024


class OnlineLearner:
    """It stays in the reference's memory, which is quick to copy and slow to turn into a state.

    It never changes: learning gives a new one, so a call that fails leaves the old one whole.
    """

    def __init__(self, origin: Progress, learner: CpuLearner | None = None) -> None:
        self._origin, self._moved_on = origin, learner is not None
        self._scratch_in_use = threading.Lock()
        self.parameters = origin.state.parameters
        if learner:
            self.cpu = learner

    @cached_property
    def cpu(self) -> CpuLearner:
        return CpuLearner(self._origin.state)

    @cached_property
    def progress(self) -> Progress:
        return replace(self._origin, state=self.cpu.state()) if self._moved_on else self._origin

    def with_state(self, state: LearnerState) -> "OnlineLearner":
        return OnlineLearner(replace(self._origin, state=state))

    def after(self, samples: Samples, device: str) -> "OnlineLearner":
        """Once it has learned these rows of the stream, in order."""
        if str(device).lower() != "cpu":
            state = self.progress.state
            with open_device(device, state.device_needs(stream=True)) as opened:
                on_board = opened.start(state)
                on_board.learn(samples)
                return self.with_state(on_board.state())
        learner = self.cpu.copy()
        for start in range(0, len(samples.labels), BATCH):
            learner.learn(samples.take(slice(start, start + BATCH)))
        return OnlineLearner(self._origin, learner)

    def predict(self, situations: Words) -> Predictions:
        with self._scratch_in_use:
            return self.cpu.predict(situations, with_payoffs=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnlineLearner, (self.progress,)
