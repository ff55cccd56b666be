"""One rule of a fitted model, as plain data."""

import enum
from collections.abc import Sequence
from typing import NamedTuple, Self

from xcsfpga.bits import Words, to_rows
from xcsfpga.formats import EARLY_EXIT_SCORE, FITNESS_MAX, PAYOFF_MAX
from xcsfpga.state import Rule

Label = bool | int | float | str
TOP_RANK = PAYOFF_MAX - EARLY_EXIT_SCORE


class Decision(enum.IntEnum):
    ACCEPT = 1
    DEFER = 2
    REJECT = 3


class Clause(NamedTuple):
    """It matches where a situation equals `value` in the bits of `care`.

    Each way of combining rules reads only its own fields, and leaves the others at their defaults.
    """

    care: int
    value: int
    action: int = 0
    # For a weighted mean.
    payoff: int = PAYOFF_MAX
    weight: int = FITNESS_MAX
    # Where one rule decides.
    rank: int = 0
    decision: int = Decision.ACCEPT.value
    # For a Hamming ball.
    radius: int = 0  # how many of its tests a row may fail
    votes: int = 0
    member: int = 0  # of the ensemble
    # Where rules add up. A number's are steps of payoff, and may be negative.
    points: int = 0

    @classmethod
    def of(cls, rule: Rule) -> Self:
        """The part of an XCS rule that a prediction uses."""
        weight = min(rule.fitness * rule.numerosity, FITNESS_MAX) | 1
        return cls(rule.care, rule.value, rule.action, rule.prediction, weight)

    @property
    def is_low(self) -> bool:
        """Reinforcement learning also finds where a class is wrong, and predicts a low payoff."""
        return 2 * self.payoff < PAYOFF_MAX


def condition_words(rules: Sequence[Clause], inputs: int) -> tuple[Words, Words]:
    """Every `care` and every `value`, as [rule, word]."""
    cares, values = (to_rows([rule[part] for rule in rules], inputs) for part in range(2))
    return cares, values
