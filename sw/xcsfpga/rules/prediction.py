"""Running a rule set, in the reference or on a board."""

import threading
import weakref

import numpy as np

from xcsfpga.bits import Integers, Words
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Predictions
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import MIDDLE_PAYOFF
from xcsfpga.reference.compiled import allocating
from xcsfpga.rules.clause import condition_words
from xcsfpga.rules.ruleset import RuleSet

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
