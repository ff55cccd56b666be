"""How many rows of each class the rules match."""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.reference.compiled import allocating, count_ones


@allocating
def count_matches(
    care: Words,
    value: Words,
    radius: Integers,
    first_only: bool,
    situations: Words,
    labels: Integers,
    counts: NDArray[np.int64],
) -> None:
    """Add to counts[rule, class]. Its last line is for the rows that no rule matches.

    A rule matches a row that fails at most `radius` of its tests.
    """
    for row in range(len(labels)):
        matched = False
        for rule in range(len(care)):
            failed = 0
            for word in range(care.shape[1]):
                failed += count_ones((situations[row, word] & care[rule, word]) ^ value[rule, word])
            if failed <= radius[rule]:
                counts[rule, labels[row]] += 1
                matched = True
                if first_only:
                    break
        if not matched:
            counts[len(care), labels[row]] += 1
