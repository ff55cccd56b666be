"""Predictions for rule sets in which one rule speaks for a whole group.

Rules in a row with the same `experience` are a juror. A rule scores its `prediction` less the
tested inputs that it gets wrong. Each juror's best rule, the first among equals, adds its `fitness`
to its action's votes. If the first juror's score reaches DECISIVE, no other juror votes.
"""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import DECISIVE, PAYOFF_MAX
from xcsfpga.reference.compiled import compiled, count_ones
from xcsfpga.reference.learner import Learner
from xcsfpga.reference.prediction import best_action


@compiled
def deliberate(learner: Learner, situation: Words, exact: bool, votes: Integers) -> bool:
    """Fill in the votes, from only the matching rules if `exact`. Say if one was decisive."""
    for action in range(len(votes)):
        votes[action] = 0
    slots = learner.registers[0].slots_used
    leader, best, first = -1, 0, True
    for slot in range(slots + 1):
        score = 0
        if slot < slots:
            distance = 0
            for word in range(len(situation)):
                distance += count_ones(
                    (situation[word] ^ learner.value[slot, word]) & learner.care[slot, word]
                )
            if learner.rules[slot].numerosity == 0 or (exact and distance):
                continue
            score = learner.rules[slot].prediction - distance
        if leader >= 0 and (
            slot == slots or learner.rules[slot].experience != learner.rules[leader].experience
        ):
            rule = learner.rules[leader]
            votes[rule.action] = (votes[rule.action] + rule.fitness) & PAYOFF_MAX
            if first and best >= DECISIVE:
                return True
            leader, first = -1, False
        if leader < 0 or score > best:
            leader, best = slot, score
    return False


@compiled
def predict(
    learner: Learner,
    situations: Words,
    exact: bool,
    votes: Integers,
    actions: Integers,
    matched: NDArray[np.bool_],
) -> None:
    for row in range(len(situations)):
        matched[row] = deliberate(learner, situations[row], exact, votes[row])
        actions[row] = best_action(votes[row])
