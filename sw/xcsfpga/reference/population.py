"""INSERT IN POPULATION and DELETE FROM POPULATION."""

from typing import Any

from xcsfpga.bits import Words
from xcsfpga.formats import (
    BIRTH_EXPERIENCE,
    DELETION_WINDOW,
    FITNESS_BITS,
    LAG,
    LOG_ONE,
    PENDING_ENTRIES,
    PENDING_STEP_MASK,
    POINTS_MAX,
    SET_SIZE_FRACTION,
    TIME_STAMP_MASK,
)
from xcsfpga.reference.arithmetic import advance, log2, noise, signed_points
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
    """Pick by roulette among the next few micro-classifiers. Give its index in `micro_slots`.

    While the population has room, there is no draw and the first is picked. Nor is there one with
    points, where the rule whose points are nearest to 0 is picked.
    """
    registers = memory.registers[0]
    rng, index = registers.deletion_rng, registers.cursor
    chosen, highest = index, -1
    for _ in range(DELETION_WINDOW):
        if registers.size == registers.population_size:
            rule = memory.rules[memory.micro_slots[index]]
            if registers.points:
                points = signed_points(rule.fitness)
                score = POINTS_MAX - max(points, ~points)
            else:
                score, rng = deletion_vote(registers, rule) + noise(rng), advance(rng)
            if score > highest:
                chosen, highest = index, score
        index = 0 if index + 1 == registers.population_size else index + 1
    registers.deletion_rng, registers.cursor = rng, index
    return int(chosen)


@compiled
def store_rule(
    memory: Memory, care: Words, situation: Words, action: int, inheritance: Inheritance
) -> int:
    """Write a pending rule that matches `situation` to a free slot. Give the slot."""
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
    rule.experience = BIRTH_EXPERIENCE * registers.supervised
    rule.time_stamp = registers.time & TIME_STAMP_MASK
    return slot


@compiled
def queue_child(memory: Memory, slot: int, is_new: bool) -> None:
    """Have a micro-classifier join the rule in `slot` LAG steps from now."""
    registers = memory.registers[0]
    child = memory.pending[registers.pending_tail]
    registers.pending_tail = (registers.pending_tail + 1) & PENDING_ENTRIES - 1
    child.child_slot, child.child_is_new = slot, is_new
    child.join_time = (registers.time + LAG) & PENDING_STEP_MASK
    child.replaces = select_for_deletion(memory)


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
def insert_in_population(memory: Memory, child: Any) -> None:
    """Count a child in. It is dropped if it was to merge into a rule that has since gone."""
    registers, slot = memory.registers[0], child.child_slot
    if child.child_is_new:
        index_rule(memory, slot)
    elif memory.rules[slot].numerosity == 0:
        return
    memory.rules[slot].numerosity += 1
    if registers.size < registers.population_size:
        memory.micro_slots[registers.size] = slot
        registers.size += 1
    else:
        delete_from_population(memory, child.replaces)
        memory.micro_slots[child.replaces] = slot


@compiled
def join_children(memory: Memory, directed: bool) -> None:
    """Insert the pending children whose step this is. A directed step takes the oldest two."""
    registers = memory.registers[0]
    for _ in range(2):
        child = memory.pending[registers.pending_head]
        due = directed or child.join_time == registers.time & PENDING_STEP_MASK
        if registers.pending_head == registers.pending_tail or not due:
            return
        insert_in_population(memory, child)
        registers.pending_head = (registers.pending_head + 1) & PENDING_ENTRIES - 1
