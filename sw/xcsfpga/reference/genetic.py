"""RUN GA.

Parents and children all match the situation, so a condition is known from its `care` mask alone.
"""

from typing import Any

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.formats import (
    CHILD_FITNESS_SHIFT,
    FITNESS_BITS,
    NOISE_BITS,
    SPIN_BITS,
    SPIN_DIGITS,
    SPIN_TURN,
    TIME_STAMP_MASK,
)
from xcsfpga.reference.arithmetic import advance, exp2, log2, noise
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.masks import draw_variation
from xcsfpga.reference.matching import generate_action_set
from xcsfpga.reference.memory import SWAP, Memory
from xcsfpga.reference.population import Inheritance, queue_child, store_rule
from xcsfpga.reference.update import log_inaccuracy

NO_SLOT = -1


@compiled
def ga_is_due(memory: Memory, count: int) -> bool:
    """Whether the mean time since the set's last GA is above θ_GA."""
    registers = memory.registers[0]
    overdue = 0
    for member in range(count):
        rule = memory.rules[memory.action_set[member]]
        age = (registers.time - rule.time_stamp) & TIME_STAMP_MASK
        overdue += (age - registers.theta_ga) * rule.numerosity
    return overdue > 0 and not registers.ga_off


@compiled
def stamp_set(memory: Memory, count: int) -> None:
    now = memory.registers[0].time & TIME_STAMP_MASK
    for member in range(count):
        memory.rules[memory.action_set[member]].time_stamp = now


@compiled
def take_selection_draw(memory: Memory) -> int:
    """Every step takes one, even if no GA runs, so that a chip can use it before it knows."""
    registers = memory.registers[0]
    draw: int = registers.selection_rng
    registers.selection_rng = advance(draw)
    return draw


@compiled
def enters_tournament(registers: Any, rule: Any, slot: int, draw: int) -> bool:
    enters: bool = noise(draw ^ slot) >= registers.tournament_bar - log2(rule.numerosity)
    return enters


@compiled
def spin(slot: int, draw: int, side: int) -> int:
    """A roulette needs the rules' noises to be nearly independent, which a product gives."""
    turned, half = (draw << 2 * SPIN_BITS | draw) >> side * SPIN_TURN, (1 << SPIN_BITS) - 1
    product = (slot ^ turned & half) * (turned >> SPIN_BITS & half | 1)
    first, second, third = SPIN_DIGITS
    return noise(product >> first ^ product >> second ^ product >> third)


@compiled
def selection_rank(memory: Memory, slot: int, draw: int, side: int) -> int:
    """The rule with the highest rank becomes a parent."""
    registers, rule = memory.registers[0], memory.rules[slot]
    if registers.roulette:
        return log2(rule.fitness) + log2(rule.numerosity) + spin(slot, draw, side)
    # The top bit is set if the rule entered the tournament, so entrants outrank the rest.
    enters = enters_tournament(registers, rule, slot, draw >> side * NOISE_BITS)
    rank: int = enters << FITNESS_BITS | rule.fitness
    return rank


@compiled
def select_offspring(memory: Memory, count: int, draw: int) -> tuple[int, int]:
    """Choose twice among the set's micro-classifiers. Give the winners' slots."""
    first = second = first_rank = second_rank = -1
    for member in range(count):
        slot = memory.action_set[member]
        rank = selection_rank(memory, slot, draw, 0)
        if rank > first_rank:
            first, first_rank = slot, rank
        rank = selection_rank(memory, slot, draw, 1)
        if rank > second_rank:
            second, second_rank = slot, rank
    return first, second


@compiled
def apply_crossover_and_mutation(memory: Memory, first: int, second: int) -> None:
    """Turn the two mutation masks into the children's `care` masks."""
    masks = memory.masks
    for word in range(masks.shape[1]):
        swapped = (memory.care[first, word] ^ memory.care[second, word]) & masks[SWAP, word]
        masks[0, word] ^= memory.care[first, word] ^ swapped
        masks[1, word] ^= memory.care[second, word] ^ swapped


