"""The generator's inputs beyond the first 64."""

from typing import Any

from xcsfpga.formats import SCRAMBLE_FINAL_SHIFT, SCRAMBLE_OFFSET, SCRAMBLE_ROUNDS
from xcsfpga_hw.lib.pipeline import Stage

WORD_BITS = 64
# A multiplier takes two of these.
LIMB_BITS = 16
LIMBS = WORD_BITS // LIMB_BITS


def scramble(stage: Stage) -> Stage:
    """SplitMix64 of a stage's `word`, 11 cycles later."""
    stage = stage.then(word=(stage.word + SCRAMBLE_OFFSET)[:WORD_BITS])
    for shift, factor in SCRAMBLE_ROUNDS:
        stage = _multiply(stage.then(word=stage.word ^ stage.word >> shift), factor)
    return stage.then(False, word=stage.word ^ stage.word >> SCRAMBLE_FINAL_SHIFT)


def _multiply(stage: Stage, factor: int) -> Stage:
    """The low 64 bits of `word` times a constant, from products of limbs."""
    pairs = [(mine, other) for mine in range(LIMBS) for other in range(LIMBS - mine)]
    stage = stage.then(
        **{
            f"product_{mine}_{other}": stage.word.word_select(mine, LIMB_BITS)
            * (factor >> LIMB_BITS * other & (1 << LIMB_BITS) - 1)
            for mine, other in pairs
        }
    )
    terms: list[Any] = [
        getattr(stage, f"product_{mine}_{other}").shift_left(LIMB_BITS * (mine + other))
        for mine, other in pairs
    ]
    for size in 3, 2, 2:
        sums = {
            f"sum_{first}": sum(terms[first + 1 : first + size], terms[first])[:WORD_BITS]
            for first in range(0, len(terms), size)
        }
        stage = stage.then(**sums)
        terms = [getattr(stage, name) for name in sums]
    return stage.then(False, word=terms[0])
