"""Judging numbers by their own spread, so that their unit does not matter."""

import numpy as np
from numpy.typing import NDArray

# Values this many of their ranges away from 0, as dates are, differ only in their last digits.
FAR_FROM_ZERO = 10


def origin(values: NDArray[np.floating]) -> float:
    """Where to measure from: the lowest value if all are far from 0, and else 0."""
    low, high = float(values.min()), float(values.max())
    # The margin keeps a round case, such as 100 to 110, on the same side in every unit.
    return low if max(low, -high) > FAR_FROM_ZERO * (1 + 1e-9) * (high - low) else 0.0
