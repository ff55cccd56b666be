"""Class probabilities from rules. The likeliest class is always the one that is predicted."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

Floats = NDArray[np.float64]

CALIBRATION_ROWS = 2000
FLOORS, POWERS = np.logspace(-3.5, -0.5, 7), np.geomspace(0.25, 2, 10)
# Rules fit their training rows better than new ones, so a label is doubted this much over √rows.
DOUBT = 0.5
LEAST_POWER, MOST_POWER, BISECTIONS = 1e-4, 1e3, 16


class Calibration(NamedTuple):
    """A class's probability goes with a power of its score's odds, which `floor` keeps finite.

    It also goes with the class's size, to the power `prior`. So where the scores tell nothing, the
    probabilities can be the classes' shares.
    """

    floor: float = 0.01
    power: float = 1.0
    prior: float = 0.0
    # How far an unmatched row is like the unmatched training rows, rather than like all of them.
    trust: float = 1.0

    @classmethod
    def on(cls, rules: RuleSet, samples: Samples) -> Self:
        """For rules that were tried on no other rows: the least log loss on their training rows."""
        rows = np.random.RandomState(0).permutation(len(samples.labels))[:CALIBRATION_ROWS]
        _, matched, payoffs = predict(rules, samples.situations[rows])
        if not matched.any():
            return cls()
        scores, classes = rules.aggregation.scores(payoffs[matched]), len(rules.classes)
        doubt = DOUBT / np.sqrt(len(samples.labels))
        truth = np.eye(classes)[samples.labels[rows][matched]] * (1 - doubt) + doubt / classes
        tried = (cls(floor, power) for floor in FLOORS for power in POWERS)
        return max(tried, key=lambda each: np.sum(truth * log_softmax(each.logits(scores))))

    @classmethod
    def for_accuracy(cls, scores: Floats, share_right: float) -> Self:
        """The one that is, on average over these scores, as sure as that share."""
        low, high, odds = LEAST_POWER, MOST_POWER, cls().logits(scores)
        behind = np.ascontiguousarray((odds - odds.max(axis=1, keepdims=True)).T)
        for _ in range(BISECTIONS):
            power = (low * high) ** 0.5
            too_sure = (1 / np.exp(power * behind).sum(axis=0)).sum() > share_right * len(odds)
            low, high = (low, power) if too_sure else (power, high)
        return cls(power=low)

    def logits(self, scores: Floats, class_counts: Sequence[float] = ()) -> Floats:
        logits = self.power * np.log((scores + self.floor) / (1 - scores + self.floor))
        if self.prior and len(class_counts):
            logits += self.prior * np.log(class_shares(class_counts))
        return logits

    def probabilities(self, scores: Floats, class_counts: Sequence[float] = ()) -> Floats:
        """For rows that a rule matches, from their `Aggregation.scores`."""
        shares = np.exp(log_softmax(self.logits(scores, class_counts)))
        return led_by(scores.argmax(axis=1), shares)

    def of_unmatched(self, rules: RuleSet) -> Floats:
        shares = fallback_shares(rules)
        if self.trust == 1 or not any(rules.class_counts):
            return shares
        shares = self.trust * shares + (1 - self.trust) * class_shares(rules.class_counts)
        return np.asarray(led_by(np.array([rules.fallback]), shares[None])[0])


def log_softmax(logits: Floats) -> Floats:
    behind = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(behind - np.log(np.exp(behind).sum(axis=1, keepdims=True)))


def class_shares(counts: Sequence[float] | Floats) -> Floats:
    # A class with no row is unlikely, but not impossible.
    shares: Floats = np.maximum(np.array(counts, float), 1 / len(counts))
    return shares / float(shares.sum())


def fallback_shares(rules: RuleSet) -> Floats:
    """Each class's share of the training rows from which the fallback comes."""
    counts = rules.unmatched if any(rules.unmatched) else rules.class_counts
    # Format 1 kept no counts.
    return class_shares(counts if any(counts) else np.eye(len(rules.classes))[rules.fallback])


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
    if not len(behind):
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))
    shares = shares.copy()
    # The rows that are raised keep their order, for those who rank rows by a probability.
    own = behind, actions[behind]
    shares[own] = shares[behind].max(axis=1) * (1 + 1e-9) + 1e-6 * shares[own]
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
