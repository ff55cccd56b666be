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
from xcsfpga.reference.matching import index_rule, unindex_rule
from xcsfpga.reference.memory import Memory

# Prediction, error, fitness and set size: what a new rule starts with.
Inheritance = tuple[int, int, int, int]


@compiled
def deletion_vote(registers: Any, rule: Any) -> int:
    """32 log2 of one micro-classifier's vote, on the scale of `set_size`."""
    crowding = log2(rule.set_size)
    # A weak rule's vote is set size × mean fitness / fitness. The fitnesses in a niche sum to 1,
    # so its mean fitness is 1 / set size, and the vote comes to 1 / fitness.
    weakness = (FITNESS_BITS + SET_SIZE_FRACTION) * LOG_ONE - log2(rule.fitness)
    weak = (rule.experience > registers.theta_del) & (weakness > crowding + registers.delta_penalty)
    return weakness if weak else crowding


@compiled
def select_for_deletion(memory: Memory) -> int:
    """Pick by roulette among the next few micro-classifiers. Give its index in `micro_slots`."""
    registers = memory.registers[0]
    rng, index = registers.deletion_rng, registers.cursor
    chosen, highest = 0, -1
    for _ in range(DELETION_WINDOW):
        score = deletion_vote(registers, memory.rules[memory.micro_slots[index]]) + noise(rng)
        rng = advance(rng)
        if score > highest:
            chosen, highest = index, score
        index = 0 if index + 1 == registers.population_size else index + 1
    registers.deletion_rng, registers.cursor = rng, index
    return chosen


@compiled
def delete_from_population(memory: Memory, index: int) -> None:
    registers = memory.registers[0]
    slot = memory.micro_slots[index]
    memory.rules[slot].numerosity -= 1
    if memory.rules[slot].numerosity == 0:
        unindex_rule(memory, slot)
        memory.free[registers.free_count] = slot
        registers.free_count += 1


@compiled
def make_room(memory: Memory) -> int:
    """Give an index in `micro_slots` for one more micro-classifier, deleting one if need be."""
    registers = memory.registers[0]
    index: int = registers.size
    if index < registers.population_size:
        registers.size += 1
    else:
        index = select_for_deletion(memory)
        delete_from_population(memory, index)
    return index


@compiled
def insert_in_population(
    memory: Memory,
    care: Words,
    situation: Words,
    action: int,
    inheritance: Inheritance,
    numerosity: int,
) -> int:
    """Write a new rule that matches `situation` to a free slot. Give the slot."""
    registers = memory.registers[0]
    slot: int = registers.slots_used
    if registers.free_count:
        registers.free_count -= 1
        slot = memory.free[registers.free_count]
    else:
        registers.slots_used += 1
    for word in range(len(care)):
        memory.care[slot, word] = care[word]
        memory.value[slot, word] = care[word] & situation[word]
    rule = memory.rules[slot]
    rule.action = action
    rule.prediction, rule.error, rule.fitness, rule.set_size = inheritance
    rule.experience = 0
    rule.time_stamp = registers.time & TIME_STAMP_MASK
    rule.numerosity = numerosity
    index_rule(memory, slot)
    return slot
