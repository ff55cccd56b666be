"""The conditions of supervised learning's new rules, made a test at a time.

A rule has few tests however many inputs there are, so the work follows the tests.
"""

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.formats import (
    ADDITION_TRIALS,
    CHANCE_BITS,
    CHANCE_MASK,
    GUIDE_MAX,
    INPUT_DRAW_BITS,
    LOT_BITS,
    POINTS_ADDITION_TRIALS,
)
from xcsfpga.reference.arithmetic import advance
from xcsfpga.reference.compiled import compiled, trailing_zeros
from xcsfpga.reference.memory import Memory


@compiled
def _draw(memory: Memory) -> int:
    registers = memory.registers[0]
    draw: int = registers.mask_rng
    registers.mask_rng = advance(draw)
    return draw


@compiled
def _offer_test(memory: Memory, offered: int, tested: int, draw: int) -> int:
    """Reservoir sampling: each test offered so far is equally likely to be among those kept."""
    last, lot = memory.registers[0].last_test, draw >> CHANCE_BITS & (1 << LOT_BITS) - 1
    place = offered if offered <= last else lot * (offered + 1) >> LOT_BITS
    if place <= last:
        memory.tests[place] = tested
    return offered + 1


@compiled
def _inherit_tests(memory: Memory, own: int, other: int) -> int:
    """APPLY CROSSOVER, and the mutation that drops tests. The guide counts the parent's tests."""
    registers, guide = memory.registers[0], memory.guide
    crossing = _draw(memory) & CHANCE_MASK < registers.chi
    counts = registers.points or memory.rules[own].experience > registers.theta_del
    offered, full = 0, False
    for word in range(memory.care.shape[1]):
        own_care, other_care = memory.care[own, word], memory.care[other, word]
        either = own_care | other_care
        while either:
            bit = trailing_zeros(either)
            lowest, tested, draw = np.uint64(1) << np.uint64(bit), 64 * word + bit, _draw(memory)
            either ^= lowest
            if counts and own_care & lowest:
                guide[tested] = min(guide[tested] + 1, GUIDE_MAX)
                full |= guide[tested] == GUIDE_MAX
            giver = other_care if crossing and draw >> 31 else own_care
            if giver & lowest and draw & CHANCE_MASK >= registers.mu:
                offered = _offer_test(memory, offered, tested, draw)
    if full:
        for tested in range(len(guide)):
            guide[tested] >>= 1
    return offered


@compiled
def _draw_input(memory: Memory, candidates: int) -> int:
    """Of some random inputs, the first of those that parents have tested most."""
    chosen, inputs = -1, memory.registers[0].inputs
    for _ in range(candidates):
        candidate = (_draw(memory) & (1 << INPUT_DRAW_BITS) - 1) * inputs >> INPUT_DRAW_BITS
        if chosen < 0 or memory.guide[candidate] > memory.guide[chosen]:
            chosen = candidate
    return chosen


@compiled
def _add_tests(memory: Memory, offered: int, trials: int, chance: int) -> int:
    """Half of the new tests are guided. The others keep every input in play."""
    for _ in range(trials):
        draw = _draw(memory)
        if draw & CHANCE_MASK < chance:
            candidates = memory.registers[0].last_candidate + 1 if draw >> 31 else 1
            offered = _offer_test(memory, offered, _draw_input(memory, candidates), draw)
    return offered


@compiled
def _write_care(memory: Memory, offered: int, care: Words) -> None:
    for word in range(len(care)):
        care[word] = 0
    for place in range(min(offered, memory.registers[0].last_test + 1)):
        tested = memory.tests[place]
        care[tested >> 6] |= np.uint64(1) << np.uint64(tested & 63)


@compiled
def breed_care(memory: Memory, own: int, other: int, care: Words) -> None:
    """The tests of a child of the rules in these two slots."""
    registers, offered = memory.registers[0], _inherit_tests(memory, own, other)
    trials = POINTS_ADDITION_TRIALS if registers.points else ADDITION_TRIALS
    _write_care(memory, _add_tests(memory, offered, trials, registers.p_add), care)


@compiled
def cover_care(memory: Memory, care: Words) -> None:
    trials = memory.registers[0].last_test + 1
    _write_care(memory, _add_tests(memory, 0, trials, 1 << CHANCE_BITS), care)
