"""RUN GA.

Parents and children all match the situation, so a condition is known from its `care` mask alone.
"""

from typing import Any

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.formats import CHILD_FITNESS_SHIFT, FITNESS_BITS, NOISE_BITS, TIME_STAMP_MASK
from xcsfpga.reference.arithmetic import advance, log2, noise
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.masks import draw_variation
from xcsfpga.reference.matching import generate_action_set
from xcsfpga.reference.memory import SWAP, Memory
from xcsfpga.reference.population import Inheritance, insert_in_population, make_room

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
    return overdue > 0


@compiled
def stamp_set(memory: Memory, count: int) -> None:
    now = memory.registers[0].time & TIME_STAMP_MASK
    for member in range(count):
        memory.rules[memory.action_set[member]].time_stamp = now


@compiled
def select_offspring(memory: Memory, count: int) -> tuple[int, int]:
    """Hold two tournaments among the set's micro-classifiers. Give the winners' slots."""
    registers = memory.registers[0]
    rng = registers.selection_rng
    first = second = first_rank = second_rank = -1
    for member in range(count):
        slot = memory.action_set[member]
        rule = memory.rules[slot]
        bar = registers.tournament_bar - log2(rule.numerosity)
        # The top bit is set if the rule entered the tournament, so entrants outrank the rest.
        rank = (noise(rng) >= bar) << FITNESS_BITS | rule.fitness
        if rank > first_rank:
            first, first_rank = slot, rank
        rank = (noise(rng >> NOISE_BITS) >= bar) << FITNESS_BITS | rule.fitness
        if rank > second_rank:
            second, second_rank = slot, rank
        rng = advance(rng)
    registers.selection_rng = rng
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
def inherit(first: Any, second: Any, set_size: int) -> Inheritance:
    return (
        (first.prediction + second.prediction) >> 1,
        (first.error + second.error) >> 1,
        (first.fitness + second.fitness) >> 1 + CHILD_FITNESS_SHIFT,
        set_size,
    )


@compiled
def could_subsume(registers: Any, rule: Any) -> bool:
    able: bool = (rule.experience > registers.theta_sub) & (rule.error < registers.epsilon_0)
    return able


@compiled
def is_as_general(general: Words, specific: Words) -> bool:
    extra = np.uint64(0)
    for word in range(len(general)):
        extra |= general[word] & ~specific[word]
    return not extra


@compiled
def find_subsumer_or_duplicate(
    memory: Memory, count: int, child: Words, parents: tuple[int, int]
) -> int:
    """The slot of the first parent that subsumes the child, or else of a duplicate, or NO_SLOT."""
    duplicate = NO_SLOT
    for member in range(count):
        slot: int = memory.action_set[member]
        if is_as_general(memory.care[slot], child):
            if slot in parents and could_subsume(memory.registers[0], memory.rules[slot]):
                return slot
            if is_as_general(child, memory.care[slot]):
                duplicate = slot
    return duplicate


@compiled
def insert_children(
    memory: Memory,
    situation: Words,
    action: int,
    merge_slots: tuple[int, int],
    inheritance: Inheritance,
) -> None:
    """Add each child to the rule in its merge slot, or insert it as a new rule.

    Those numerosities rise before anything is deleted, so that deletion cannot remove a rule that a
    child is about to merge into.
    """
    for slot in merge_slots:
        if slot != NO_SLOT:
            memory.rules[slot].numerosity += 1
    masks = memory.masks
    twins = is_as_general(masks[0], masks[1]) and is_as_general(masks[1], masks[0])
    slot = NO_SLOT
    for child in range(2):
        index = make_room(memory)
        if merge_slots[child] != NO_SLOT:
            slot = merge_slots[child]
        elif child == 0 or not twins:
            care = masks[child]
            slot = insert_in_population(memory, care, situation, action, inheritance, 1 + twins)
        memory.micro_slots[index] = slot


@compiled
def run_ga(memory: Memory, count: int, situation: Words, action: int, set_size: int) -> None:
    stamp_set(memory, count)
    first, second = parents = select_offspring(memory, count)
    offspring_action = draw_variation(memory, action)
    apply_crossover_and_mutation(memory, first, second)
    if offspring_action != action:
        count = generate_action_set(memory, offspring_action)
    merge_slots = (
        find_subsumer_or_duplicate(memory, count, memory.masks[0], parents),
        find_subsumer_or_duplicate(memory, count, memory.masks[1], parents),
    )
    inheritance = inherit(memory.rules[first], memory.rules[second], set_size)
    insert_children(memory, situation, offspring_action, merge_slots, inheritance)
