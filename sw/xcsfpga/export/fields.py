"""A row as whole numbers, for a device with no floating point."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.errors import InputError
from xcsfpga.io.column import BOOLEANS, Column

DEFAULT_BITS, FEWEST_BITS, MOST_BITS = 16, 4, 40
# A field steps up this share of a step above a threshold, so that rounding errors cannot matter.
MARGIN = 2**-10
SCALES_TRIED = 1 << 17


class Passing(NamedTuple):
    """A field passes a cut if it is from `low` to `high`, or with `outside` if it is not."""

    low: int
    high: int
    outside: bool = False


@dataclass(frozen=True)
class Field:
    """It holds round((value - offset) × scale), clamped. A category's value is its index, or -1."""

    column: Column
    bits: int  # 0 if no field can tell its thresholds apart
    scale: float = 1
    offset: float = 0
    blur: float = 0  # a value up to this much above a threshold may count as on it

    @property
    def top(self) -> int:
        return (1 << self.bits) - 1

    def of(self, value: float) -> int:
        return min(max(round((value - self.offset) * self.scale), 0), self.top)

    def passing(self, cut: Cut) -> Passing:
        """For a value that is not missing."""
        if cut.test == "missing":
            return Passing(0, self.top, outside=True)
        if cut.test == ">":
            threshold = float(cut.value or 0)
            whole = self.scale == 1 and self.offset == round(self.offset)
            return Passing(self.of(math.floor(threshold) if whole else threshold) + 1, self.top)
        low, high = category_range(self.column, cut)
        return Passing(low - int(self.offset), high - int(self.offset), cut.test == "unlisted")


def category_range(column: Column, cut: Cut) -> tuple[int, int]:
    """The indices that pass `=`, or that fail `unlisted`."""
    names = BOOLEANS if column.kind == "boolean" else column.spellings
    wanted = [cut.value] if cut.test == "=" else column.spellings
    indices = [names.index(str(each)) for each in wanted]
    return min(indices, default=0), max(indices, default=-1)


def fields_of(encoder: Encoder, bits: int = DEFAULT_BITS) -> list[Field]:
    """One for each column. A number gets `bits`, or more if its thresholds would else merge."""
    if not FEWEST_BITS <= bits <= MOST_BITS:
        raise InputError(f"A field takes {FEWEST_BITS} to {MOST_BITS} bits, not {bits}.")
    thresholds: list[set[float]] = [set() for _ in encoder.columns]
    for cut in encoder.cuts:
        thresholds[cut.column].update([float(cut.value or 0)] if cut.test == ">" else [])
    pairs = zip(encoder.columns, thresholds, strict=True)
    return [_field(column, sorted(own), bits) for column, own in pairs]


def _field(column: Column, thresholds: list[float], bits: int) -> Field:
    if column.kind in ("bit", "boolean"):
        return Field(column, 1)
    if not column.ordered:
        return Field(column, max(len(column.spellings).bit_length(), 1), offset=-1)
    if not thresholds:
        return Field(column, bits)
    whole = column.whole and all(2 * each == round(2 * each) for each in thresholds)
    found = _whole_field(column, thresholds, bits) if whole else None
    for wider in range(bits, MOST_BITS + 1):
        found = found or _decimal_field(column, thresholds, wider)
        if found := found or _nearest_field(column, thresholds, wider):
            return found
    return Field(column, 0)


def check_fields(fields: Iterable[Field]) -> None:
    if unfit := [field.column.name for field in fields if not field.bits]:
        raise InputError(
            f"The thresholds of {unfit[0]} are too far apart for a field of {MOST_BITS} bits. "
            "Fit the model on the column's logarithm."
        )


def _whole_field(column: Column, thresholds: list[float], bits: int) -> Field | None:
    """The sensor's own count if that fits, and else the count less some offset."""
    low, high = math.floor(thresholds[0]), math.floor(thresholds[-1]) + 1
    bits = max(bits, (high - low).bit_length())
    offsets = (
        each for each in (0, -(1 << bits - 1), low) if each <= low and high - each < 1 << bits
    )
    return Field(column, bits, offset=next(offsets)) if bits <= MOST_BITS else None


def _decimal_field(column: Column, thresholds: list[float], bits: int) -> Field | None:
    """Steps of the thresholds' last digit, so that each lies just under a step up."""
    decimals = max(-int(Decimal(repr(each)).normalize().as_tuple().exponent) for each in thresholds)
    scale = 10.0 ** min(decimals, 300)
    if (thresholds[-1] - thresholds[0]) * scale + 2 >= 1 << bits:
        return None
    return _checked(column, thresholds, bits, scale, thresholds[0] - (0.5 - MARGIN) / scale)


def _nearest_field(column: Column, thresholds: list[float], bits: int) -> Field | None:
    """Of many scales, that which brings the thresholds nearest to a step up."""
    spread = np.array(thresholds) - thresholds[0]
    if not 0 < spread[-1] < math.inf:
        return None
    if np.diff(thresholds).min() / spread[-1] < 2.0**-bits:
        return None
    scales = np.linspace(0.5, 1, SCALES_TRIED) * ((1 << bits) - 3) / spread[-1]
    phases = (scales[:, None] * spread + 0.5) % 1
    best = int(np.argmin(np.ptp(phases, axis=1) / scales))
    scale, latest = float(scales[best]), float(phases[best].max())
    return _checked(column, thresholds, bits, scale, thresholds[0] - (1 - latest - MARGIN) / scale)


def _checked(
    column: Column, thresholds: list[float], bits: int, scale: float, offset: float
) -> Field | None:
    """None if two thresholds would share a step."""
    field = Field(column, bits, scale, offset)
    steps = [field.of(each) for each in thresholds]
    if len({*steps, field.top}) <= len(steps):
        return None
    blur = max(offset + (step + 0.5) / scale - t for step, t in zip(steps, thresholds, strict=True))
    return Field(column, bits, scale, offset, blur)
