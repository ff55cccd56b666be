"""Class weights, as rows repeated in the table from which samples are drawn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.errors import InputError
from xcsfpga.learners import checks

# Under "auto", no class is drawn more rarely than the commonest by more than this factor.
AUTO_IMBALANCE = 3
# Weighting may make the table this many times as long, or this long. Past that it drops rows.
MOST_GROWTH, ROOMY_ROWS = 4, 16_384


def class_weights(
    class_weight: Any, labels: Integers, classes: NDArray[Any]
) -> NDArray[np.float64]:
    counts = np.maximum(np.bincount(labels, minlength=len(classes)), 1)
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
            raise InputError(
                f"class_weight names {unknown[0]!r}, but the classes are {classes.tolist()}."
            )
        weights = [class_weight.get(label, 1) for label in classes.tolist()]
        return np.array([checks.check_real("A class_weight", weight, 0) for weight in weights])
    checks.check_choice("class_weight, if not a dict,", class_weight, ("auto", "balanced", None))
    balanced: NDArray[np.float64] = counts.max() / counts
    if class_weight == "auto":
        return np.maximum(balanced / AUTO_IMBALANCE, 1)
    return balanced if class_weight else np.ones(len(classes))


def weighted_rows(weights: NDArray[np.float64], labels: Integers) -> NDArray[np.intp]:
    """Row numbers in order, each about as often as its class's weight says."""
    each = weights[labels]
    if not each.any():
        raise InputError("class_weight gives every row a weight of 0.")
    scale = min(1 / each[each > 0].min(), max(MOST_GROWTH * len(labels), ROOMY_ROWS) / each.sum())
    repeats = np.zeros(len(labels), int)
    for label, weight in enumerate(weights):
        rows = np.flatnonzero(labels == label)
        repeats[rows] = np.diff(np.round(np.arange(len(rows) + 1) * weight * scale))
    return np.repeat(np.arange(len(labels)), repeats)
