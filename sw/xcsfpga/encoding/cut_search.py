"""A forward search for cuts: each is judged by what it adds to trees grown on those before it.

A near twin of a chosen cut adds nothing to such trees, in its own column or in another. The search
sees only the order of each feature's values, so units cannot matter.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from xcsfpga.bits import Integers
from xcsfpga.reference.compiled import allocating

# A round grows trees on about this many rows in all, and adds this share to the cuts.
ROWS_A_ROUND, FEWEST_TREES, MOST_TREES = 20_000, 2, 8
GROWTH = 0.2
LEAF_ROWS, CUTS_TRIED = 5, 0.3
# A cut is useful if it gains this many times as much as the best cut of a few random columns.
DECOYS, MARGIN = 4, 1.25
# Cuts that are more alike than this are not taken in the same round.
TWIN_CORRELATION = 0.7
# In nats, beyond what a split of a leaf gains by chance on average.
PRICE_OF_A_SPLIT = 1.0


class Candidates:
    """Every cut of some features. A cut passes a feature's first rows, in falling order."""

    def __init__(self, features: Iterable[NDArray[Any]]) -> None:
        orders, counts = [], []
        for values in features:
            order = np.argsort(values, kind="stable")[::-1].astype(np.int32)
            passing = np.flatnonzero(values[order[1:]] != values[order[:-1]]) + 1
            orders.append(order[: passing.max(initial=0)].copy())
            counts.append(passing)
        self.rows = np.concatenate(orders)
        self.first_row = np.cumsum([0, *map(len, orders)])  # by feature, in `rows`
        self.passing = np.concatenate(counts)  # by cut, how many rows it passes
        self.first_cut = np.cumsum([0, *map(len, counts)])  # by feature

    def __len__(self) -> int:
        return len(self.passing)

    def feature(self, cut: int) -> int:
        return int(np.searchsorted(self.first_cut, cut, "right")) - 1

    def of_feature(self, feature: int) -> slice:
        return slice(self.first_cut[feature], self.first_cut[feature + 1])

    def passing_most_nearly(self, feature: int, rows: int) -> int:
        own = self.of_feature(feature)
        return int(own.start + abs(self.passing[own] - rows).argmin())

    def passed_rows(self, cut: int) -> Integers:
        return self.rows[self.first_row[self.feature(cut)] :][: self.passing[cut]]

    def gains(self, partitions: list[Integers], labels: Integers) -> NDArray[np.float64]:
        """For each cut, the information that it gives in the leaves where it beats chance."""
        gains, classes = np.zeros(len(self)), int(labels.max()) + 1
        n_log_n = xlogy(*[np.arange(len(labels) + 1.0)] * 2)
        for leaves in partitions:
            cells = np.bincount(leaves * classes + labels, minlength=(leaves.max() + 1) * classes)
            counts = cells.reshape(-1, classes)
            chance = (np.count_nonzero(counts, axis=1) - 1) / 2 + PRICE_OF_A_SPLIT
            table = np.column_stack([counts, counts.sum(axis=1)])
            _add_gains(
                (self.rows, self.first_row, self.passing, self.first_cut),
                (leaves, labels, table, chance),
                (np.zeros_like(table), np.zeros(len(table)), n_log_n),
                gains,
            )
        return gains


@allocating
def _add_gains(cuts: Any, partition: Any, scratch: Any, gains: Any) -> None:
    """Moves each feature's rows across the cut one by one, and keeps each leaf's gain in step."""
    rows, first_row, passing, first_cut = cuts
    leaves, labels, counts, chance = partition
    passed, leaf_gains, n_log_n = scratch
    all_classes = counts.shape[1] - 1
    for feature in range(len(first_row) - 1):
        start, cut, total = first_row[feature], first_cut[feature], 0.0
        for index in range(start, first_row[feature + 1]):
            leaf, label = leaves[rows[index]], labels[rows[index]]
            before = after = leaf_gains[leaf]
            for column, sign in (np.int64(label), 1.0), (all_classes, -1.0):
                above = passed[leaf, column]
                below = counts[leaf, column] - above
                passed[leaf, column] = above + 1
                after += sign * (
                    n_log_n[above + 1] - n_log_n[above] + n_log_n[below - 1] - n_log_n[below]
                )
            leaf_gains[leaf] = after
            total += max(after, chance[leaf]) - max(before, chance[leaf])
            if index - start + 1 == passing[cut]:
                gains[cut] += total
                cut += 1
        for index in range(start, first_row[feature + 1]):
            leaf = leaves[rows[index]]
            passed[leaf, labels[rows[index]]] = passed[leaf, all_classes] = leaf_gains[leaf] = 0


