"""Running a rule set, in the reference or on a board."""

import threading
import weakref

import numpy as np

from xcsfpga.bits import Integers, Words
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Predictions
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import MIDDLE_PAYOFF, PAYOFF_MAX
from xcsfpga.reference.compiled import allocating
from xcsfpga.rules.aggregation import MeanPayoff
from xcsfpga.rules.clause import Clause, condition_words
from xcsfpga.rules.ruleset import RuleSet

# Beside this weight, every sum of points up to the limit gives a mean of its own.
BALLAST, MOST_BY_MEAN = 4095, 7000
# Loading rules into the reference takes a hundred times as long as a row does, so each living rule
# set is loaded once. Its scratch space serves one thread at a time.
_LOADED: dict[int, tuple[CpuLearner, threading.Lock]] = {}


def predict(
    rules: RuleSet, situations: Words, device: str = "cpu", with_payoffs: bool = True
) -> Predictions:
    """A number is the only action's payoff. The host fills it in for rows that no rule matches."""
    if str(device).lower() == "cpu":
        learner, lock = _LOADED.get(id(rules)) or _load(rules)
        with lock:
            found = learner.predict(situations, with_payoffs=True)
    elif rules.adds_points and not rules.scale and _most_points(rules) <= MOST_BY_MEAN:
        found = predict_by_mean(rules, situations, device)
    else:
        state = rules.to_state()
        with open_device(device, state.device_needs()) as opened:
            found = opened.predict(state, situations, with_payoffs or bool(rules.scale))
    if rules.scale and rules.adds_points:
        # On a device, the rule that holds the fallback matches every row.
        level = np.flatnonzero(found.payoffs[:, 0] == rules.label_at(0))
        if len(level) and rules.fallback != MIDDLE_PAYOFF:
            matches = [rules.matches(rule, situations[level]) for rule in rules.rules]
            found.matched[level] = np.any(matches, axis=0)
    elif rules.scale and not found.matched.all():
        found.payoffs[~found.matched, 0] = _fill_in(rules, situations[~found.matched])
    return found


def predict_by_mean(rules: RuleSet, situations: Words, device: str) -> Predictions:
    """Add up a scorecard's points with XCS's weighted mean, which even the smallest build has.

    Points become weights of the highest payoff, beside a fixed weight of a payoff of 0.
    """
    weighted = [Clause(0, 0, action, 0, BALLAST) for action in range(rules.actions)]
    for rule in rules.rules:
        # A device's weights are odd.
        parts = [rule.points] if rule.points % 2 else [rule.points - 1, 1]
        weighted += [Clause(*rule[:3], PAYOFF_MAX, weight) for weight in parts if rule.points]
    means = predict(RuleSet.of(rules, weighted, MeanPayoff()), situations, device).payoffs
    sums = -(BALLAST * means // (means - PAYOFF_MAX))
    best = sums.max(axis=1)
    actions = np.where(best > 0, sums.argmax(axis=1), rules.label_at(0)).astype(np.int32)
    return Predictions(actions, best > 0, PAYOFF_MAX - best[:, None] + sums)


def _most_points(rules: RuleSet) -> int:
    actions, points = [rule.action for rule in rules.rules], [rule.points for rule in rules.rules]
    return int(np.bincount(np.array(actions, int), points).max(initial=0))


def _load(rules: RuleSet) -> tuple[CpuLearner, threading.Lock]:
    _LOADED[id(rules)] = loaded = CpuLearner(rules.to_state()), threading.Lock()
    weakref.finalize(rules, _LOADED.pop, id(rules), None)
    return loaded


def _fill_in(rules: RuleSet, situations: Words) -> Integers | int:
    if rules.fallback is not None:
        return rules.fallback
    payoffs, weights = np.array([(rule.payoff, rule.weight) for rule in rules.rules], np.int32).T
    care, value = condition_words(rules.rules, rules.inputs)
    columns = rules.encoder.column_masks()
    return _mean_of_nearest(care, value, payoffs.copy(), weights.copy(), columns, situations)


@allocating
def _mean_of_nearest(
    care: Words,
    value: Words,
    predictions: Integers,
    weights: Integers,
    columns: Words,
    situations: Words,
) -> Integers:
    """For each row, the weighted mean prediction of the rules that it fails in fewest columns.

    `columns` has a mask of each column's inputs.
    """
    means = np.empty(len(situations), np.int32)
    for row in range(len(situations)):
        fewest, weighted, total = len(columns), 0, 0
        for rule in range(len(care)):
            count = 0
            for mask in columns:
                failed = np.uint64(0)
                for word in range(len(mask)):
                    wrong = (situations[row, word] & care[rule, word]) ^ value[rule, word]
                    failed |= wrong & mask[word]
                count += failed != 0
                if count > fewest:
                    break
            if count < fewest:
                fewest, weighted, total = count, 0, 0
            if count == fewest:
                weighted += weights[rule] * predictions[rule]
                total += weights[rule]
        means[row] = weighted // total
    return means
