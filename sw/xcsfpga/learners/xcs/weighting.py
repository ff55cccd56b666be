"""Class weights, as rows that are repeated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.errors import InputError

# Weighting may make the table this many times as long, or this long. Past that it drops rows.
MOST_GROWTH, ROOMY_ROWS = 4, 16_384
# In partial_fit: the most steps on one row, and the parts in which a step is counted.
MOST_STEPS_A_ROW, PARTS = 64, 1024
# Until the commonest class has this many rows, another may seem rare by chance.
FEWEST_TO_COMPARE = 100


@dataclass(frozen=True)
class ClassWeights:
    """Fixed weights, or else ones that keep each class within a factor of the commonest."""

    fixed: tuple[float, ...] = ()
    imbalance: float | None = None

    def of(self, labels: Any, counts: Any, most: Any) -> NDArray[np.float64]:
        """The weights of classes that have so many rows, where the commonest has `most`."""
        if self.imbalance is None:
            return np.array(self.fixed)[labels] if self.fixed else np.ones(len(labels))
        weights: NDArray[np.float64] = np.maximum(most / np.maximum(counts, 1) / self.imbalance, 1)
        return weights

    def by_class(self, counts: Sequence[int]) -> NDArray[np.float64]:
        return self.of(np.arange(len(counts)), np.array(counts), max(counts))

    def steps_in_order(
        self, labels: Integers, counts: Sequence[int], credit: Sequence[int]
    ) -> tuple[NDArray[np.int64], tuple[int, ...]]:
        """How many steps each further row gets, and each class's unspent part of a step after them.

        A row's weight depends only on the rows up to it, so it is the same however they arrive.
        """
        classes = [(label, np.flatnonzero(labels == label)) for label in np.unique(labels).tolist()]
        so_far = np.zeros(len(labels), np.int64)
        for label, rows in classes:
            so_far[rows] = counts[label] + np.arange(1, len(rows) + 1)
        most = np.maximum.accumulate(np.maximum(so_far, max(counts)))
        weights = self.of(labels, so_far, np.where(most < FEWEST_TO_COMPARE, 0, most))
        lightest = min((weight for weight in self.fixed if weight), default=1)
        parts = np.rint(np.minimum(weights / lightest, MOST_STEPS_A_ROW) * PARTS).astype(np.int64)
        steps, left = np.zeros(len(labels), np.int64), list(credit)
        for label, rows in classes:
            earned = credit[label] + np.cumsum(parts[rows])
            steps[rows], left[label] = np.diff(earned // PARTS, prepend=0), int(earned[-1] % PARTS)
        return steps, tuple(left)


def weighted_rows(weights: NDArray[np.float64], labels: Integers) -> NDArray[np.intp]:
    """Row numbers in order, each about as often as its class's weight says."""
    each = weights[labels]
    if not each.any():
        raise InputError("class_weight gives every row a weight of 0.")
    return repeated_rows(each, labels)


def roomy_length(rows: int) -> int:
    return max(MOST_GROWTH * rows, ROOMY_ROWS)


def repeated_rows(weights: NDArray[np.float64], labels: Integers) -> NDArray[np.intp]:
    """The same for a weight on each row. The lightest comes once, if there is room."""
    weights = weights / weights.max()
    scale = 1 / max(weights[weights > 0].min(), weights.sum() / roomy_length(len(labels)))
    repeats = np.zeros(len(labels), int)
    for label in np.unique(labels[weights > 0]):
        rows = np.flatnonzero(labels == label)
        repeats[rows] = np.diff(np.round(np.cumsum(weights[rows]) * scale), prepend=0)
        # However light a class is, it keeps a row.
        repeats[rows[weights[rows].argmax()]] += not repeats[rows].any()
    return np.repeat(np.arange(len(labels)), repeats)
