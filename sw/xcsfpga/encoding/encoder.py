"""Named cuts: the yes-or-no questions that turn a row into the inputs of a rule."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, pack_rows, to_rows, word_count
from xcsfpga.errors import InputError
from xcsfpga.io.column import Categories, Column, Values, as_written, is_missing, row_count


@dataclass(frozen=True)
class Cut:
    """A missing value fails `>` and `=`, and an unseen category fails `=`.

    `unlisted` passes a category outside the column's spellings, and a gap if training had none.
    """

    column: int
    test: Literal[">", "=", "missing", "unlisted"]
    value: float | str | None = None


@dataclass(frozen=True)
class Encoder:
    columns: tuple[Column, ...]
    cuts: tuple[Cut, ...]

    def __post_init__(self) -> None:
        for cut in self.cuts:
            if not 0 <= cut.column < len(self.columns) or not _suits(cut, self.columns[cut.column]):
                raise InputError(f"The cut {cut} does not suit its column.")

    @classmethod
    def of_bits(cls, inputs: int) -> Self:
        """For a built-in problem: columns x0, x1, ... of 0 and 1."""
        columns = tuple(Column(f"x{i}", "bit", required=True) for i in range(inputs))
        return cls(columns, tuple(Cut(i, ">", 0.5) for i in range(inputs)))

    @classmethod
    def testing(cls, columns: Sequence[Column], cuts: Sequence[Cut]) -> Self:
        """An encoder that holds no values of the columns that it never tests."""
        used = {cut.column for cut in cuts}
        kept = (each if i in used else each.without_values() for i, each in enumerate(columns))
        return cls(tuple(kept), tuple(cuts))

    @cached_property
    def used_columns(self) -> list[int]:
        return sorted({cut.column for cut in self.cuts})

    @cached_property
    def lookups(self) -> dict[int, "Lookup"]:
        return {index: Lookup(self, index) for index in self.used_columns}

    def __getstate__(self) -> dict[str, object]:
        return {"columns": self.columns, "cuts": self.cuts}

    def column_masks(self) -> Words:
        """The inputs of each column that is used."""
        return pack_rows([[cut.column == at for cut in self.cuts] for at in self.used_columns])

    def encode(self, table: Sequence[Values]) -> Words:
        situations = np.zeros((row_count(table[0]), word_count(len(self.cuts))), np.uint64)
        for index, lookup in self.lookups.items():
            values = table[index]
            if isinstance(values, np.ndarray) and values.dtype == np.float64 and lookup.ordered:
                situations |= lookup.answers_of(values)
                continue
            for bit, cut in lookup.cuts.items():
                situations[:, bit // 64] |= self.passes(cut, values) * np.uint64(1 << bit % 64)
        return situations

    def passes(self, cut: Cut, values: Values) -> NDArray[np.bool_]:
        """The one meaning of a cut. Its wording is derived from this."""
        if cut.test == "missing":
            return is_missing(values)
        if not isinstance(values, Categories):
            return _above(values, float(cut.value or 0))
        if cut.test == "=":
            code = values.names.index(cut.value) if cut.value in values.names else len(values.names)
            equal: NDArray[np.bool_] = values.codes == code
            return equal
        column = self.columns[cut.column]
        unlisted = [name not in column.spellings for name in values.names]
        return np.take([*unlisted, not column.has_gaps], values.codes)


class Lookup:
    """The answers that a value gives to all its column's cuts, found by one search."""

    def __init__(self, encoder: Encoder, index: int) -> None:
        self.cuts = {bit: cut for bit, cut in enumerate(encoder.cuts) if cut.column == index}
        self.ordered = encoder.columns[index].ordered
        own = [(cut, 1 << bit) for bit, cut in self.cuts.items()]
        above = sorted((float(cut.value or 0), bit) for cut, bit in own if cut.test == ">")
        self._thresholds = [threshold for threshold, _ in above]
        self._passed = [0, *accumulate(bit for _, bit in above)]
        self._equal = {cut.value: bit for cut, bit in own if cut.test == "="}
        self._missing = sum(bit for cut, bit in own if cut.test == "missing")
        # NaN sorts last, even after infinity.
        self._bounds = np.array([*self._thresholds, math.inf])
        each = *self._passed, self._missing
        self._words = to_rows(each, len(encoder.cuts))

    def answers_of(self, values: NDArray[np.floating]) -> Words:
        return self._words.take(self._bounds.searchsorted(values), axis=0)

    def answers(self, value: float | str) -> int:
        """A category must be one that the column lists."""
        if isinstance(value, str):
            return self._equal.get(value, 0)
        if math.isnan(value):
            return self._missing
        return self._passed[bisect_left(self._thresholds, value)]


def _suits(cut: Cut, column: Column) -> bool:
    if cut.test == ">":
        return column.ordered and isinstance(cut.value, float)
    if cut.test == "=":
        return not column.ordered and cut.value in column.spellings
    return cut.value is None and (cut.test == "missing" or not column.ordered)


def _above(values: NDArray[np.floating], threshold: float) -> NDArray[np.bool_]:
    """A narrow float is compared as it is written, without a wide copy of its column."""
    if values.dtype == np.float64:
        return values > threshold
    with np.errstate(over="ignore"):
        nearest = values.dtype.type(threshold)
    return values >= nearest if as_written(nearest) > threshold else values > nearest
