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
# The scale reaches at most this many times the range of the middle targets beyond that range.
# Further out, one wild value would leave all the others only a few payoffs to share.
MIDDLE, FARTHEST = (0.01, 0.99), 100


@dataclass(frozen=True)
class PayoffScale:
    """The targets that the lowest and the highest payoff stand for."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 <= self.span < math.inf:
            raise InputError("The target's range is impossible.")

    @classmethod
    def of(cls, targets: Floats) -> Self:
        low = float(np.quantile(targets, MIDDLE[0], method="higher"))
        high = float(np.quantile(targets, MIDDLE[1], method="lower"))
        reach = FARTHEST * (high - low) if high > low else math.inf
        return cls(max(float(targets.min()), low - reach), min(float(targets.max()), high + reach))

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
