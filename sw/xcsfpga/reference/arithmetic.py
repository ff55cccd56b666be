"""Fixed-point arithmetic and random numbers."""

import numpy as np

from xcsfpga import formats
from xcsfpga.formats import LOG_FRACTION, LOG_ONE, NOISE_MASK, POINTS_MAX, RATE_BITS
from xcsfpga.reference.compiled import compiled, leading_zeros

_LOG = np.array(formats.LOG_TABLE)
_EXP = np.array(formats.EXP_TABLE)
_NOISE = np.array(formats.NOISE_TABLE)


@compiled
def approach(value: int, target: int, rate: int) -> int:
    """The Widrow-Hoff rule, rounded towards the target so that a small gap still closes."""
    gap = target - value
    return value + (gap * rate >> RATE_BITS) + (gap > 0)


@compiled
def signed_points(fitness: int) -> int:
    """The points that a rule's `fitness` holds."""
    return (fitness ^ POINTS_MAX + 1) - (POINTS_MAX + 1)


@compiled
def log2(value: int) -> int:
    """32 log2(value), from the five bits after the leading one. 0 counts as 1."""
    exponent = 63 - leading_zeros(np.uint64(value | 1))
    fraction: int = _LOG[(value << LOG_FRACTION >> exponent) & (LOG_ONE - 1)]
    return exponent * LOG_ONE + fraction


@compiled
def exp2(log: int) -> int:
    """2 ** (log / 32), rounded down. A negative log gives 0."""
    if log < 0:
        return 0
    mantissa: int = _EXP[log & (LOG_ONE - 1)]
    return mantissa << (log >> LOG_FRACTION) >> LOG_FRACTION


@compiled
def noise(draw: int) -> int:
    """Gumbel noise from the low bits of a draw."""
    quantile: int = _NOISE[draw & NOISE_MASK]
    return quantile


@compiled
def advance(rng: int) -> int:
    """The RNG state that follows a draw: Marsaglia's xorshift32."""
    rng ^= (rng << 13) & 0xFFFFFFFF
    rng ^= rng >> 17
    return rng ^ (rng << 5) & 0xFFFFFFFF


@compiled
def mask_up_to(last: int) -> int:
    """The smallest run of ones that is at least `last`."""
    return 0 if last == 0 else (1 << 64 - leading_zeros(np.uint64(last))) - 1
