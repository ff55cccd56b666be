"""What every source of training samples can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Integers, Words, word_count
from xcsfpga.errors import InputError
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.protocol import SourceKind
from xcsfpga.state import seed_rng

# Problems up to this wide are scored on every input, wider ones on a fixed random sample.
EXHAUSTIVE_INPUTS = 12
TEST_SAMPLES = 2000


class Samples(NamedTuple):
    situations: Words
    labels: Integers

    def take(self, rows: Any) -> "Samples":
        return Samples(self.situations[rows], self.labels[rows])

    @staticmethod
    def joined(parts: Sequence["Samples"]) -> "Samples":
        if len(parts) == 1:
            return parts[0]
        return Samples(*(np.concatenate(each) for each in zip(*parts, strict=True)))


class Stretch(NamedTuple):
    """Some steps of `replay`, after which `rows` replace those of the chip's table from `place`."""

    steps: int
    place: int = 0
    rows: Samples | None = None


# Parameters, and a number of steps.
Settings = tuple[Parameters, int]


class Source(ABC):
    """An endless, repeatable sequence of labelled situations."""

    name: str
    inputs: int
    actions: int = 2
    learning: Learning = "reinforcement"  # unless the user chooses
    kind: SourceKind | None = None  # if the chip has a feed of its own for it
    tabular = True  # whether a situation always has the same label
    graded = False  # whether `payoffs` gives more than all or nothing
    size: int = 0  # the chip's `source_size` register

    @abstractmethod
    def draw(self, rng: int, count: int) -> tuple[Samples, int]:
        """The next samples from an RNG state, and the state after them."""

    @abstractmethod
    def all_samples(self) -> Samples:
        """A table's rows, or a problem's truth table."""

    @property
    def replay_rows(self) -> int:
        return 1 << self.inputs

    def replayed(self, rng: int) -> Samples:
        """What the chip's table must hold, for `replay` to go on from this RNG state."""
        return self.all_samples()

    def stretches(self, rng: int, steps: int) -> Iterator[Stretch]:
        """The steps from this RNG state on, with the changes to the chip's table between them."""
        yield Stretch(steps)

    def rng_after(self, rng: int, steps: int, chips_rng: int) -> int:
        """The RNG state after the chip has taken so many steps, and has reached this one."""
        return chips_rng

    def test_samples(self) -> Samples:
        """The samples on which a learning curve is scored."""
        return self.all_samples()

    def payoffs(self, samples: Samples) -> NDArray[np.float64]:
        """[row, action], from 0 to 1."""
        return np.asarray(samples.labels[:, None] == np.arange(self.actions), float)

    def digest(self) -> str:
        """Differs between any two sources that give different samples."""
        return self.name

    @abstractmethod
    def reinforcement_settings(self) -> Settings: ...

    @abstractmethod
    def supervised_settings(self) -> Settings: ...

    def points_settings(self) -> Settings:
        """By default, supervised learning's sizes."""
        usual, steps = self.supervised_settings()
        return usual.updated({"learning": "points", "mu": 0.2, "additions": 2}), steps

    def usual_settings(self, changes: Mapping[str, object] | None = None) -> Settings:
        """Those that suit this source and the kind of learning, with a user's changes."""
        changes = {"learning": self.learning, **(changes or {})}
        learning = Parameters(learning=changes["learning"]).learning
        if learning != "reinforcement" and self.graded:
            raise InputError(
                f"{self.name} has graded payoffs, which {learning} learning would ignore. "
                "Leave learning at reinforcement."
            )
        usual, steps = {
            "reinforcement": self.reinforcement_settings,
            "supervised": self.supervised_settings,
            "points": self.points_settings,
        }[learning]()
        return usual.updated(changes), steps


class Problem(Source):
    """A function of uniformly random bits."""

    @abstractmethod
    def label(self, situations: Words) -> Integers: ...

    def draw(self, rng: int, count: int) -> tuple[Samples, int]:
        from xcsfpga.reference.samples import draw_situations

        state = np.array([rng], np.uint64)
        situations = np.empty((count, word_count(self.inputs)), np.uint64)
        draw_situations(state, self.inputs, situations)
        return Samples(situations, self.label(situations)), int(state[0])

    def test_samples(self) -> Samples:
        if self.inputs > EXHAUSTIVE_INPUTS:
            return self.draw(seed_rng(0, "test", formats.SAMPLE_RNG_BITS), TEST_SAMPLES)[0]
        return self.all_samples()

    def all_samples(self) -> Samples:
        situations = np.arange(1 << self.inputs, dtype=np.uint64)[:, None]
        return Samples(situations, self.label(situations))

    def training_samples(self, seed: int) -> Samples:
        """Samples like those that a run with this seed learns from, to judge its rules on."""
        if self.inputs <= EXHAUSTIVE_INPUTS:
            return self.all_samples()
        rng = seed_rng(seed, "sample_stream", formats.SAMPLE_RNG_BITS)
        return self.draw(rng, 5 * TEST_SAMPLES)[0]

    @property
    def tested_on(self) -> str:
        return "possible inputs" if self.inputs <= EXHAUSTIVE_INPUTS else "random inputs"

    def supervised_settings(self) -> Settings:
        """By default, reinforcement learning's sizes with few tests to spare."""
        usual, steps = self.reinforcement_settings()
        return Parameters(
            learning="supervised",
            population_size=usual.population_size,
            theta_ga=usual.theta_ga,
            nu=15,
            max_tests=min(self.tests_needed + 1, formats.MAX_TESTS),
            additions=1,
            candidates=min(max(self.inputs // 4, 2), formats.MAX_CANDIDATES),
        ), steps

    @property
    def tests_needed(self) -> int:
        """The most tests that a rule needs in order to be always right."""
        return self.inputs

    def optimal_rules(self) -> set[tuple[int, int, int]]:
        """The (care, value, action) of the most general accurate rules, if they are known."""
        return set()

    @property
    def solved_at(self) -> float:
        """The test accuracy at which the problem counts as solved."""
        return 0.995 if self.inputs > EXHAUSTIVE_INPUTS else 1.0
