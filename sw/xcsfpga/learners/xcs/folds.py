"""Which rows a trial learns from, and which it is judged on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.io.column import Categories, Values

Rows = NDArray[np.intp]

FOLDS, PARTS_OF_A_LARGE_TABLE = 3, 4
# One part is enough to judge by if the table has so many rows, and so many beside its main class.
MANY_ROWS, MANY_OF_OTHER_CLASSES = 2400, 800
# A column of numbers with more values than this is a measurement, which seldom repeats by chance.
FEW_VALUES = 32
# Rows repeat by chance in a table that holds this share of the rows that there could be.
CROWDED = 0.5


class Fold(NamedTuple):
    training: Rows
    held_out: Rows


def folds_of(groups: Rows, classes: Integers) -> list[Fold]:
    """Stratified folds, or only one for a large table. There are none if the rows are too few."""
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    labels = classes[firsts]
    sizes = np.bincount(labels)
    others = len(labels) - sizes.max() if classes.any() else len(labels)
    large = len(labels) >= MANY_ROWS and others >= MANY_OF_OTHER_CLASSES
    order = np.lexsort(np.stack([np.random.RandomState(0).permutation(len(labels)), labels]))
    parts = np.argsort(order) % (PARTS_OF_A_LARGE_TABLE if large else FOLDS)
    # A class's only row would be held out with nothing to learn it from.
    parts[sizes[labels] == 1] = -1
    held_out = (parts[group_of] == part for part in range(1 if large else FOLDS))
    return [Fold(np.flatnonzero(~each), np.flatnonzero(each)) for each in held_out if each.any()]


def groups_of(values: Sequence[Values]) -> Rows:
    """A number for each row, shared by those that must be held out together.

    A repeat that is only a weight must stay with its row, or rules would be judged on what they
    have learned by heart. But where rows repeat by chance, new rows will repeat them too.
    """
    columns = [
        np.unique(each.codes if isinstance(each, Categories) else each, return_inverse=True)[1]
        for each in values
    ]
    measured = any(
        codes.max() >= FEW_VALUES and not isinstance(each, Categories)
        for codes, each in zip(columns, values, strict=True)
    )
    kinds, telling = np.zeros(len(columns[0]), np.intp), []
    for codes in sorted(columns, key=lambda each: -each.max()):
        finer = np.unique(kinds * (codes.max() + 1) + codes, return_inverse=True)[1]
        if finer.max() > kinds.max():
            kinds = finer
            telling.append(codes)
        if kinds.max() == len(kinds) - 1:
            return np.arange(len(kinds))
    firsts = np.unique(kinds, return_index=True)[1]
    # For each column that tells rows apart, the chance that two kinds of row agree in it.
    agreeing = [np.sum((np.bincount(codes[firsts]) / len(firsts)) ** 2) for codes in telling]
    by_chance = not measured and len(firsts) * np.prod(agreeing) >= CROWDED
    return np.arange(len(kinds)) if by_chance else kinds
