"""RUN GA.

Parents and children all match the situation, so a condition is known from its `care` mask alone.
"""

from typing import Any

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.formats import CHILD_FITNESS_SHIFT, FITNESS_BITS, NOISE_BITS, TIME_STAMP_MASK
from xcsfpga.reference.arithmetic import advance, log2, noise
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.learner import SWAP, Learner
from xcsfpga.reference.masks import draw_variation
from xcsfpga.reference.matching import generate_action_set
from xcsfpga.reference.population import Inheritance, insert_in_population, make_room

NOBODY = -1


@compiled
def ga_is_due(learner: Learner, count: int) -> bool:
    """Whether the mean time since the set's last GA is above θ_GA."""
    registers = learner.registers[0]
    overdue = 0
    for member in range(count):
        rule = learner.rules[learner.action_set[member]]
        age = (registers.time - rule.time_stamp) & TIME_STAMP_MASK
        overdue += (age - registers.theta_ga) * rule.numerosity
    return overdue > 0


@compiled
def stamp_set(learner: Learner, count: int) -> None:
    now = learner.registers[0].time & TIME_STAMP_MASK
    for member in range(count):
        learner.rules[learner.action_set[member]].time_stamp = now


@compiled
def select_offspring(learner: Learner, count: int) -> tuple[int, int]:
    """Hold two tournaments among the set's micro-classifiers. Give the winners' slots."""
    registers = learner.registers[0]
    stream = registers.selection_stream
    first = second = first_rank = second_rank = -1
    for member in range(count):
        slot = learner.action_set[member]
        rule = learner.rules[slot]
        bar = registers.tournament_bar - log2(rule.numerosity)
        # Any entrant outranks every rule that stayed out.
        rank = (noise(stream) >= bar) << FITNESS_BITS | rule.fitness
        if rank > first_rank:
            first, first_rank = slot, rank
        rank = (noise(stream >> NOISE_BITS) >= bar) << FITNESS_BITS | rule.fitness
        if rank > second_rank:
            second, second_rank = slot, rank
        stream = advance(stream)
    registers.selection_stream = stream
    return first, second


@compiled
def apply_crossover_and_mutation(learner: Learner, first: int, second: int) -> None:
    """Turn the two mutation masks into the children's `care` masks."""
    masks = learner.masks
    for word in range(masks.shape[1]):
        swapped = (learner.care[first, word] ^ learner.care[second, word]) & masks[SWAP, word]
        masks[0, word] ^= learner.care[first, word] ^ swapped
        masks[1, word] ^= learner.care[second, word] ^ swapped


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
def find_absorber(learner: Learner, count: int, child: Words, parents: tuple[int, int]) -> int:
    """The first parent that subsumes the child (DOES SUBSUME), or else its twin, or NOBODY."""
    twin = NOBODY
    for member in range(count):
        slot: int = learner.action_set[member]
        if is_as_general(learner.care[slot], child):
            if slot in parents and could_subsume(learner.registers[0], learner.rules[slot]):
                return slot
            if is_as_general(child, learner.care[slot]):
                twin = slot
    return twin


@compiled
def insert_children(
    learner: Learner,
    situation: Words,
    action: int,
    absorbers: tuple[int, int],
    inheritance: Inheritance,
) -> None:
    """Count absorbed children in first, so that no deletion can take their absorber away."""
    for slot in absorbers:
        if slot != NOBODY:
            learner.rules[slot].numerosity += 1
    masks = learner.masks
    twins = is_as_general(masks[0], masks[1]) and is_as_general(masks[1], masks[0])
    slot = NOBODY
    for child in range(2):
        place = make_room(learner)
        if absorbers[child] != NOBODY:
            slot = absorbers[child]
        elif child == 0 or not twins:
            care = masks[child]
            slot = insert_in_population(learner, care, situation, action, inheritance, 1 + twins)
        learner.owners[place] = slot


@compiled
def run_ga(learner: Learner, count: int, situation: Words, action: int, set_size: int) -> None:
    stamp_set(learner, count)
    first, second = parents = select_offspring(learner, count)
    brood_action = draw_variation(learner, action)
    apply_crossover_and_mutation(learner, first, second)
    if brood_action != action:
        count = generate_action_set(learner, brood_action)
    absorbers = (
        find_absorber(learner, count, learner.masks[0], parents),
        find_absorber(learner, count, learner.masks[1], parents),
    )
    inheritance = inherit(learner.rules[first], learner.rules[second], set_size)
    insert_children(learner, situation, brood_action, absorbers, inheritance)
