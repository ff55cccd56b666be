"""Choosing the cuts, from the training rows alone."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.encoding.cut_search import MOST_TREES, Candidates, search
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.interactions import easily_missed, level_bounds
from xcsfpga.encoding.sampling import even_sample
from xcsfpga.io.column import Categories, Column, Kind, Values, as_written, is_missing, take
from xcsfpga.io.table import Table

NARROW_BITS, WIDE_BITS = 32, 128
WHOLE_BINARY_TABLE = 40
# Past NARROW_BITS, a table earns a cut for so many rows, and at most so many for each range.
ROWS_FOR_A_CUT, CUTS_FOR_A_RANGE = 5, 24
# This much of a budget past NARROW_BITS goes to all columns alike, so that a stream can drift.
SHARED_EVENLY = 0.9
SECONDS_IN = (86_400, 3600, 60, 1)  # a day, an hour, a minute, a second


def default_bits(columns: Sequence[Column], rows: int, most: int = NARROW_BITS) -> int:
    """The most cuts for a table of this shape. A learner that copes with more raises `most`."""
    binary = all(len(column.pair) in (1, 2) and not column.has_gaps for column in columns)
    wanted = sum(map(_cuts_wanted, columns))
    if binary and wanted <= max(most, WHOLE_BINARY_TABLE):
        return max(wanted, 1)
    return max(NARROW_BITS, min(most, wanted, rows // ROWS_FOR_A_CUT))


def _cuts_wanted(column: Column) -> int:
    if column.pair:
        return column.has_gaps + len(column.pair) - 1
    return column.has_gaps + (CUTS_FOR_A_RANGE if column.ordered else len(column.spellings))


def choose_cuts(
    table: Table, labels: Integers, max_bits: int, spread: bool = True, most_trees: int = MOST_TREES
) -> Encoder:
    """The cuts that tell most about the labels. The same rows give the same cuts."""
    columns = table.columns
    fixed = [
        cut
        for index, values in enumerate(table.values)
        for cut in fixed_cuts(index, columns[index], values)
    ]
    ranged = [index for index, column in enumerate(columns) if column.ordered and not column.pair]
    if not ranged and len(fixed) <= max_bits:
        return in_order(columns, fixed or [Cut(0, "missing")])

    rows, encoder = even_sample(labels), Encoder(columns, ())
    sample = [take(values, rows) for values in table.values]
    # A missing value ranks lowest, as it fails `>`.
    ranges = [np.nan_to_num(sample[index], nan=-np.inf) for index in ranged]
    features = [*(encoder.passes(cut, sample[cut.column]) for cut in fixed), *ranges]
    candidates, first = Candidates(features), list[int]()
    for group in easily_missed(features, labels[rows], max_bits):
        parting = [
            candidates.passing_most_nearly(feature, int(np.sum(features[feature] >= bound)))
            for feature in group
            for bound in level_bounds(features[feature])
        ]
        if len(first + parting) <= max_bits // 2:
            first += parting
    fewest = int(SHARED_EVENLY * max(max_bits - NARROW_BITS, 0) / (len(ranged) + len(fixed)))
    cuts = set()
    for found in search(candidates, labels[rows], max_bits, fewest, spread, first, most_trees):
        if (feature := candidates.feature(found)) < len(fixed):
            cuts.add(fixed[feature])
        else:
            index, values = ranged[feature - len(fixed)], ranges[feature - len(fixed)]
            lowest = values[candidates.passed_rows(found)[-1]]
            cuts.add(cut_below(lowest, values, index, columns[index].kind))
    return in_order(columns, cuts or [Cut(0, "missing")])


def cuts_by_magnitude(table: Table, max_bits: int) -> Encoder:
    """For a stream's first few rows. They tell only the power of ten that each number is under."""
    cuts = []
    for index, values in enumerate(table.values):
        if table.columns[index].kind == "number" and isinstance(values, np.ndarray):
            top = magnitude(values[~np.isnan(values)])
            cuts += [(abs(n - 5), Cut(index, ">", float(f"{top * n / 10:.1g}"))) for n in range(10)]
    kept = [cut for _, cut in sorted(cuts, key=lambda each: each[0])[:max_bits]]
    return in_order([each.without_values() for each in table.columns], kept or [Cut(0, "missing")])


def magnitude(values: NDArray[np.floating]) -> float:
    """The least power of ten that exceeds them all in size."""
    largest = float(np.abs(values).max(initial=0)) or 0.5
    return 10.0 ** min(math.floor(math.log10(largest)) + 1, 300)


def in_order(columns: Sequence[Column], cuts: Iterable[Cut]) -> Encoder:
    """By column and threshold, so that neighbouring inputs are neighbouring thresholds."""
    return Encoder.testing(columns, sorted(cuts, key=lambda cut: (cut.column, cut.test, cut.value)))


def fixed_cuts(index: int, column: Column, values: Values) -> list[Cut]:
    """The cuts that need no threshold to be searched for."""
    cuts = [Cut(index, "missing")] if column.has_gaps and not is_missing(values).all() else []
    if isinstance(values, Categories):
        cuts += [Cut(index, "=", name) for name in column.spellings[bool(column.pair) :]]
    elif len(column.pair) == 2:
        cuts.append(
            Cut(index, ">", between(float(column.pair[0]), float(column.pair[1]), column.kind))
        )
    return cuts


def cut_below(high: np.floating, values: NDArray[np.floating], index: int, kind: Kind) -> Cut:
    low = as_written(values[values < high].max())
    if np.isinf(low):
        return Cut(index, "missing")
    return Cut(index, ">", between(low, as_written(high), kind))


def between(low: float, high: float, kind: Kind = "number") -> float:
    """A threshold that is short to write and all but midway. Only `high` exceeds it."""
    middle, slack = low / 2 + high / 2, high / 200 - low / 200
    if kind in ("date", "time"):
        whole = (
            float(way(middle / step) * step) for step in SECONDS_IN for way in (round, math.floor)
        )
        return next((near for near in whole if low <= near < high), low)
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(
        (near for near in roundings if abs(near - middle) <= slack and low <= near < high), low
    )
