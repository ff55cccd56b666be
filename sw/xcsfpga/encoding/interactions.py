"""Two or three features that tell much together and little apart.

A search that takes one feature at a time is blind to them, so this one tries every pair, and every
triple if there are not too many. It sees each feature's rows in three levels: low, middle and high.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, xlogy

from xcsfpga.bits import Integers, Words, pack_rows
from xcsfpga.reference.compiled import allocating, count_ones

LEVELS, MOST_CLASSES, MOST_FOUND = 3, 4, 4
# By the size of a group: the most words of 64 rows that are counted, about a billion a second.
MOST_WORK = {2: 1e10, 3: 3e8}
# The chance of a false find in the whole search, and a margin for cells with few rows.
FALSE_FINDS, MARGIN, ROWS_IN_A_CELL = 0.001, 1.2, 4
PLENTY_OF_CUTS = 8

Group = tuple[int, ...]


def level_bounds(values: NDArray[Any]) -> NDArray[Any]:
    """The lowest value of each level but the first. The levels are about equally full."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= LEVELS:
        return distinct[1:]
    below = np.cumsum(counts)[:-1] / len(values)
    nearest = abs(below - np.arange(1, LEVELS)[:, None] / LEVELS).argmin(axis=1)
    return np.asarray(distinct[np.unique(nearest) + 1])


def levels_of(values: NDArray[Any]) -> Integers:
    return np.searchsorted(level_bounds(values), values, "right").astype(np.int32)


def interactions(features: Sequence[NDArray[Any]], labels: Integers) -> list[Group]:
    """The strongest few, as the numbers of their features. The strongest comes first."""
    sizes = np.bincount(labels)
    # The rarest classes count as one.
    classes = np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), MOST_CLASSES - 1)[labels]
    found = sorted(_Search(features, classes).finds(), key=lambda each: -round(each[0], 6))
    taken: list[Group] = []
    for _, group in found:
        # A strong interaction shows again in every group that holds a part of it.
        if len(taken) < MOST_FOUND and not any(set(group) & set(each) for each in taken):
            taken.append(group)
    return taken


def easily_missed(features: Sequence[NDArray[Any]], labels: Integers, budget: int) -> list[Group]:
    """The same, unless a budget of so many cuts has plenty for every feature."""
    return interactions(features, labels) if len(features) * PLENTY_OF_CUTS > budget else []


class _Search:
    def __init__(self, features: Sequence[NDArray[Any]], classes: Integers) -> None:
        self._rows, levels = len(classes), np.arange(LEVELS)[:, None]
        self._sets = np.array([pack_rows(levels_of(each) == levels) for each in features])
        self._classes = pack_rows(classes == np.arange(classes.max() + 1)[:, None])
        self._levels = self._sets.any(axis=2).sum(axis=1)
        self._n_log_n = xlogy(*[np.arange(self._rows + 1.0)] * 2)
        self._of_nothing = self._n_log_n[np.bincount(classes)].sum() - self._n_log_n[-1]

    def finds(self) -> Iterator[tuple[float, Group]]:
        """Each group that tells more than chance and its parts can explain, and how much more."""
        count, alone = len(self._sets), self._told_with(())
        triples = self._affords(3)
        pairs = np.zeros((count, count) if triples else ())
        for a in range(count - 1 if self._affords(2) else 0):
            told = self._told_with((a,))
            yield from self._beyond((a,), told, alone[a] + alone[a + 1 :])
            if triples:
                pairs[a, a + 1 :] = told
        for a, b in combinations(range(count - 1 if triples else 0), 2):
            c = slice(b + 1, None)
            parts = np.maximum(pairs[a, c] + alone[b], pairs[b, c] + alone[a])
            parts = np.maximum(parts, pairs[a, b] + alone[c])
            yield from self._beyond((a, b), self._told_with((a, b)), parts)

    def _affords(self, size: int) -> bool:
        work = math.comb(len(self._sets), size) * LEVELS**size * self._classes.size
        return len(self._classes) > 1 and 0 < work <= MOST_WORK[size]

    def _told_with(self, group: Group) -> NDArray[np.float64]:
        """The G statistic of the classes on this group, with each later feature in turn."""
        cells = self._classes[None]
        for feature in group:
            cells = (cells & self._sets[feature, :, None, None]).reshape(-1, *cells.shape[1:])
        later = self._sets[group[-1] + 1 if group else 0 :]
        return np.asarray(2 * (_log_likelihoods(cells, later, self._n_log_n) - self._of_nothing))

    def _beyond(
        self, group: Group, told: NDArray[np.float64], parts: NDArray[np.float64]
    ) -> Iterator[tuple[float, Group]]:
        gains, classes = told - parts, len(self._classes)
        chance = FALSE_FINDS / math.comb(len(self._sets), len(group) + 1)
        # No test has a lower bar than this, which spares working out most of them.
        for index in np.flatnonzero(gains > np.maximum(parts, -2 * math.log(chance))).tolist():
            whole = (*group, group[-1] + 1 + index)
            cells = int(self._levels[list(whole)].prod())
            enough = self._rows >= ROWS_IN_A_CELL * cells * classes
            if enough and gains[index] > MARGIN * chdtri((cells - 1) * (classes - 1), chance):
                yield float(gains[index]), whole


@allocating
def _log_likelihoods(cells: Words, features: Words, n_log_n: NDArray[np.float64]) -> Any:
    """For each feature, that of the classes once its levels have split the cells further.

    The sets of rows are cells[cell, class] and features[feature, level].
    """
    sums = np.zeros(len(features))
    for feature in range(len(features)):
        for cell in range(len(cells)):
            for level in range(LEVELS):
                total = 0
                for label in range(cells.shape[1]):
                    count = 0
                    for word in range(cells.shape[2]):
                        count += count_ones(
                            cells[cell, label, word] & features[feature, level, word]
                        )
                    sums[feature] += n_log_n[count]
                    total += count
                sums[feature] -= n_log_n[total]
    return sums
