"""Rules as intervals on attributes, whose bounds are an encoder's cuts.

An attribute is all the `>` cuts of a column, or any other cut alone. Its level is how many pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.io.column import Values

Levels = NDArray[np.int16]


@dataclass(frozen=True)
class IntervalRule:
    lowest: tuple[int, ...]
    highest: tuple[int, ...]
    label: int

    def fires(self, levels: Levels) -> NDArray[np.bool_]:
        return np.asarray(((levels >= self.lowest) & (levels <= self.highest)).all(axis=1))


class Attributes:
    def __init__(self, encoder: Encoder) -> None:
        def key(bit: int) -> tuple[int, int]:
            return encoder.cuts[bit].column, -1 if encoder.cuts[bit].test == ">" else bit

        self.encoder = encoder
        self.bits = [list(bits) for _, bits in groupby(range(len(encoder.cuts)), key)]
        self.tops = np.array([len(bits) for bits in self.bits], np.int16)

    def levels(self, table: Sequence[Values]) -> Levels:
        """[row, attribute]"""
        cuts, passes = self.encoder.cuts, self.encoder.passes
        counts = [
            sum(passes(cuts[b], table[cuts[b].column]).astype(np.int16) for b in bits)
            for bits in self.bits
        ]
        return np.array(counts, np.int16).T

    def to_bits(self, levels: Levels) -> NDArray[np.float64]:
        """[row, cut], as 0 and 1: the form in which a source learns and predicts."""
        passed = [levels[:, a] > step for a, top in enumerate(self.tops) for step in range(top)]
        return np.array(passed, float).T

    def from_answers(self, answers: Sequence[tuple[int, bool]], label: int) -> IntervalRule:
        """The rule that asks for these answers to these cuts."""
        lowest, highest = [0] * len(self.bits), self.tops.tolist()
        for bit, passed in answers:
            attribute = next(index for index, bits in enumerate(self.bits) if bit in bits)
            step = self.bits[attribute].index(bit)
            if passed:
                lowest[attribute] = max(lowest[attribute], step + 1)
            else:
                highest[attribute] = min(highest[attribute], step)
        return IntervalRule(tuple(lowest), tuple(highest), label)

    def ternary(self, rule: IntervalRule) -> tuple[int, int]:
        """The same condition as (care, value)."""
        ones = zeros = 0
        for bits, lowest, highest in zip(self.bits, rule.lowest, rule.highest, strict=True):
            ones |= 1 << bits[lowest - 1] if lowest else 0
            zeros |= 1 << bits[highest] if highest < len(bits) else 0
        return ones | zeros, ones
