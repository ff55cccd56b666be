"""INSERT IN POPULATION and DELETE FROM POPULATION."""

from typing import Any

from xcsfpga.bits import Words
from xcsfpga.formats import (
    DELETION_WINDOW,
    FITNESS_BITS,
    LOG_ONE,
    SET_SIZE_FRACTION,
    TIME_STAMP_MASK,
)
from xcsfpga.reference.arithmetic import advance, log2, noise
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.learner import Learner
from xcsfpga.reference.matching import index_rule, unindex_rule

# Prediction, error, fitness and set size: what a new rule starts with.
Inheritance = tuple[int, int, int, int]


@compiled
def deletion_vote(registers: Any, rule: Any) -> int:
    """32 log2 of one micro-classifier's vote, on the scale of `set_size`."""
    crowding = log2(rule.set_size)
    # A niche's fitness sums to 1, so mean fitness / fitness * set size is 1 / fitness.
    weakness = (FITNESS_BITS + SET_SIZE_FRACTION) * LOG_ONE - log2(rule.fitness)
    weak = (rule.experience > registers.theta_del) & (weakness > crowding + registers.delta_penalty)
    return weakness if weak else crowding


@compiled
def select_victim(learner: Learner) -> int:
    """Roulette among the next few micro-classifiers. Give the loser's place in `owners`."""
    registers = learner.registers[0]
    stream, place = registers.deletion_stream, registers.cursor
    victim, highest = 0, -1
    for _ in range(DELETION_WINDOW):
        score = deletion_vote(registers, learner.rules[learner.owners[place]]) + noise(stream)
        stream = advance(stream)
        if score > highest:
            victim, highest = place, score
        place = 0 if place + 1 == registers.population_size else place + 1
    registers.deletion_stream, registers.cursor = stream, place
    return victim


@compiled
def delete_from_population(learner: Learner, place: int) -> None:
    registers = learner.registers[0]
    slot = learner.owners[place]
    learner.rules[slot].numerosity -= 1
    if learner.rules[slot].numerosity == 0:
        unindex_rule(learner, slot)
        learner.free[registers.free_count] = slot
        registers.free_count += 1


@compiled
def make_room(learner: Learner) -> int:
    """Give a place in `owners` for one more micro-classifier, deleting one if need be."""
    registers = learner.registers[0]
    place: int = registers.size
    if place < registers.population_size:
        registers.size += 1
    else:
        place = select_victim(learner)
        delete_from_population(learner, place)
    return place


@compiled
def insert_in_population(
    learner: Learner,
    care: Words,
    situation: Words,
    action: int,
    inheritance: Inheritance,
    numerosity: int,
) -> int:
    """Write a new rule that matches `situation` to a free slot. Give the slot."""
    registers = learner.registers[0]
    slot: int = registers.slots_used
    if registers.free_count:
        registers.free_count -= 1
        slot = learner.free[registers.free_count]
    else:
        registers.slots_used += 1
    for word in range(len(care)):
        learner.care[slot, word] = care[word]
        learner.value[slot, word] = care[word] & situation[word]
    rule = learner.rules[slot]
    rule.action = action
    rule.prediction, rule.error, rule.fitness, rule.set_size = inheritance
    rule.experience = 0
    rule.time_stamp = registers.time & TIME_STAMP_MASK
    rule.numerosity = numerosity
    index_rule(learner, slot)
    return slot
