"""The supervised step, after UCS (Bernadó-Mansilla and Garrell 2003).

Every matching rule learns whether it was right. The right ones, the correct set, take the place of
XCS's action set.
"""

import numpy as np

from xcsfpga import formats
from xcsfpga.bits import Integers, Words
from xcsfpga.formats import (
    BIRTH_PREDICTION,
    EXPERIENCE_MAX,
    INITIAL_FITNESS,
    PAYOFF_MAX,
    SET_SIZE_FRACTION,
    SET_SIZE_MAX,
)
from xcsfpga.reference import genetic
from xcsfpga.reference.arithmetic import approach
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.matching import generate_match_set, list_match_set
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.population import join_children, queue_child, store_rule
from xcsfpga.reference.update import accuracy_penalty, log_inaccuracy, sum_accuracy, update_fitness
from xcsfpga.reference.variation import breed_care, cover_care

_AVERAGING = np.array(formats.AVERAGING_RATES)


@compiled
def update_match_set(memory: Memory, matches: int, label: int) -> tuple[int, int]:
    """Update the rules in `action_set`, and leave only the correct set there.

    Give its number of rules, and its size.
    """
    registers = memory.registers[0]
    count = size = 0
    for member in range(matches):
        slot = memory.action_set[member]
        rule = memory.rules[slot]
        right = rule.action == label
        rate = _AVERAGING[min(rule.experience, len(_AVERAGING) - 1)]
        rule.experience = min(rule.experience + 1, EXPERIENCE_MAX)
        rule.prediction = approach(rule.prediction, PAYOFF_MAX * right, rate)
        rule.error = 0
        if right:
            memory.action_set[count] = slot
            memory.penalties[count] = accuracy_penalty(registers, log_inaccuracy(rule.prediction))
            count, size = count + 1, size + rule.numerosity
        else:
            rule.fitness = approach(rule.fitness, 0, registers.beta)
    return count, min(size, SET_SIZE_MAX) << SET_SIZE_FRACTION


@compiled
def run_ga(
    memory: Memory, count: int, situation: Words, label: int, set_size: int, draw: int
) -> None:
    genetic.stamp_set(memory, count)
    first, second = parents = genetic.select_offspring(memory, count, draw)
    breed_care(memory, first, second, memory.masks[0])
    breed_care(memory, second, first, memory.masks[1])
    genetic.apply_subsumption(memory, memory.masks[0], parents)
    genetic.apply_subsumption(memory, memory.masks[1], parents)
    fitness = genetic.child_fitness(memory.rules[first], memory.rules[second])
    genetic.store_children(
        memory, count, situation, label, (BIRTH_PREDICTION, 0, fitness, set_size)
    )


@compiled
def supervise(memory: Memory, situation: Words, label: int) -> None:
    draw = genetic.take_selection_draw(memory)
    join_children(memory, False)
    generate_match_set(memory, situation)
    count, set_size = update_match_set(memory, list_match_set(memory), label)
    if count == 0:
        cover_care(memory, memory.masks[0])
        initial = BIRTH_PREDICTION, 0, INITIAL_FITNESS, 1 << SET_SIZE_FRACTION
        queue_child(memory, store_rule(memory, memory.masks[0], situation, label, initial), True)
    else:
        update_fitness(memory, count, set_size, sum_accuracy(memory, count))
        if genetic.ga_is_due(memory, count):
            run_ga(memory, count, situation, label, set_size, draw)
    memory.registers[0].time += 1


@compiled
def learn(memory: Memory, situations: Words, labels: Integers) -> None:
    for row in range(len(labels)):
        supervise(memory, situations[row], labels[row])
