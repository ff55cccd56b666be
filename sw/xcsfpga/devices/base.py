"""What every device can do."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import INITIAL_PREDICTION, Phase
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import Needs
from xcsfpga.sources import Samples, Source
from xcsfpga.state import LearnerState

# Called with the number of steps done since the last call.
OnSteps = Callable[[int], None]


class Feed(enum.StrEnum):
    """How samples reach a core. It never changes what is learned."""

    STREAM = "stream"
    REPLAY = "replay"
    GENERATOR = "generator"


@dataclass(frozen=True)
class Sampler:
    """A source, and the state of the RNG that draws from it. The default feed is the fastest."""

    source: Source
    rng: int
    feed: Feed | None = None


@dataclass(frozen=True)
class Policy:
    """What a learner needs for episodes: the values of `formats.AGENT_FIELDS`."""

    gamma: int
    p_explore: int
    explore_rng: int
    untried_payoff: int = INITIAL_PREDICTION
    ga_off: int = 0
    specify: int = 0

    def settings(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if name != "explore_rng"}


class Predictions(NamedTuple):
    actions: Integers
    matched: NDArray[np.bool_]
    payoffs: Integers  # [row, action]; no columns unless they were asked for


class Residence(NamedTuple):
    """How to recognise a population that was left on a board."""

    tag: int
    steps: int
    streaming: bool  # whether the board also has its window, and its settings for a stream


class Learner(ABC):
    """One population on a device."""

    feed: Feed | None = None

    @property
    def residence(self) -> Residence | None:
        """None if the device cannot keep it until it is opened again."""
        return None

    @abstractmethod
    def learn(self, samples: Samples) -> None:
        """Take these as a stream's next rows: a step on each, and its rehearsals."""

    @abstractmethod
    def predict(self, situations: Words, with_payoffs: bool = False) -> Predictions:
        """This changes nothing."""

    @abstractmethod
    def observe(self, phase: Phase, situation: Words, reward: int) -> int:
        """Reward the previous action, and give the next. The learner must have a `Policy`.

        The reward is a signed 16-bit number.
        """

    @abstractmethod
    def retune(self, parameters: Parameters, policy: Policy) -> None:
        """Change an agent's settings, but for its population's size. Its RNG runs on."""

    @abstractmethod
    def state(self) -> LearnerState: ...

    def conditions(self) -> set[tuple[int, int, int]]:
        """Each rule's (care, value, action)."""
        return {rule[:3] for rule in self.state().rules.values()}

    @abstractmethod
    def rule_count(self) -> int: ...

    @abstractmethod
    def rng_state(self) -> int:
        """The state of its sampler's or its policy's RNG."""

    def counters(self) -> dict[str, int]:
        """The gateware's counters since the learner started."""
        return {}


class Device(ABC):
    name: str
    cores: int
    clock_hz: int | None = None

    def check_fit(self, needs: Needs) -> None:  # noqa: B027
        """Refuse a job that the device cannot run."""

    @abstractmethod
    def start(
        self, state: LearnerState, sampler: Sampler | Policy | None = None, core: int = 0
    ) -> Learner:
        """Load a state, in place of whatever that core held."""

    def predict(
        self, state: LearnerState, situations: Words, with_payoffs: bool = False
    ) -> Predictions:
        """Predict with a state. The device is left holding what it held before."""
        return self.start(state).predict(situations, with_payoffs)

    @abstractmethod
    def advance(self, steps: Mapping[Learner, int], progress: OnSteps) -> None:
        """Let learners take steps on their own samples, side by side. Return when all are done."""
