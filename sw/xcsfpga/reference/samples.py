"""Training samples, drawn as the chip's own feeds draw them."""

import numpy as np

from xcsfpga import formats
from xcsfpga.bits import Integers, Words
from xcsfpga.reference.arithmetic import mask_up_to
from xcsfpga.reference.compiled import compiled

_OFFSET = np.uint64(formats.SCRAMBLE_OFFSET)
_ROUNDS = tuple((np.uint64(shift), np.uint64(factor)) for shift, factor in formats.SCRAMBLE_ROUNDS)


@compiled
def draw_number(rng: Words) -> np.uint64:
    """Take the next number from the sample RNG: Marsaglia's xorshift64."""
    draw: np.uint64 = rng[0]
    state = draw ^ draw << np.uint64(13)
    state ^= state >> np.uint64(7)
    rng[0] = state ^ state << np.uint64(17)
    return draw


@compiled
def _scramble(word: np.uint64) -> np.uint64:
    """SplitMix64. Plain xorshift would make each word a linear function of the one before."""
    word += _OFFSET
    for shift, factor in _ROUNDS:
        word = (word ^ word >> shift) * factor
    return word ^ word >> np.uint64(formats.SCRAMBLE_FINAL_SHIFT)


@compiled
def draw_situations(rng: Words, inputs: int, situations: Words) -> None:
    last_mask = ~np.uint64(0) >> np.uint64(-inputs & 63)
    for row in range(len(situations)):
        bits = draw_number(rng)
        for word in range(situations.shape[1]):
            situations[row, word] = bits
            bits = _scramble(bits)
        situations[row, -1] &= last_mask


@compiled
def draw_rows(rng: Words, last_row: int, rows: Integers) -> None:
    mask = np.uint64(mask_up_to(last_row))
    for index in range(len(rows)):
        rows[index] = draw_number(rng) & mask
        while rows[index] > last_row:
            rows[index] = draw_number(rng) & mask
