"""The random choices of covering, crossover and mutation."""

import numpy as np

from xcsfpga.formats import CHANCE_BITS, CHANCE_MASK
from xcsfpga.reference.arithmetic import advance, mask_up_to
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.learner import SWAP, Learner


@compiled
def draw_masks(learner: Learner, chance: int, crossing: bool) -> None:
    """Fill `masks`: two whose bits are 1 with the given chance, and one for uniform crossover."""
    registers = learner.registers[0]
    stream = registers.mask_stream
    for word in range(learner.masks.shape[1] - 1, -1, -1):
        first = second = swap = 0
        for _ in range(min(64, registers.inputs - 64 * word)):
            first = first << 1 | (stream & CHANCE_MASK < chance)
            second = second << 1 | (stream >> CHANCE_BITS & CHANCE_MASK < chance)
            swap = swap << 1 | stream >> 31
            stream = advance(stream)
        learner.masks[0, word] = np.uint64(first)
        learner.masks[1, word] = np.uint64(second)
        learner.masks[SWAP, word] = np.uint64(swap * crossing)
    registers.mask_stream = stream


@compiled
def draw_variation(learner: Learner, action: int) -> int:
    """Draw all that is random about two children. Give their action, which may have mutated."""
    registers = learner.registers[0]
    stream = registers.mask_stream
    crossing = stream & CHANCE_MASK < registers.chi
    mutating = stream >> CHANCE_BITS & CHANCE_MASK < registers.mu
    stream = advance(stream)
    while mutating:
        other = stream & mask_up_to(registers.last_action)
        stream = advance(stream)
        if other != action and other <= registers.last_action:
            action, mutating = other, False
    registers.mask_stream = stream
    draw_masks(learner, registers.mu, crossing)
    return action
