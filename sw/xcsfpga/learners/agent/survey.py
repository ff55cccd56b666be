"""Finding cuts for the values of a Box whose bounds say nothing of their scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import Self

from xcsfpga.io.column import shortest
from xcsfpga.learners.agent.observations import EVEN_CUTS, UNBOUNDED, Value

SURVEY_STEPS = 500
# New cuts empty the population, so after this many episodes they are final.
LAST_RECUT = 200
# Bounds that lie this many standard deviations apart count as none.
LOOSE_BOUNDS = 500
# Cuts are found again once their value's standard deviation has grown this many times.
OUTGROWN = 4
QUANTILES = [NormalDist().inv_cdf((cut + 1) / (EVEN_CUTS + 1)) for cut in range(EVEN_CUTS)]


@dataclass
class Spread:
    """The running mean and variance of one value, by Welford's method."""

    width: float | None  # between its bounds
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    cut_for: float = 0.0  # the standard deviation that its cuts were made for

    def add(self, value: float) -> None:
        if abs(value) < UNBOUNDED:
            self.count += 1
            gap = value - self.mean
            self.mean += gap / self.count
            self.squares += gap * (value - self.mean)

    def new_cuts(self) -> list[float] | None:
        """Even quantiles of a normal distribution, unless the present cuts will do."""
        deviation = sqrt(self.squares / max(self.count, 1))
        bounds_fit = self.width is not None and self.width < LOOSE_BOUNDS * deviation
        if deviation <= OUTGROWN * self.cut_for or (bounds_fit and not self.cut_for):
            return None
        self.cut_for = deviation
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

    def new_cuts(self, episodes: int) -> dict[int, list[float]]:
        """For the values that need them."""
        if self.steps < SURVEY_STEPS:
            return {}
        cuts = {i: each for i, spread in self.spreads.items() if (each := spread.new_cuts())}
        if episodes >= LAST_RECUT:
            self.spreads = {}
        return cuts
