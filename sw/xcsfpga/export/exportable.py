"""What the C and the Verilog of a model share."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from xcsfpga.errors import InputError
from xcsfpga.formats import Voting
from xcsfpga.learners.rule_estimator import RuleEstimator
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.ruleset import RuleSet

# What the two back ends tell apart: POINTS, or the name of a `Voting`.
POINTS = "POINTS"


def exportable_rules(model: Any) -> RuleSet:
    """In the order in which they are tried."""
    if not isinstance(model, RuleEstimator):
        raise InputError(
            "Only a classifier or an XCS regressor can be exported, and this model is a "
            f"{type(model).__name__}."
        )
    model.used_columns()  # which refuses a model that is not fitted
    if not isinstance(rules := model.rules_, RuleSet):
        raise InputError('Covers on a sphere cannot be exported. Fit with encoding="binary".')
    if rules.aggregation.voting != Voting.BEST:
        return rules
    return rules.in_order(sorted(range(len(rules)), key=lambda at: -rules.rules[at].rank))


def voting_of(rules: RuleSet) -> str:
    return POINTS if rules.adds_points else rules.aggregation.voting.name


def needed_cuts(rules: RuleSet) -> dict[int, list[int]]:
    """By column, the numbers of the cuts that some rule tests."""
    needed: dict[int, list[int]] = {}
    for bit in bits_of(reduce(or_, (rule.care for rule in rules.rules), 0)):
        needed.setdefault(rules.encoder.cuts[bit].column, []).append(bit)
    return dict(sorted(needed.items()))


def bits_of(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def tests_of(rules: Sequence[Clause]) -> int:
    return sum(rule.care.bit_count() for rule in rules)
