"""The random choices of covering, crossover and mutation."""

import numpy as np

from xcsfpga.formats import CHANCE_BITS, CHANCE_MASK
from xcsfpga.reference.arithmetic import advance
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.memory import SWAP, Memory


@compiled
def draw_masks(memory: Memory, chance: int, crossing: bool) -> None:
    """Fill `masks`: two whose bits are 1 with the given chance, and one for uniform crossover."""
    registers = memory.registers[0]
    rng = registers.mask_rng
    for word in range(memory.masks.shape[1] - 1, -1, -1):
        first = second = swap = 0
        for _ in range(min(64, registers.inputs - 64 * word)):
            first = first << 1 | (rng & CHANCE_MASK < chance)
            second = second << 1 | (rng >> CHANCE_BITS & CHANCE_MASK < chance)
            swap = swap << 1 | rng >> 31
            rng = advance(rng)
        memory.masks[0, word] = np.uint64(first)
        memory.masks[1, word] = np.uint64(second)
        memory.masks[SWAP, word] = np.uint64(swap * crossing)
    registers.mask_rng = rng


@compiled
def draw_variation(memory: Memory) -> None:
    """Draw whether two children are crossed, and then their masks."""
    registers = memory.registers[0]
    crossing = registers.mask_rng & CHANCE_MASK < registers.chi
    registers.mask_rng = advance(registers.mask_rng)
    draw_masks(memory, registers.mu, crossing)
