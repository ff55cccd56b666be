"""The ways in which the rules that match a row make one answer."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import pydantic
from numpy.typing import NDArray

from xcsfpga.formats import EARLY_EXIT_SCORE, PAYOFF_MAX, Voting
from xcsfpga.parameters import Learning
from xcsfpga.rules.clause import Clause
from xcsfpga.state import NO_RULE, Rule

# In a scorecard, a lead of 10 points stands for odds of 10 to 1.
POINTS_IN_A_LOG = 10 / math.log(10)
# The odds of its best class's score. They leave room for the others' above a calibration's floor.
BEST_ODDS = 10


class _Mean:
    voting: ClassVar = Voting.MEAN
    learning: ClassVar[Learning] = "reinforcement"

    def on_device(self, rule: Clause) -> Rule:
        return _stored(rule, prediction=rule.payoff, fitness=rule.weight)

    def scores(self, payoffs: NDArray[np.integer]) -> NDArray[np.float64]:
        """What a device gives for each row and class, on a scale from 0 to 1."""
        return payoffs / PAYOFF_MAX

    def strength(self, rule: Clause, failed_tests: int) -> int:
        """How much a matching rule counts, beside the others."""
        return rule.weight * rule.payoff


@dataclass(frozen=True)
class MeanPayoff(_Mean):
    """XCS's prediction array: the weighted mean payoff of each class's rules, or of a number's."""

    kind: Literal["mean"] = "mean"


@dataclass(frozen=True)
class ShrunkMean(_Mean):
    """The same, with a payoff of 0 and a whole weight joining in, for supervised rules."""

    learning = "supervised"
    kind: Literal["shrunk mean"] = "shrunk mean"


@dataclass(frozen=True)
class SumOfPoints:
    """The class whose rules have the most points wins. A number is their sum plus the fallback."""

    voting: ClassVar = Voting.MEAN
    learning: ClassVar[Learning] = "points"
    worth: int = 1  # of a point, in those of a population, which are much finer than a scorecard's
    kind: Literal["sum of points"] = "sum of points"

    def on_device(self, rule: Clause) -> Rule:
        return Rule.with_points(rule.care, rule.value, rule.action, rule.points)

    def scores(self, payoffs: NDArray[np.integer]) -> NDArray[np.float64]:
        """They fall with the points by which a class trails. A scorecard's keep its odds."""
        if self.worth == 1:
            return payoffs / PAYOFF_MAX
        odds = BEST_ODDS * np.exp((payoffs - PAYOFF_MAX) / POINTS_IN_A_LOG)
        return np.asarray(odds / (1 + odds))

    def strength(self, rule: Clause, failed_tests: int) -> int:
        return abs(rule.points)


class _Vote:
    """These rules never learn, so a device keeps their numbers where XCS's would be."""

    learning: ClassVar[Learning] = "reinforcement"

    def scores(self, payoffs: NDArray[np.integer]) -> NDArray[np.float64]:
        return np.asarray(payoffs / np.maximum(payoffs.sum(axis=1, keepdims=True), 1))


@dataclass(frozen=True)
class FirstMatch(_Vote):
    """The first of the matching rules with the highest rank decides."""

    voting: ClassVar = Voting.BEST
    three_way: bool = False  # whether it also gives its `decision`
    kind: Literal["first match"] = "first match"

    def on_device(self, rule: Clause) -> Rule:
        return _stored(rule, prediction=EARLY_EXIT_SCORE + rule.rank, fitness=rule.decision)

    def strength(self, rule: Clause, failed_tests: int) -> int:
        return rule.rank


@dataclass(frozen=True)
class NearestBall(_Vote):
    """The first member's deepest ball decides. Outside them all, each member's nearest votes."""

    voting: ClassVar = Voting.NEAREST
    kind: Literal["nearest ball"] = "nearest ball"

    def on_device(self, rule: Clause) -> Rule:
        score = EARLY_EXIT_SCORE + rule.radius
        return _stored(rule, prediction=score, fitness=rule.votes, experience=rule.member)

    def strength(self, rule: Clause, failed_tests: int) -> int:
        return rule.radius - failed_tests


Aggregation = Annotated[
    MeanPayoff | ShrunkMean | SumOfPoints | FirstMatch | NearestBall,
    pydantic.Field(discriminator="kind"),
]


def _stored(rule: Clause, **numbers: int) -> Rule:
    return NO_RULE._replace(
        care=rule.care, value=rule.value, action=rule.action, numerosity=1, **numbers
    )