def search(
    candidates: Candidates,
    labels: Integers,
    budget: int,
    fewest: int,
    spread: bool = True,
    first: Sequence[int] = (),
    most_trees: int = MOST_TREES,
) -> list[int]:
    """So many cuts. Whenever none is useful, spare ones fill the widest gaps between the others.

    Each feature gets `fewest` that lie well apart, if it has so many, however little it tells.
    Without `spread`, spare cuts favour the features that have told most. The cuts in `first`
    are taken whatever they tell alone.
    """
    if len(candidates) <= budget:
        return list(range(len(candidates)))
    labels, random = labels.astype(np.int32), np.random.RandomState(0)
    decoys = Candidates(random.permutation(len(labels)) for _ in range(DECOYS))
    chosen = _Chosen(candidates, len(labels), budget, fewest)
    for cut in first:
        chosen.add(cut)
    told = np.zeros(len(candidates))  # by cut, the gains of its feature's useful cuts
    while free := budget - len(chosen.cuts) - int(chosen.owed.sum()):
        earlier = len(chosen.cuts)
        goal = earlier + min(free, max(1, int(earlier * GROWTH)))
        partitions = list(_partitions(chosen.bits[:, :earlier], labels, random, most_trees))
        gains = candidates.gains(partitions, labels)
        # What a chosen cut still gains shows where the trees fell short, and its twins gain it too.
        for feature in set(map(candidates.feature, chosen.cuts)):
            own = candidates.of_feature(feature)
            gains[own] -= gains[own][chosen.room[own] == 0].max()
        for cut in _best_of_each(
            candidates, gains, MARGIN * decoys.gains(partitions, labels).max()
        ):
            if len(chosen.cuts) < goal and not chosen.has_twin(cut, since=earlier):
                chosen.add(cut)
                told[candidates.of_feature(candidates.feature(cut))] += gains[cut]
        if len(chosen.cuts) == earlier:
            while len(chosen.cuts) < goal:
                worth = chosen.room * np.sqrt(told)
                chosen.add(int((chosen.room if spread or not worth.any() else worth).argmax()))
    for feature in np.repeat(np.arange(len(chosen.owed)), chosen.owed).tolist():
        own = candidates.of_feature(feature)
        chosen.add(int(own.start + chosen.room[own].argmax()))
    return chosen.cuts


class _Chosen:
    def __init__(self, candidates: Candidates, rows: int, budget: int, fewest: int) -> None:
        self._candidates, self._fewest = candidates, fewest
        self.cuts: list[int] = []
        self.owed = np.minimum(fewest, np.diff(candidates.first_cut))  # by feature
        self.bits = np.zeros((rows, budget), np.float32, order="F")
        # The rows between each cut and the nearest chosen one. An end of the range counts as twice
        # as far, which draws spare cuts towards the edges.
        self.room = 2 * np.minimum(candidates.passing, rows - candidates.passing)

    def add(self, cut: int) -> None:
        self.bits[self._candidates.passed_rows(cut), len(self.cuts)] = 1
        self.cuts.append(cut)
        passing, feature = self._candidates.passing, self._candidates.feature(cut)
        apart = 2 * self.room[cut] * self._fewest >= len(self.bits)
        near = self._candidates.of_feature(feature)
        self.room[near] = np.minimum(self.room[near], abs(passing[near] - passing[cut]))
        self.owed[feature] = np.clip(
            self.owed[feature] - apart, 0, np.count_nonzero(self.room[near])
        )

    def has_twin(self, cut: int, since: int) -> bool:
        others, passed = self.bits[:, since : len(self.cuts)], self._candidates.passed_rows(cut)
        share, shares = len(passed) / len(others), others.mean(axis=0, dtype=float)
        covariance = others[passed].sum(axis=0, dtype=float) / len(others) - share * shares
        variances = share * (1 - share) * shares * (1 - shares)
        return bool((covariance**2 > TWIN_CORRELATION**2 * variances).any())


def _partitions(
    bits: NDArray[np.float32], labels: Integers, random: np.random.RandomState, most: int
) -> Iterator[Integers]:
    """Each row's leaf in a few trees. The rows that a tree did not see show what it lacks."""
    rows = len(labels)
    if not bits.size:
        yield np.zeros(rows, np.int32)
        return
    for _ in range(np.clip(ROWS_A_ROUND // rows, FEWEST_TREES, most)):
        drawn = np.bincount(random.randint(rows, size=rows), minlength=rows).astype(float)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=LEAF_ROWS,
            max_features=CUTS_TRIED,
            random_state=random,
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree.fit(bits, labels, drawn, check_input=False)
        yield tree.apply(bits, check_input=False).astype(np.int32)


def _best_of_each(
    candidates: Candidates, gains: NDArray[np.float64], least: float
) -> Iterator[int]:
    """Each feature's best cut if it gains more than `least`, the best first."""
    # Rounding makes equal gains equal, whatever the order in which they were summed.
    gains, starts = gains.round(6), np.unique(candidates.first_cut)
    peaks = np.maximum.reduceat(gains, starts[:-1])
    for index in np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks > round(least, 6))]:
        tied = np.flatnonzero(gains[starts[index] : starts[index + 1]] == peaks[index])
        yield int(starts[index] + tied[len(tied) // 2])
