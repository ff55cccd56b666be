"""The rows from which a slow search learns when a table is long."""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers

SAMPLE_ROWS = 10_000
# A class keeps this many rows however rare it is.
FEWEST_OF_A_CLASS = 50


def fair_sample(labels: Integers) -> NDArray[np.intp]:
    """About SAMPLE_ROWS rows, in which each class keeps its share."""
    quotas = np.bincount(labels) * SAMPLE_ROWS // len(labels)
    return _sample(labels, np.maximum(quotas, FEWEST_OF_A_CLASS))


def even_sample(labels: Integers) -> NDArray[np.intp]:
    """At most SAMPLE_ROWS rows, among them all of a rare class."""
    counts = np.bincount(labels)
    return _sample(labels, np.full_like(counts, SAMPLE_ROWS // np.count_nonzero(counts)))


def _sample(labels: Integers, quotas: NDArray[np.intp]) -> NDArray[np.intp]:
    if len(labels) <= SAMPLE_ROWS:
        return np.arange(len(labels))
    random = np.random.RandomState(0)
    chosen = [
        random.permutation(np.flatnonzero(labels == label))[:quota]
        for label, quota in enumerate(quotas)
    ]
    return np.sort(np.concatenate(chosen))
