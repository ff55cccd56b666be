"""How a numeric target becomes a payoff, and back."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.errors import InputError
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.io.column import shortest, show_number

Floats = NDArray[np.float64]
# A target is far if it lies this many times the range of the middle targets beyond that range. One
# wild value there would outweigh the errors of all the others, and leave them few payoffs to share.
MIDDLE, FARTHEST = (0.01, 0.99), 10


@dataclass(frozen=True)
class PayoffScale:
    """The targets that the lowest and the highest payoff stand for."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 <= self.span < math.inf:
            raise InputError("The target's range is impossible.")

    @classmethod
    def of(cls, targets: Floats, real: NDArray[np.bool_] | None = None) -> Self:
        """It spans all but the far targets, unless those are known to be `real`."""
        low, high = _middle(targets)
        if real is not None and real.any():
            lowest, highest = _middle(targets[real])
            low, high = min(low, lowest), max(high, highest)
        near = targets[~_far_from(low, high, targets)]
        return cls(float(near.min()), float(near.max()))

    def centred(self, targets: Floats) -> Self:
        """Wider on one side, so that the mean is the middle payoff, where points start from."""
        mean = float(np.clip(targets, self.low, self.high).mean())
        reach = max(mean - self.low, self.high - mean)
        return type(self)(min(mean - reach, self.low), max(mean + reach, self.high))

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def step(self) -> float:
        return self.span / PAYOFF_MAX

    def outside(self, targets: Floats) -> NDArray[np.bool_]:
        return (targets < self.low) | (targets > self.high)

    def payoffs(self, targets: Any) -> Integers:
        shares = (np.clip(targets, self.low, self.high) - self.low) / (self.span or 1)
        return np.asarray(np.rint(shares * PAYOFF_MAX), np.int32)

    def values(self, payoffs: Any) -> Floats:
        return np.asarray(self.low + self.step * np.asarray(payoffs), float)

    def show(self, value: float) -> str:
        """With enough digits to tell which step it is."""
        return show_number(round(value, -math.floor(math.log10(self.step))) if self.step else value)

    def show_briefly(self, value: float) -> str:
        """With the fewest digits that tell which step it is, so that round numbers stay round."""
        return show_number(shortest(value, self.step / 2))


def far_from_the_middle(targets: Floats) -> NDArray[np.bool_]:
    return _far_from(*_middle(targets), targets)


def _middle(targets: Floats) -> tuple[float, float]:
    return (
        float(np.quantile(targets, MIDDLE[0], method="higher")),
        float(np.quantile(targets, MIDDLE[1], method="lower")),
    )


def _far_from(low: float, high: float, targets: Floats) -> NDArray[np.bool_]:
    reach = FARTHEST * (high - low) if high > low else math.inf
    return (targets < low - reach) | (targets > high + reach)
