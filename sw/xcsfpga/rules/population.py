"""An XCS population as rules, in the order in which they are worth reading."""

from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np

from xcsfpga.formats import MIDDLE_PAYOFF, POINTS_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.rules.aggregation import Aggregation, MeanPayoff, ShrunkMean, SumOfPoints
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.state import LearnerState, Rule

PROVEN_EXPERIENCE = 100


def aggregation_of(parameters: Parameters) -> Aggregation:
    if parameters.points:
        return SumOfPoints()
    return ShrunkMean() if parameters.supervised else MeanPayoff()


def population_rules(schema: Schema, state: LearnerState) -> RuleSet:
    """Not yet counted. Rules for classes come by fitness, and those against their class last."""
    if state.parameters.points:
        rules = RuleSet.of(schema, _with_points(state), SumOfPoints())
        return replace(rules, fallback=MIDDLE_PAYOFF if schema.scale else state.fallback)

    def standing(rule: Rule) -> tuple[bool, int]:
        proof = min(rule.experience, PROVEN_EXPERIENCE)
        return Clause.of(rule).is_low, -rule.fitness * rule.numerosity * proof

    found = state.rules.values() if schema.scale else sorted(state.rules.values(), key=standing)
    rules = RuleSet.of(schema, [*map(Clause.of, found)], aggregation_of(state.parameters))
    return replace(rules, fallback=None if schema.scale and found else state.fallback)


def _with_points(state: LearnerState) -> list[Clause]:
    """Twins become one rule, if a device could hold it. A rule with no points has no say."""
    points, apart = Counter[tuple[int, int, int]](), []
    for rule in state.rules.values():
        if abs(points[rule[:3]] + rule.points) <= POINTS_MAX:
            points[rule[:3]] += rule.points
        else:
            apart.append((rule[:3], rule.points))
    return [Clause(*rule, points=each) for rule, each in [*points.items(), *apart] if each]


def best_first(rules: RuleSet) -> RuleSet:
    """Sort a counted population by its record, where fitness alone would mislead.

    A regressor's rules come by weight × support. Supervised rules come one class at a time, and
    within a class by weight × (correct rows - wrong rows): weight alone is highest for rules of one
    row, which have a niche to themselves. Points count as a weight.
    """
    weights = np.array([abs(rule.points) or rule.weight for rule in rules.rules])
    support = np.array(rules.support)
    if rules.scale:
        return rules.in_order(np.argsort(-weights * support, kind="stable").tolist())
    if isinstance(rules.aggregation, MeanPayoff):
        return rules
    ranked = np.argsort(weights * (support - 2 * np.array(rules.correct)), kind="stable").tolist()
    turns = [count() for _ in rules.classes]
    return rules.in_order(sorted(ranked, key=lambda index: next(turns[rules.rules[index].action])))
