"""Training samples, drawn as the chip's own feeds draw them."""

import numpy as np

from xcsfpga.bits import Integers, Words
from xcsfpga.reference.arithmetic import mask_up_to
from xcsfpga.reference.compiled import compiled


@compiled
def _draw(rng: Words) -> np.uint64:
    """Take the next number from the sample RNG: Marsaglia's xorshift64."""
    draw: np.uint64 = rng[0]
    state = draw ^ draw << np.uint64(13)
    state ^= state >> np.uint64(7)
    rng[0] = state ^ state << np.uint64(17)
    return draw


@compiled
def _scramble(word: np.uint64) -> np.uint64:
    """SplitMix64. Plain xorshift would make each word a linear function of the one before."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@compiled
def draw_situations(rng: Words, inputs: int, situations: Words) -> None:
    last_mask = ~np.uint64(0) >> np.uint64(-inputs & 63)
    for row in range(len(situations)):
        bits = _draw(rng)
        for word in range(situations.shape[1]):
            situations[row, word] = bits
            bits = _scramble(bits)
        situations[row, -1] &= last_mask


@compiled
def draw_rows(rng: Words, last_row: int, rows: Integers) -> None:
    mask = np.uint64(mask_up_to(last_row))
    for index in range(len(rows)):
        rows[index] = _draw(rng) & mask
        while rows[index] > last_row:
            rows[index] = _draw(rng) & mask
