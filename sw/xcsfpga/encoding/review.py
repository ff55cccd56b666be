"""Which of a stream's columns have outgrown their cuts, and the cuts that they need.

A steady stream never changes its cuts. One changes them when a column starts to vary, when its
values crowd between two cuts or beyond the last, or when it has a new category.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.io.column import Categories, Column, Values, is_missing, take
from xcsfpga.io.table import Table

Mask = NDArray[np.bool_]
# The best cuts for some rows of a table with one column: (table, which rows, most cuts).
Choose = Callable[[Table, Mask, int], Encoder]

# The share of all rows that one gap between cuts must have gained since the cuts were chosen.
CROWDING = 0.25
FEWEST_VALUES = 20
FEWEST_CUTS, MOST_CUTS = 4, 24
# A new category takes a spare cut with so many rows, and another cut's place with this share.
CATEGORY_ROWS, CATEGORY_SHARE = 3, 0.05


class Change(NamedTuple):
    columns: tuple[Column, ...]
    cuts: list[Cut]  # the new ones
    earlier_rows_fail: bool  # whether rows from before the change would fail them all


def crowded_columns(encoder: Encoder, answers: Mask, baseline: Sequence[float]) -> dict[int, Mask]:
    """For each column whose values have crowded into one gap between its cuts, those rows.

    `answers` is [row, cut], and `baseline` is the share of rows that once passed each cut.
    """
    crowded = {}
    for index in encoder.used_columns:
        bits = [n for n, cut in enumerate(encoder.cuts) if (cut.column, cut.test) == (index, ">")]
        gap = answers[:, bits].sum(axis=1)
        before = -np.diff([1, *sorted((baseline[bit] for bit in bits), reverse=True), 0])
        gained = np.bincount(gap, minlength=len(before)) / len(gap) - before
        if gained.max() >= CROWDING:
            crowded[index] = gap == gained.argmax()
    return crowded


def columns_with_others(encoder: Encoder, answers: Mask) -> Iterator[int]:
    """The columns of categories in which some rows have a value that no cut names."""
    for index in encoder.used_columns:
        bits = [n for n, cut in enumerate(encoder.cuts) if cut.column == index]
        others = np.count_nonzero(~answers[:, bits].any(axis=1))
        if encoder.columns[index].kind == "category" and others >= CATEGORY_ROWS:
            yield index


def waiting_columns(table: Table, encoder: Encoder) -> tuple[int, ...]:
    """Those that have no cut because they have not varied yet."""
    used = set(encoder.used_columns)
    # An identifier that was left out is a column of categories with none in it.
    return tuple(
        index
        for index, values in enumerate(table.values)
        if index not in used and _is_constant(values) and getattr(values, "names", True)
    )


def _is_constant(values: Values) -> bool:
    known = (values.codes if isinstance(values, Categories) else values)[~is_missing(values)]
    return not len(known) or bool(known.min() == known.max())


def review(
    encoder: Encoder,
    read: Mapping[int, tuple[Column, Values]],
    crowded: Mapping[int, Mask],
    budget: int,
    choose: Choose,
) -> Change:
    """New cuts for the columns that have been `read` from the latest rows."""
    columns, cuts, earlier_rows_fail = list(encoder.columns), list[Cut](), True
    share = min(max(budget // len(columns), FEWEST_CUTS), MOST_CUTS)
    for index, (column, values) in read.items():
        found: Sequence[Cut] = ()
        if index in encoder.used_columns and isinstance(values, Categories):
            names = tuple(_new_categories(column, values, budget - len(encoder.cuts) - len(cuts)))
            column = replace(column, spellings=column.spellings + names, pair=())
            found = [Cut(index, "=", name) for name in names]
        elif _has_settled(
            values, rows := crowded.get(index, np.ones(len(is_missing(values)), bool))
        ):
            whole = Table((column,), (values,))
            chosen = choose(whole.take(rows), rows, math.ceil(share * rows.mean()))
            found = [replace(cut, column=index) for cut in chosen.cuts]
            column = replace(column, pair=()) if index in crowded else chosen.columns[0]
            column = replace(column, has_gaps=column.has_gaps or encoder.columns[index].has_gaps)
            earlier_rows_fail = False
        if found := [cut for cut in found if cut not in encoder.cuts]:
            columns[index], cuts = column, cuts + found
    return Change(tuple(columns), cuts[: (budget + 1) // 2], earlier_rows_fail)


def _new_categories(column: Column, values: Categories, spare: int) -> Iterator[str]:
    counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.names))
    for code in np.argsort(-counts, kind="stable").tolist():
        needed = CATEGORY_ROWS if spare > 0 else CATEGORY_SHARE * len(values.codes)
        if values.names[code] not in column.spellings and counts[code] >= needed:
            spare -= 1
            yield values.names[code]


def _has_settled(values: Values, rows: Mask) -> bool:
    """Whether the later values fall among the earlier ones. Cuts on a clock would never serve."""
    known: Any = take(values, rows & ~is_missing(values))
    if isinstance(known, Categories):
        return bool(np.count_nonzero(np.bincount(known.codes) >= CATEGORY_ROWS) > 1)
    if len(known) < FEWEST_VALUES or _is_constant(known):
        return False
    earlier, later = np.array_split(known, 2)
    return bool(abs(np.sign(later - np.median(earlier)).mean()) < 0.8)
