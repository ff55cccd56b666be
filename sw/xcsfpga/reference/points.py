"""Learning by points: rules that add up.

A class's score is the sum of its matching rules' points, and a regressor's is its prediction. Rules
are judged by what they add to the joint decision, so they gather where it is still wrong or narrow.
"""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import (
    BIRTH_PREDICTION,
    CHANCE_BITS,
    CHANCE_MASK,
    FITNESS_BITS,
    FITNESS_MAX,
    LOT_BITS,
    MIDDLE_PAYOFF,
    NOISE_BITS,
    PAYOFF_MAX,
    POINTS_DECAY_SHIFT,
    POINTS_FRACTION,
    POINTS_GAIN,
    POINTS_LOSS,
    POINTS_MAX,
    POINTS_RATE_BITS,
)
from xcsfpga.reference.arithmetic import signed_points
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.genetic import enters_tournament, take_selection_draw
from xcsfpga.reference.matching import generate_match_set, list_match_set
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.population import join_children, queue_child, store_rule
from xcsfpga.reference.variation import breed_care, cover_care

_FRACTION_MASK = (1 << POINTS_FRACTION) - 1
NO_CLASS = -1


@compiled
def add_up(memory: Memory, situation: Words) -> int:
    """Fill in `scores`, and list the matching rules in `action_set`. Give their number."""
    generate_match_set(memory, situation)
    matches, scores = list_match_set(memory), memory.scores
    if len(scores) == 1:
        total = 0
        for member in range(matches):
            total += signed_points(memory.rules[np.uint32(memory.action_set[member])].fitness)
        scores[0] = total
        return matches
    for action in range(len(scores)):
        scores[action] = 0
    for member in range(matches):
        # Unsigned indices spare Numba's test for negative ones, in the hottest loop.
        rule = memory.rules[np.uint32(memory.action_set[member])]
        scores[np.uint32(rule.action)] += rule.fitness
    return matches


@compiled
def best_class(memory: Memory, left_out: int) -> tuple[int, int]:
    """The class with the highest score, the lowest among equals, and that score."""
    best, highest = NO_CLASS, -1
    for action in range(len(memory.scores)):
        score = -1 if action == left_out else memory.scores[action]
        best = action if score > highest else best
        highest = max(highest, score)
    return best, highest


@compiled
def predicted_label(memory: Memory) -> int:
    score: int = memory.scores[0]
    return min(max(MIDDLE_PAYOFF + score, 0), PAYOFF_MAX)


@compiled
def reward_classes(memory: Memory, matches: int, label: int, rival: int) -> int:
    """The label's rules gain and the rival's lose. Leave only the former in `action_set`."""
    count = 0
    for member in range(matches):
        slot = np.uint32(memory.action_set[member])
        rule = memory.rules[slot]
        right = rule.action == label
        change = POINTS_GAIN * right - POINTS_LOSS * (rule.action == rival)
        points = rule.fitness + change
        rule.fitness = min(max(points, 0), POINTS_MAX)
        memory.action_set[count] = slot
        count += right
    return count


@compiled
def follow_error(memory: Memory, matches: int, error: int) -> None:
    """Every matching rule moves the sum towards the label, and decays a little."""
    change = error * memory.registers[0].points_rate >> POINTS_RATE_BITS - POINTS_FRACTION
    for member in range(matches):
        rule = memory.rules[np.uint32(memory.action_set[member])]
        exact = signed_points(rule.fitness) << POINTS_FRACTION | rule.set_size
        exact += change - (exact >> POINTS_DECAY_SHIFT)
        rule.fitness = min(max(exact >> POINTS_FRACTION, ~POINTS_MAX), POINTS_MAX) & FITNESS_MAX
        rule.set_size = exact & _FRACTION_MASK


@compiled
def select_parent(memory: Memory, count: int, draw: int, falling: bool) -> int:
    """The entrant with the most points, or with the fewest if the sum should be `falling`."""
    registers, flipped = memory.registers[0], POINTS_MAX if falling else POINTS_MAX + 1
    parent = highest = -1
    for member in range(count):
        slot = memory.action_set[member]
        rule = memory.rules[np.uint32(slot)]
        rank = enters_tournament(registers, rule, slot, draw) << FITNESS_BITS
        rank |= rule.fitness ^ flipped
        parent = slot if rank > highest else parent
        highest = max(highest, rank)
    return parent


@compiled
def store_child(memory: Memory, situation: Words, action: int) -> None:
    """A child has no points, and is a rule of its own even if it has a twin."""
    inheritance = BIRTH_PREDICTION, 0, 0, 0
    queue_child(memory, store_rule(memory, memory.masks[0], situation, action, inheritance), True)


@compiled
def run_ga(
    memory: Memory, count: int, situation: Words, action: int, draw: int, falling: bool
) -> None:
    first = select_parent(memory, count, draw, falling)
    second = select_parent(memory, count, draw >> NOISE_BITS, falling)
    for own, other in (first, second), (second, first):
        breed_care(memory, own, other, memory.masks[0])
        store_child(memory, situation, action)


@compiled
def take_step(memory: Memory, situation: Words, label: int) -> None:
    registers, draw = memory.registers[0], take_selection_draw(memory)
    join_children(memory, False)
    count = add_up(memory, situation)
    due = draw >> 2 * NOISE_BITS & CHANCE_MASK < registers.p_breed
    if registers.last_action == 0:
        action, error, weak = 0, label - predicted_label(memory), True
        follow_error(memory, count, error)
        due &= (draw >> 2 * NOISE_BITS + CHANCE_BITS) * registers.margin >> LOT_BITS < abs(error)
    else:
        rival, rivals_score = best_class(memory, label)
        action, error, weak = label, 0, memory.scores[label] - rivals_score < registers.margin
        if weak:
            count = reward_classes(memory, count, label, rival)
    if weak and count == 0:
        cover_care(memory, memory.masks[0])
        store_child(memory, situation, action)
    elif weak and due:
        run_ga(memory, count, situation, action, draw, error < 0)
    registers.time += 1


@compiled
def learn(memory: Memory, situations: Words, labels: Integers) -> None:
    for row in range(len(labels)):
        take_step(memory, situations[row], labels[row])


@compiled
def predict(
    memory: Memory,
    situations: Words,
    payoffs: Integers,
    actions: Integers,
    matched: NDArray[np.bool_],
) -> None:
    """A class's payoff is the largest payoff, less the points by which it trails the best."""
    for row in range(len(situations)):
        matches = add_up(memory, situations[row])
        if len(memory.scores) == 1:
            any_points = 0
            for member in range(matches):
                any_points |= memory.rules[memory.action_set[member]].fitness
            actions[row], matched[row] = 0, any_points != 0
            payoffs[row, 0] = predicted_label(memory)
            continue
        best, highest = best_class(memory, NO_CLASS)
        matched[row] = highest > 0
        actions[row] = best if highest > 0 else memory.registers[0].fallback
        for action in range(len(memory.scores)):
            payoffs[row, action] = max(PAYOFF_MAX - highest + memory.scores[action], 0)
