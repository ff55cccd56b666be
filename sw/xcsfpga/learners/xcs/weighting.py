"""Class weights, as rows that are repeated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.errors import InputError

# Weighting may make the table this many times as long, or this long. Past that it drops rows.
MOST_GROWTH, ROOMY_ROWS = 4, 16_384


@dataclass(frozen=True)
class ClassWeights:
    """Fixed weights, or else ones that keep each class within a factor of the commonest."""

    fixed: tuple[float, ...] = ()
    imbalance: float | None = None

    def by_class(self, counts: Sequence[int]) -> NDArray[np.float64]:
        """The weights of classes that have so many rows."""
        if self.imbalance is None:
            return np.array(self.fixed) if self.fixed else np.ones(len(counts))
        return np.asarray(np.maximum(max(counts) / np.maximum(counts, 1) / self.imbalance, 1))


# class_weight="auto": no class is drawn more rarely than the commonest by more than this factor.
AUTO = ClassWeights(imbalance=3)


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
