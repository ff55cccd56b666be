"""Prediction by weighted vote, for the rules of the learners other than XCS.

An ensemble is a list of voters, and a voter is a run of rules with the same voter's number. A rule
has a score, less 1 for each tested input that differs from the situation. Each voter's best
rule, the first among equals, adds its vote to its action's total. If the first voter's best
score reaches EARLY_EXIT_SCORE, no other voter is asked, and the situation counts as matched.

These rules never learn, so in memory `prediction` holds the score, `fitness` the vote and
`experience` the voter.
"""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import EARLY_EXIT_SCORE, PAYOFF_MAX
from xcsfpga.reference.compiled import compiled, count_ones
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.prediction import best_action


@compiled
def count_votes(memory: Memory, situation: Words, exact: bool, votes: Integers) -> bool:
    """Fill in the votes, from only the matching rules if `exact`. Say if it exited early."""
    for action in range(len(votes)):
        votes[action] = 0
    slots = memory.registers[0].slots_used
    leader, best, first = -1, 0, True
    for slot in range(slots + 1):
        score = 0
        if slot < slots:
            distance = 0
            for word in range(len(situation)):
                distance += count_ones(
                    (situation[word] ^ memory.value[slot, word]) & memory.care[slot, word]
                )
            if memory.rules[slot].numerosity == 0 or (exact and distance):
                continue
            score = memory.rules[slot].prediction - distance
        if leader >= 0 and (
            slot == slots or memory.rules[slot].experience != memory.rules[leader].experience
        ):
            rule = memory.rules[leader]
            votes[rule.action] = (votes[rule.action] + rule.fitness) & PAYOFF_MAX
            if first and best >= EARLY_EXIT_SCORE:
                return True
            leader, first = -1, False
        if leader < 0 or score > best:
            leader, best = slot, score
    return False


@compiled
def predict(
    memory: Memory,
    situations: Words,
    exact: bool,
    votes: Integers,
    actions: Integers,
    matched: NDArray[np.bool_],
) -> None:
    for row in range(len(situations)):
        matched[row] = count_votes(memory, situations[row], exact, votes[row])
        actions[row] = best_action(votes[row])
