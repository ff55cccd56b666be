"""Choosing the cuts, from the training rows alone."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from xcsfpga.bits import Integers
from xcsfpga.tables.column import Categories, Column, Kind, Values, as_written, gaps, take
from xcsfpga.tables.encoder import Cut, Encoder
from xcsfpga.tables.sampling import even_sample
from xcsfpga.tables.table import Table

DEFAULT_BITS = 32
WHOLE_BINARY_TABLE = 40
TREES = 40
SHORTLIST_FACTOR = 6
KEPT_EACH_ROUND = 0.6
SECONDS_IN = (86_400, 3600, 60, 1)  # a day, an hour, a minute, a second


def choose_cuts(table: Table, labels: Integers, max_bits: int | None = None) -> Encoder:
    """The cuts from which small random forests gain most. The same rows give the same cuts."""
    columns = table.columns
    fixed = [
        cut
        for index, values in enumerate(table.values)
        for cut in fixed_cuts(index, columns[index], values)
    ]
    ranged = [index for index, column in enumerate(columns) if column.ordered and not column.pair]
    if max_bits is None:
        binary = all(len(column.pair) in (1, 2) and not column.has_gaps for column in columns)
        max_bits = (
            WHOLE_BINARY_TABLE if binary and len(fixed) <= WHOLE_BINARY_TABLE else DEFAULT_BITS
        )

    rows = even_sample(labels)
    sample, labels = [take(values, rows) for values in table.values], labels[rows]
    encoder = Encoder(columns, ())
    cuts = fixed
    if ranged or len(cuts) > max_bits:
        gains = _first_gains(encoder, sample, labels, fixed, ranged)
        cuts = sorted(gains, key=lambda cut: -gains[cut])[: SHORTLIST_FACTOR * max_bits]
    # Near twins share their gain. Dropping the weakest in rounds lets one of them collect it.
    while len(cuts) > max_bits:
        importance = _forest(_bits(encoder, sample, cuts), labels).feature_importances_
        kept = max(max_bits, int(len(cuts) * KEPT_EACH_ROUND))
        cuts = [cuts[index] for index in np.argsort(-importance, kind="stable")[:kept]]
    cuts = sorted(cuts, key=lambda cut: (cut.column, cut.test, cut.value))
    return Encoder.testing(columns, cuts or [Cut(0, "missing")])


def fixed_cuts(index: int, column: Column, values: Values) -> list[Cut]:
    """The cuts that need no threshold to be searched for."""
    cuts = [Cut(index, "missing")] if column.has_gaps and not gaps(values).all() else []
    if isinstance(values, Categories):
        cuts += [Cut(index, "=", name) for name in column.spellings[bool(column.pair) :]]
    elif len(column.pair) == 2:
        cuts.append(
            Cut(index, ">", between(float(column.pair[0]), float(column.pair[1]), column.kind))
        )
    return cuts


def _bits(encoder: Encoder, table: Sequence[Values], cuts: Sequence[Cut]) -> NDArray[np.bool_]:
    return np.array([encoder.passes(cut, table[cut.column]) for cut in cuts]).T


def _forest(features: NDArray[Any], labels: Integers) -> Any:
    forest = RandomForestClassifier(TREES, max_features=0.3, max_leaf_nodes=256, random_state=0)
    return forest.fit(features, labels, sample_weight=np.bincount(labels)[labels] ** -0.5)


def _first_gains(
    encoder: Encoder, table: Sequence[Values], labels: Integers, fixed: list[Cut], ranged: list[int]
) -> dict[Cut, float]:
    """Each cut's gain in a forest that may split a range anywhere."""
    # Ranks make the result independent of units. A missing value ranks lowest, as it fails `>`.
    levels, ranks = [], []
    for index in ranged:
        level, order = np.unique(np.nan_to_num(table[index], nan=-np.inf), return_inverse=True)
        levels.append(level)
        ranks.append(order.astype(np.float32))
    features = [*ranks, *(encoder.passes(cut, table[cut.column]) for cut in fixed)]

    splits = Counter[tuple[int, int]]()
    for member in _forest(np.array(features, np.float32).T, labels).estimators_:
        tree = member.tree_
        mass = tree.impurity * tree.weighted_n_node_samples
        gain = mass - mass[tree.children_left] - mass[tree.children_right]
        for node in np.flatnonzero(tree.children_left >= 0):
            splits[tree.feature[node], int(tree.threshold[node])] += gain[node]

    gains = dict.fromkeys(fixed, 0.0)
    for (feature, rank), total in splits.items():
        if feature >= len(ranged):
            gains[fixed[feature - len(ranged)]] += total
        elif np.isfinite(low := as_written(levels[feature][rank])):
            high, kind = (
                as_written(levels[feature][rank + 1]),
                encoder.columns[ranged[feature]].kind,
            )
            gains[Cut(ranged[feature], ">", between(low, high, kind))] = total
        else:
            gains[Cut(ranged[feature], "missing")] += total
    return gains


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
