"""Class probabilities from rules. The likeliest class is always the one that is predicted."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from xcsfpga.bits import Integers, Words
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

Floats = NDArray[np.float64]

CALIBRATION_ROWS = 2000
FLOORS, POWERS = np.logspace(-3.5, -0.5, 7), np.geomspace(0.25, 2, 10)
# Rules fit their training rows better than new ones, so a label is doubted this much over √rows.
DOUBT = 0.5


class Calibration(NamedTuple):
    """A class's probability goes with a power of its score's odds, which `floor` keeps finite."""

    floor: float = 0.01
    power: float = 1.0

    @classmethod
    def on(cls, rules: RuleSet, samples: Samples) -> Self:
        """The one with the least log loss on some of these rows."""
        rows = np.random.RandomState(0).permutation(len(samples.labels))[:CALIBRATION_ROWS]
        _, matched, payoffs = predict(rules, samples.situations[rows])
        if not matched.any():
            return cls()
        scores, classes = rules.aggregation.scores(payoffs[matched]), len(rules.classes)
        doubt = DOUBT / np.sqrt(len(samples.labels))
        truth = np.eye(classes)[samples.labels[rows][matched]] * (1 - doubt) + doubt / classes
        tried = (cls(floor, power) for floor in FLOORS for power in POWERS)
        return max(tried, key=lambda each: np.sum(truth * log_softmax(each._logits(scores), 1)))

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(softmax(self._logits(scores), axis=1))

    def _logits(self, scores: Floats) -> Floats:
        return self.power * np.log((scores + self.floor) / (1 - scores + self.floor))


def fallback_shares(rules: RuleSet) -> Floats:
    """Each class's share of the training rows from which the fallback comes."""
    counts = np.array(rules.unmatched if any(rules.unmatched) else rules.class_counts, float)
    # Format 1 kept no counts.
    counts = counts if counts.any() else np.eye(len(rules.classes))[rules.fallback]
    # A class with no such row is unlikely, but not impossible.
    shares: Floats = np.maximum(counts, 1 / len(counts))
    return shares / float(shares.sum())


def of_first_match(rules: RuleSet, situations: Words) -> Floats:
    """For rules of which the first decides: its smoothed precision, and the rest by class size."""
    sizes = np.array(rules.class_counts or (0,) * len(rules.classes)) + 1.0
    shares = np.tile(fallback_shares(rules), (len(situations), 1))
    actions = np.full(len(situations), rules.fallback, np.int32)
    records = zip(rules.rules, rules.support, rules.correct, strict=True)
    for rule, support, right in reversed(list(records)):
        rows, precision = rules.matches(rule, situations), (right + 1) / (support + 2)
        shares[rows] = (1 - precision) * sizes / (sizes.sum() - sizes[rule.action])
        shares[rows, rule.action], actions[rows] = precision, rule.action
    return led_by(actions, shares)


def led_by(actions: Integers, shares: Floats) -> Floats:
    """Shares that sum to 1, with each row's predicted class raised to the top where it is not."""
    behind = np.flatnonzero(shares.argmax(axis=1) != actions)
    shares = shares.copy()
    shares[behind, actions[behind]] = shares[behind].max(axis=1) * (1 + 1e-6)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
