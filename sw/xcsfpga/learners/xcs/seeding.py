"""An XCS population that starts from another learner's rules."""

import os
from dataclasses import replace

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import InputError
from xcsfpga.formats import FITNESS_MAX, PAYOFF_MAX, POINTS_MAX
from xcsfpga.io.column import Column
from xcsfpga.io.sheet import Sheet
from xcsfpga.learners.registry import load
from xcsfpga.rules.aggregation import MeanPayoff, NearestBall, SumOfPoints
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.counting import counted
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState

# Enough that XCS neither averages a rule's record away nor takes it for proven.
EXPERIENCE = 10


def find_rules(given: object) -> RuleSet:
    rules = getattr(load(given), "rules_", None) if isinstance(given, str | os.PathLike) else given
    if not isinstance(rules, RuleSet):
        raise InputError(
            "initial_rules must be the rules_ of a model with ternary rules, or its path."
        )
    if isinstance(rules.aggregation, NearestBall):
        raise InputError("initial_rules must be ternary rules. Hamming balls are not.")
    return rules


def for_table(rules: RuleSet, sheet: Sheet) -> RuleSet:
    """The same rules over this table's columns, in its order."""
    encoder = rules.encoder
    if not sheet.named:
        return rules
    places = sheet.locate(encoder.columns, encoder.used_columns)
    columns = [Column(name, "number") for name in sheet.names]
    for index, place in places.items():
        columns[place] = replace(encoder.columns[index], name=sheet.names[place], named=True)
    cuts = [replace(cut, column=places[cut.column]) for cut in encoder.cuts]
    return replace(rules, encoder=Encoder.testing(columns, cuts))


def seeded(empty: LearnerState, rules: RuleSet, samples: Samples) -> LearnerState:
    """Each rule starts with the prediction and error that it has on the samples."""
    if len(rules) > empty.parameters.population_size:
        raise InputError(
            f"initial_rules has {len(rules)} rules. Set population_size to at least that."
        )
    if empty.parameters.points:
        loaded = _adding_up(rules, samples, empty.parameters.margin).to_state(empty.parameters)
        if len(loaded.rules) > empty.parameters.population_size:
            raise InputError(
                f"Set population_size to at least {len(loaded.rules)} for these rules."
            )
        return replace(empty, rules=loaded.rules, micro_slots=loaded.micro_slots)
    if rules.scale and rules.adds_points:
        rules = replace(
            rules, rules=tuple(_with_mean(rules, each, samples) for each in rules.rules)
        )
    rules = counted(replace(rules, aggregation=MeanPayoff()), samples)
    loaded, population = rules.to_state(empty.parameters), {}
    for slot, rule in loaded.rules.items():
        if rules.scale:
            prediction, error = rule.prediction, rules.errors[slot]
        else:
            share = rules.correct[slot] / rules.support[slot] if rules.support[slot] else 0.5
            prediction, error = round(share * PAYOFF_MAX), 2 * share * (1 - share) * PAYOFF_MAX
        population[slot] = rule._replace(
            prediction=prediction,
            error=round(error),
            fitness=FITNESS_MAX // 2,
            experience=EXPERIENCE,
        )
    return replace(empty, rules=population, micro_slots=loaded.micro_slots)


def _adding_up(rules: RuleSet, samples: Samples, margin: int) -> RuleSet:
    """With a population's points. Rules that had none share a margin, or a payoff, out."""
    if isinstance(rules.aggregation, SumOfPoints):
        # A number's points are steps of payoff, whatever made them.
        worth = 1 if rules.scale else rules.aggregation.worth
        points = [rule.points * worth for rule in rules.rules]
    else:
        rules = counted(replace(rules, aggregation=MeanPayoff()), samples)
        matching = max(sum(rules.support) / len(samples.labels), 1)
        if rules.scale:
            rules = replace(rules, fallback=(mean := round(samples.labels.mean())))
            wholes = [float(rule.payoff - mean) for rule in rules.rules]
        else:
            records = zip(rules.correct, rules.support, strict=True)
            wholes = [margin * (right / (support + 1)) ** 2 for right, support in records]
        points = [round(each / matching) for each in wholes]
    clauses = (
        Clause(*rule[:3], points=each if rules.scale else min(each, POINTS_MAX))
        for rule, each in zip(rules.rules, points, strict=True)
    )
    return replace(rules, rules=tuple(clauses), aggregation=SumOfPoints())


def _with_mean(rules: RuleSet, rule: Clause, samples: Samples) -> Clause:
    labels = samples.labels[rules.matches(rule, samples.situations)]
    return Clause(*rule[:3], payoff=round((labels if len(labels) else samples.labels).mean()))
