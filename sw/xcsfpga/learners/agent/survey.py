"""Finding cuts for the values of a Box whose bounds do not say where they lie."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import sqrt
from statistics import NormalDist
from typing import Self

import numpy as np

from xcsfpga.io.column import shortest
from xcsfpga.learners.agent.observations import EVEN_CUTS, UNBOUNDED, ObservationEncoder, Value

SURVEY_STEPS = 500
# New cuts empty the population, so after this many episodes they are final.
LAST_RECUT = 200
# Bounds that lie this many standard deviations apart count as none.
LOOSE_BOUNDS = 500
# Cuts are found again once their value's standard deviation has grown this many times.
OUTGROWN = 4
QUANTILES = [NormalDist().inv_cdf((cut + 1) / (EVEN_CUTS + 1)) for cut in range(EVEN_CUTS)]
SAMPLE_SIZE = 500
# Cuts are moved if more than this share of the different values seen lie between the same two.
CROWDED_CELL = 0.8
# They are moved at the end of the survey, too, if fewer than this many have values on both sides.
FEWEST_CUTS_IN_USE = 3


@dataclass
class Spread:
    """One value's running mean and variance, by Welford's method, and a sample of it."""

    width: float | None  # between its bounds
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    cut_for: float = 0.0  # the standard deviation that its cuts were made for
    sample: list[float] = field(default_factory=list)

    def add(self, value: float) -> None:
        if abs(value) < UNBOUNDED:
            self.count += 1
            gap = value - self.mean
            self.mean += gap / self.count
            self.squares += gap * (value - self.mean)
            self.sample.append(value)
            if len(self.sample) > 4 * SAMPLE_SIZE:
                self._thin()

    def _thin(self) -> None:
        """Keep the extremes, and a fair choice of the different values that ignores their order."""
        shuffled = sorted(set(self.sample), key=lambda value: zlib.crc32(repr(value).encode()))
        self.sample = sorted({min(shuffled), max(shuffled), *shuffled[:SAMPLE_SIZE]})

    def new_cuts(self, cuts: list[float], final: bool, may_refine: bool) -> list[float]:
        """The same cuts, if they will do."""
        if not self.sample:
            return cuts
        self._thin()
        deviation = sqrt(self.squares / self.count)
        bounds_fit = self.width is not None and self.width < LOOSE_BOUNDS * deviation
        if deviation > OUTGROWN * self.cut_for and (self.cut_for or not bounds_fit):
            self.cut_for = deviation
            cuts = self._sample_cuts(cuts) if bounds_fit else self._normal_cuts(deviation)
        cells = np.unique(np.searchsorted(cuts, self.sample), return_counts=True)[1]
        crowded = may_refine and cells.max() > max(CROWDED_CELL * len(self.sample), 1)
        if crowded or (final and len(cells) < min(FEWEST_CUTS_IN_USE + 1, len(self.sample))):
            self.cut_for = deviation
            return self._sample_cuts(cuts)
        return cuts

    def _sample_cuts(self, old: list[float]) -> list[float]:
        """Even quantiles of the sample. If it has few values, the outermost old cuts stay too."""
        groups = np.array_split(self.sample, min(EVEN_CUTS + 1, len(self.sample)))
        ends = [(below[-1], above[0]) for below, above in pairwise(groups)]
        cuts = [shortest((low + high) / 2, (high - low) / 4) for low, high in ends]
        spare = sorted(set(old) - set(cuts), key=lambda cut: -abs(cut - self.mean))
        return sorted((cuts + spare + old)[:EVEN_CUTS])

    def _normal_cuts(self, deviation: float) -> list[float]:
        """Even quantiles of a normal distribution."""
        # A value's sign often matters, so a centre that is near 0 becomes 0.
        centre = 0.0 if abs(self.mean) < deviation else self.mean
        return [shortest(centre + deviation * z, deviation / 50) for z in QUANTILES]


@dataclass
class Survey:
    """It is over once it has no spreads."""

    spreads: dict[int, Spread]
    steps: int = 0

    @classmethod
    def of(cls, values: Sequence[Value]) -> Self:
        return cls(
            {
                index: Spread(value.highest - value.lowest if value.bounded else None)
                for index, value in enumerate(values)
                if not value.countable
            }
        )

    def add(self, values: Sequence[float]) -> None:
        self.steps += bool(self.spreads)
        for index, spread in self.spreads.items():
            spread.add(values[index])

    def new_cuts(
        self, encoder: ObservationEncoder, episodes: int, situations: int
    ) -> dict[int, list[float]]:
        """For the values that need them, after so many episodes and different situations."""
        if self.steps < SURVEY_STEPS:
            return {}
        final = episodes >= LAST_RECUT
        # Finer cuts make more situations, which slows an agent that has too many already.
        may_refine = situations <= episodes
        cuts = {
            index: spread.new_cuts(encoder.cuts(index), final, may_refine)
            for index, spread in self.spreads.items()
        }
        if final:
            self.spreads = {}
        return {index: each for index, each in cuts.items() if each != encoder.cuts(index)}
