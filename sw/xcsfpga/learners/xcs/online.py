"""A learner's progress between the calls of a stream."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

from xcsfpga.bits import Words
from xcsfpga.devices.base import Predictions
from xcsfpga.devices.cpu import BATCH, CpuLearner
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Samples
from xcsfpga.training import Progress


class OnlineLearner:
    """It stays in the reference's memory, which is quick to copy and slow to turn into a state.

    It never changes: learning gives a new one, so a call that fails leaves the old one whole.
    """

    def __init__(self, origin: Progress, learner: CpuLearner | None = None) -> None:
        self._origin, self._learner = origin, learner
        self.parameters = origin.state.parameters
        self.stepped = learner is not None

    @cached_property
    def progress(self) -> Progress:
        if self._learner is None:
            return self._origin
        return Progress(self._learner.state(), self._origin.sample_rng)

    def with_parameters(self, parameters: Parameters) -> "OnlineLearner":
        if parameters == self.parameters:
            return self
        state = replace(self.progress.state, parameters=parameters)
        return OnlineLearner(replace(self.progress, state=state))

    def after(self, samples: Samples) -> "OnlineLearner":
        learner = self._copy_of_learner()
        # Ctrl-C is heard only between batches.
        for start in range(0, len(samples.labels), BATCH):
            learner.learn(samples.take(slice(start, start + BATCH)))
        return OnlineLearner(self._origin, learner)

    def predict(self, situations: Words) -> Predictions:
        return self._copy_of_learner().predict(situations, with_payoffs=True)

    def _copy_of_learner(self) -> CpuLearner:
        if self._learner is None:
            return CpuLearner(self._origin.state)
        learner = copy.copy(self._learner)
        learner.memory = copy.deepcopy(learner.memory)
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        return OnlineLearner, (self.progress,)
