"""The range of a stream's target, which must follow the target but not its wild values."""

import math

import numpy as np

from xcsfpga.rules.payoff_scale import Floats, PayoffScale

# A target is wild if it lies this many times the width of the middle ones beyond them.
MIDDLE, WILD = (0.05, 0.95), 10
# Once the targets fill less than this share of the range, they are too coarsely resolved.
LEAST_SHARE = 1 / 64
MOST_DOUBLINGS = 4


def stream_scale(targets: Floats) -> PayoffScale:
    """Around the mean of the tame targets, with as much room again as they need."""
    tame = _tame(targets)
    centre = float(tame.mean())
    reach = 2 * float(np.abs(tame - centre).max())
    return PayoffScale(centre - reach, centre + reach)


def doublings(scale: PayoffScale, targets: Floats) -> float:
    """How often the range must double to hold the tame targets."""
    reach = float(np.abs(_tame(targets) - (scale.low + scale.high) / 2).max())
    if 2 * reach <= scale.span:
        return 0
    return math.ceil(math.log2(2 * reach / scale.span)) if scale.span else math.inf


def is_too_wide(scale: PayoffScale, targets: Floats) -> bool:
    return bool(0 < np.ptp(targets) < LEAST_SHARE * scale.span)


def _tame(targets: Floats) -> Floats:
    low, high = np.quantile(targets, MIDDLE, method="nearest")
    reach = WILD * (high - low) if high > low else math.inf
    return np.asarray(targets[(low - reach <= targets) & (targets <= high + reach)])
