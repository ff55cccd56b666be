"""The `cpu` device: the bit-exact reference."""

import copy
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, from_rows, word_count
from xcsfpga.devices.base import Device, Learner, OnSteps, Policy, Predictions, Sampler
from xcsfpga.formats import Phase, Voting
from xcsfpga.parameters import Parameters
from xcsfpga.reference import (
    ensemble,
    episode,
    matching,
    memory,
    points,
    prediction,
    rehearsal,
    step,
    supervised,
)
from xcsfpga.sources import Samples
from xcsfpga.state import RNGS, LearnerState
from xcsfpga.window import mean_loss

# Samples are drawn this many at a time, so memory does not grow with the steps.
BATCH = 8192
LEARNING = {"reinforcement": step.learn, "supervised": supervised.learn, "points": points.learn}


class CpuLearner(Learner):
    def __init__(self, state: LearnerState, sampler: Sampler | Policy | None = None) -> None:
        self._origin, self._sampler = state, sampler
        self._rng = sampler.rng if isinstance(sampler, Sampler) else 0
        self.memory = memory.from_state(state)
        self.ring = rehearsal.from_state(state)
        matching.index_population(self.memory)
        if isinstance(sampler, Policy):
            registers = np.array([(*astuple(sampler), 0)], episode.AGENT)
            previous = np.zeros(word_count(state.inputs), np.uint64)
            self._agent = episode.Agent(registers, previous, np.zeros(state.actions, np.int32))
            self.retune(state.parameters, sampler)
        elif sampler:
            # Loads the compiled code now, rather than in the first timed step.
            self.advance(0)

    def advance(self, steps: int) -> None:
        assert isinstance(self._sampler, Sampler)
        samples, self._rng = self._sampler.source.draw(self._rng, steps)
        LEARNING[self._origin.parameters.learning](self.memory, *_for_compiled_code(samples))

    def learn(self, samples: Samples) -> None:
        parameters, rows = self._origin.parameters, _for_compiled_code(samples)
        if parameters.rehearsing:
            rehearsal.REHEARSING[parameters.learning](self.memory, self.ring, *rows)
            return
        LEARNING[parameters.learning](self.memory, *rows)
        if parameters.window:
            rehearsal.store_rows(self.ring, *rows)

    def window_rows(self) -> Samples:
        """Oldest first."""
        return Samples(*rehearsal.window_rows(self.ring))

    @property
    def loss(self) -> float | None:
        """The same as its state's `window.loss`."""
        return mean_loss(*self.ring.registers[["scored", "usual_loss"]].item())

    @property
    def rows_seen(self) -> int:
        return int(self.ring.registers["window_end"][0])

    def fingerprint(self) -> dict[str, int]:
        """Registers that a chip which has taken the same steps must share."""
        registers = self.memory.registers[0]
        return {name: int(registers[name]) % 2**32 for name in ("time", "size", "cursor", *RNGS)}

    def copy(self) -> Self:
        """One that learns apart from this. An agent's cannot be copied."""
        twin = copy.copy(self)
        twin.memory = memory.Memory(*map(_copy_of, self.memory))
        twin.ring = rehearsal.Ring(*map(_copy_of, self.ring))
        return twin

    def predict(self, situations: Words, with_payoffs: bool = False) -> Predictions:
        rows = len(situations)
        actions, matched = np.empty(rows, np.int32), np.empty(rows, np.bool_)
        payoffs = np.empty((rows, self._origin.actions), np.int32)
        situations, voting = np.require(situations, np.uint64, ("C", "W")), self._origin.voting
        if voting == Voting.MEAN:
            predict = points.predict if self._origin.parameters.points else prediction.predict
            predict(self.memory, situations, payoffs, actions, matched)
        else:
            ensemble.predict(
                self.memory, situations, voting == Voting.BEST, payoffs, actions, matched
            )
        return Predictions(actions, matched, payoffs if with_payoffs else payoffs[:, :0])

    def observe(self, phase: Phase, situation: Words, reward: int) -> int:
        return episode.observe(self.memory, self._agent, int(phase), situation, reward)

    def retune(self, parameters: Parameters, policy: Policy) -> None:
        if parameters != self._origin.parameters:
            self._origin = replace(self._origin, parameters=parameters)
        settings = parameters.registers() | policy.settings()
        for registers in self.memory.registers, self._agent.registers:
            for name in settings.keys() & set(registers.dtype.names or ()):
                registers[name] = settings[name]

    def state(self) -> LearnerState:
        window = rehearsal.to_window(self.ring, self._origin.window)
        return memory.to_state(self.memory, self._origin, window)

    def conditions(self) -> set[tuple[int, int, int]]:
        living = np.flatnonzero(self.memory.rules["numerosity"])
        cares, values = (from_rows(each[living]) for each in (self.memory.care, self.memory.value))
        return set(zip(cares, values, self.memory.rules["action"][living].tolist(), strict=True))

    def rule_count(self) -> int:
        return int(np.count_nonzero(self.memory.rules["numerosity"]))

    def rng_state(self) -> int:
        if isinstance(self._sampler, Policy):
            return int(self._agent.registers["explore_rng"][0])
        return self._rng


def _for_compiled_code(samples: Samples) -> Samples:
    situations = np.require(samples.situations, np.uint64, ("C", "W"))
    return Samples(situations, np.require(samples.labels, np.int32, ("C", "W")))


def _copy_of(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy copies records a field at a time, and bytes all at once."""
    return array.view(np.uint8).copy().view(array.dtype) if array.dtype.names else array.copy()


class Cpu(Device):
    name = "cpu"
    cores = os.cpu_count() or 1

    def start(
        self, state: LearnerState, sampler: Sampler | Policy | None = None, core: int = 0
    ) -> Learner:
        return CpuLearner(state, sampler)

    def advance(self, steps: Mapping[Learner, int], progress: OnSteps) -> None:
        def take_batch(learner: Learner, done: int) -> int:
            assert isinstance(learner, CpuLearner)
            count = min(BATCH, max(steps[learner] - done, 0))
            learner.advance(count)
            return count

        with ThreadPoolExecutor(self.cores) as threads:
            each = threads.map if len(steps) > 1 else map
            for done in range(0, max(steps.values(), default=0), BATCH):
                progress(sum(each(take_batch, steps, [done] * len(steps))))
