"""`sample_weight`, as rows that are repeated, so that it means the same to every learner."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.errors import InputError
from xcsfpga.io.column import Categories, Values
from xcsfpga.learners.xcs.weighting import repeated_rows, roomy_length

HEAVIEST_IN_A_STREAM = 1000
# A stream counts a weight in so many parts of a row.
PARTS = 1024


def check_sample_weight(given: Any, rows: int) -> NDArray[np.float64]:
    try:
        weights: NDArray[np.float64] = np.ma.filled(np.ma.asarray(given, float), np.nan)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    if weights.shape not in ((), (rows,)):
        raise InputError(f"X has {rows} rows, but sample_weight has the shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Every sample_weight must be a finite number of 0 or more.")
    return np.broadcast_to(weights, rows)


def sorted_rows(columns: Sequence[Values | Words], labels: NDArray[Any]) -> NDArray[np.intp]:
    """An order that is the same however a short table's rows came. A long table keeps its own."""
    if len(labels) > SAMPLE_ROWS:
        return np.arange(len(labels))
    keys = (each.codes if isinstance(each, Categories) else each for each in columns[::-1])
    return np.lexsort([*keys, labels])


def rows_to_fit(given: Any, labels: NDArray[Any], order: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows in this order, each about as often as its weight says."""
    if given is None:
        return order
    weights = check_sample_weight(given, len(labels))[order]
    if not weights.any():
        raise InputError("sample_weight is zero for every row. Give at least one a weight.")
    if not (weights % 1).any() and weights.sum() <= roomy_length(len(labels)):
        return order.repeat(weights.astype(int))
    # Each class keeps its share of the weight. Numbers to predict are all of one class.
    classes = np.zeros(len(labels), np.int32) if labels.dtype == float else labels[order]
    return order[repeated_rows(weights, classes)]


def rows_of_stream(
    given: Any, labels: NDArray[Any], remainder: Mapping[str, int]
) -> tuple[NDArray[np.intp], dict[str, int]]:
    """Each row as often as its weight says. A class carries a fraction over to its next row."""
    weights = check_sample_weight(given, len(labels))
    if weights.max() > HEAVIEST_IN_A_STREAM:
        raise InputError(
            f"partial_fit repeats a row sample_weight times, at most {HEAVIEST_IN_A_STREAM:,}. "
            "Scale the weights so that a usual row has 1."
        )
    names, left = labels.astype(str), dict(remainder)
    repeats = np.zeros(len(labels), int)
    for name in np.unique(names).tolist():
        parts = np.rint(weights[names == name] * PARTS).astype(int)
        earned = left.get(name, PARTS // 2) + np.cumsum(parts)
        repeats[names == name] = np.diff(earned // PARTS, prepend=0)
        left[name] = int(earned[-1] % PARTS)
    return np.arange(len(labels)).repeat(repeats), dict(sorted(left.items()))
