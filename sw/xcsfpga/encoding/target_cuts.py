"""Choosing the cuts for a numeric target: few, but near the splits that a forest makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor

from xcsfpga.bits import Integers
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.interactions import easily_missed, levels_of
from xcsfpga.encoding.sampling import even_sample
from xcsfpga.encoding.selection import cut_below, fixed_cuts, in_order
from xcsfpga.io.column import take
from xcsfpga.io.table import Table

TREES, LEAF_ROWS, FEATURES_TRIED = 20, 5, 0.5
# A feature's places that count, by their gain.
MOST_PLACES = 400
# How far a split is from the nearest cut of a feature that has none, as a share of the rows.
NO_CUT = 0.5
# Places that no tree chose share this much of all the gain, so that spare cuts spread evenly.
SPARE_GAIN, SPARE_PLACES = 1e-4, 64


def choose_target_cuts(table: Table, targets: Integers, max_bits: int) -> Encoder:
    """The same rows give the same cuts, in any units."""
    columns, rows = table.columns, even_sample(np.zeros(table.rows, np.int32))
    sample, encoder = [take(values, rows) for values in table.values], Encoder(columns, ())
    fixed = [
        cut for i, values in enumerate(table.values) for cut in fixed_cuts(i, columns[i], values)
    ]
    ranged = [index for index, column in enumerate(columns) if column.ordered and not column.pair]
    if not ranged and len(fixed) <= max_bits:
        return in_order(columns, fixed or [Cut(0, "missing")])

    # A missing value ranks lowest, as it fails `>`.
    ranges = [np.nan_to_num(sample[index], nan=-np.inf) for index in ranged]
    features = [*(encoder.passes(cut, sample[cut.column]) for cut in fixed), *ranges]
    levels, ranks = zip(*(np.unique(each, return_inverse=True) for each in features), strict=True)
    gains = _split_gains(ranks, targets[rows])
    # A forest on all features seldom meets an interaction, so each gets a forest of its own.
    for group in easily_missed(ranks, levels_of(targets[rows]), max_bits):
        own = _split_gains([ranks[feature] for feature in group], targets[rows])
        for feature, found in zip(group, own, strict=True):
            gains[feature] += found
    places = list(map(_Places, ranks, gains))
    cuts = set[Cut]()
    while len(cuts) < max_bits:
        feature = int(np.argmax([each.best_worth for each in places]))
        if places[feature].best_worth <= 0:
            break
        lowest = levels[feature][places[feature].take_best() + 1]
        if feature < len(fixed):
            cuts.add(fixed[feature])
        else:
            index = ranged[feature - len(fixed)]
            cuts.add(cut_below(lowest, levels[feature], index, columns[index].kind))
    return in_order(columns, cuts or [Cut(0, "missing")])


def _split_gains(ranks: Sequence[NDArray[Any]], targets: Integers) -> list[NDArray[np.float64]]:
    """For each feature, the share of the squared error that splits just above each rank remove."""
    forest = RandomForestRegressor(
        TREES, min_samples_leaf=LEAF_ROWS, max_features=FEATURES_TRIED, random_state=0
    ).fit(np.array(ranks, np.float32).T, targets)
    starts = np.cumsum([0, *(each.max() for each in ranks)])
    gains = np.zeros(starts[-1])
    for tree in (each.tree_ for each in forest.estimators_):
        errors, inner = tree.impurity * tree.weighted_n_node_samples, tree.feature >= 0
        removed = errors - errors[tree.children_left] - errors[tree.children_right]
        place = starts[tree.feature[inner]] + tree.threshold[inner].astype(int)
        np.add.at(gains, place, np.maximum(removed[inner], 0))
    return np.split(gains / (gains.sum() or 1), starts[1:-1])


class _Places:
    """Where a feature can be cut. A cut is worth each split's gain times the way it saves."""

    def __init__(self, ranks: NDArray[np.intp], gains: NDArray[np.float64]) -> None:
        shares = np.cumsum(np.bincount(ranks))[:-1] / len(ranks)
        if len(shares):
            even = np.searchsorted(shares, (np.arange(SPARE_PLACES) + 0.5) / SPARE_PLACES)
            gains = gains + SPARE_GAIN / SPARE_PLACES * np.bincount(
                np.minimum(even, len(shares) - 1), minlength=len(shares)
            )
        self._ranks = np.argsort(-gains, kind="stable")[:MOST_PLACES]
        self._gains, self._shares = gains[self._ranks], shares[self._ranks]
        self._ways = np.full(len(self._ranks), NO_CUT)
        self._rate()

    def take_best(self) -> int:
        """The highest rank that fails the new cut."""
        best = self._best
        self._ways = np.minimum(self._ways, abs(self._shares - self._shares[best]))
        self._rate()
        return int(self._ranks[best])

    def _rate(self) -> None:
        saved = np.maximum(self._ways - abs(self._shares - self._shares[:, None]), 0)
        worths = np.append((saved * self._gains).sum(axis=1), 0)
        self._best, self.best_worth = int(worths.argmax()), float(worths.max())
