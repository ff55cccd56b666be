"""Fitting covers that were found on a sample to all the rows, by learning vector quantisation.

A row near a border pulls the deepest cover of its own class, and pushes the deepest of the others.
"""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers

Floats = NDArray[np.float64]

BATCH_ROWS = 256
# The first step, as a share of the way from a centre to a row. It falls to 0.
RATE = 0.3
# How far from a border a row still counts, as a share of the mean lead of one class over the next.
BORDER = 0.15


def refine(
    centres: Floats,
    thresholds: Floats,
    classes: Integers,
    points: Floats,
    labels: Integers,
    binary: bool,
    passes: int,
    random: np.random.RandomState,
) -> tuple[Floats, Floats]:
    """New centres and thresholds for covers that are sorted by class."""
    square = float(centres[0] @ centres[0])
    known = np.flatnonzero(np.isin(labels, classes))
    if classes[0] == classes[-1]:
        return centres, thresholds
    centres, thresholds = centres.copy(), thresholds.copy()
    order = np.concatenate([random.permutation(known) for _ in range(passes)])
    first = order[: 8 * BATCH_ROWS]
    depths = points[first] @ centres.T - thresholds
    rejected = float(np.mean(depths.max(axis=1) <= 0))
    lead = _rivals(depths, classes, labels[first])[2]
    width = BORDER * float(np.abs(lead[lead != 0]).mean() if lead.any() else square)
    for start in range(0, len(order), BATCH_ROWS):
        rows = order[start : start + BATCH_ROWS]
        used = _on_bits(centres, thresholds) if binary else (centres, thresholds)
        depths = points[rows] @ used[0].T
        depths -= used[1]
        own, other, lead = _rivals(depths, classes, labels[rows])
        weights = RATE * (1 - start / len(order)) * (1 - np.tanh(lead / width) ** 2)
        covers, pulls = np.concatenate([own, other]), np.concatenate([weights, -weights])
        # A cover that many rows of a batch pull must not overshoot.
        pulls /= np.maximum(np.bincount(covers, np.abs(pulls)), 1)[covers]
        steps = pulls[:, None] * (np.vstack([points[rows]] * 2) - centres[covers])
        np.add.at(centres, covers, steps)
        np.subtract.at(thresholds, covers, pulls * width)
        if binary:
            centres[covers] = centres[covers].clip(-1, 1)
        else:
            centres[covers] *= np.sqrt(square / (centres[covers] ** 2).sum(axis=1, keepdims=True))
    # Widening all covers alike changes no winner, and leaves no more rows rejected than before.
    depths = points[first] @ centres.T - thresholds
    thresholds += min(float(np.quantile(depths.max(axis=1), rejected)), 0)
    return _on_bits(centres, thresholds) if binary else (centres, thresholds)


def _rivals(
    depths: Floats, classes: Integers, labels: Integers
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Each row's deepest cover of its own class, that of the others, and the first one's lead."""
    rows = np.arange(len(labels))
    present, starts = np.unique(classes, return_index=True)
    blocks = np.split(depths, starts[1:], axis=1)
    deepest = np.column_stack([block.argmax(axis=1) for block in blocks]) + starts
    by_class, place = depths[rows[:, None], deepest], np.searchsorted(present, labels)
    by_class[rows, place] = -np.inf
    own, other = deepest[rows, place], deepest[rows, by_class.argmax(axis=1)]
    return own, other, depths[rows, own] - depths[rows, other]


def _on_bits(centres: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """The nearest Hamming balls: centres of ±1, and thresholds midway between two distances."""
    inputs = centres.shape[1]
    radii = np.round((inputs - 1 - thresholds) / 2).clip(0, inputs)
    return np.where(centres > 0, 1.0, -1.0), inputs - 1 - 2 * radii