@compiled
def mean_log_error(first: Any, second: Any) -> int:
    return log2(first.error) + log2(second.error) >> 1


@compiled
def apply_specify(memory: Memory, first: Any, second: Any) -> None:
    """After Lanzi (1997). A crossed child of inaccurate parents tests half of what it ignored."""
    registers, masks = memory.registers[0], memory.masks
    if registers.specify and mean_log_error(first, second) >= registers.log_epsilon_0:
        for word in range(masks.shape[1]):
            masks[0, word] |= masks[SWAP, word]


@compiled
def child_fitness(first: Any, second: Any) -> int:
    fitness: int = first.fitness + second.fitness >> 1 + CHILD_FITNESS_SHIFT
    return fitness


@compiled
def inherit(first: Any, second: Any, payoff: int, set_size: int) -> Inheritance:
    return payoff, exp2(mean_log_error(first, second)), child_fitness(first, second), set_size


@compiled
def could_subsume(registers: Any, rule: Any) -> bool:
    log_error = log_inaccuracy(rule.prediction) if registers.supervised else log2(rule.error)
    accurate = log_error < registers.log_epsilon_0
    able: bool = accurate & (rule.experience > registers.theta_sub)
    return able


@compiled
def is_as_general(general: Words, specific: Words) -> bool:
    extra = np.uint64(0)
    for word in range(len(general)):
        extra |= general[word] & ~specific[word]
    return not extra


@compiled
def is_same(one: Words, other: Words) -> bool:
    different = np.uint64(0)
    for word in range(len(one)):
        different |= one[word] ^ other[word]
    return not different


@compiled
def apply_subsumption(memory: Memory, child: Words, parents: tuple[int, int]) -> None:
    """DOES SUBSUME. A child takes the condition of the first parent that subsumes it."""
    for slot in parents:
        care = memory.care[slot]
        if could_subsume(memory.registers[0], memory.rules[slot]) and is_as_general(care, child):
            for word in range(len(child)):
                child[word] = care[word]
            return


@compiled
def find_duplicate(memory: Memory, count: int, child: Words) -> int:
    """The highest slot in the set that has the child's condition, or NO_SLOT."""
    for member in range(count - 1, -1, -1):
        slot: int = memory.action_set[member]
        if is_same(memory.care[slot], child):
            return slot
    return NO_SLOT


@compiled
def store_children(
    memory: Memory, count: int, situation: Words, action: int, inheritance: Inheritance
) -> None:
    """Queue both children. Each is a new rule, unless it equals the other or one in the set."""
    masks, slot = memory.masks, NO_SLOT
    for child in range(2):
        is_new = False
        if child == 0 or not is_same(masks[0], masks[1]):
            slot = find_duplicate(memory, count, masks[child])
            is_new = slot == NO_SLOT
            if is_new:
                slot = store_rule(memory, masks[child], situation, action, inheritance)
        queue_child(memory, slot, is_new)


@compiled
def run_ga(
    memory: Memory,
    count: int,
    situation: Words,
    actions: tuple[int, int],
    payoff: int,
    set_size: int,
    draw: int,
) -> None:
    """`actions` are the set's and the children's."""
    action, child_action = actions
    stamp_set(memory, count)
    first, second = parents = select_offspring(memory, count, draw)
    draw_variation(memory)
    apply_crossover_and_mutation(memory, first, second)
    apply_specify(memory, memory.rules[first], memory.rules[second])
    masks = memory.masks
    if child_action == action:
        apply_subsumption(memory, masks[0], parents)
        apply_subsumption(memory, masks[1], parents)
    else:
        count = generate_action_set(memory, child_action)
    inheritance = inherit(memory.rules[first], memory.rules[second], payoff, set_size)
    store_children(memory, count, situation, child_action, inheritance)
