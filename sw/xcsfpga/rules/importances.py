"""How much each column matters to a rule set. The shares sum to 1, or are all 0."""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet

SHUFFLED_ROWS = 1000


def by_support(rules: RuleSet) -> NDArray[np.float64]:
    """Each rule shares the training rows that it gets right among the columns that it tests."""
    cuts, credit = rules.encoder.cuts, np.zeros(len(rules.encoder.columns))
    for rule, right in zip(rules.rules, rules.correct or rules.support, strict=True):
        columns = list({cut.column for bit, cut in enumerate(cuts) if rule.care >> bit & 1})
        credit[columns] += right / max(len(columns), 1)
    return credit / float(credit.sum() or 1)


def by_shuffling(rules: RuleSet, situations: Words) -> NDArray[np.float64]:
    """The predictions that change when a column's answers are taken from other rows.

    A number counts by the square of its change.
    """
    random, encoder = np.random.RandomState(0), rules.encoder
    rows, others = situations[random.randint(len(situations), size=(2, SHUFFLED_ROWS))]
    mixed = [rows, *(rows & ~mask | others & mask for mask in encoder.column_masks())]
    actions, _, payoffs = predict(rules, np.concatenate(mixed))
    answers = (payoffs[:, 0] if rules.scale else actions).reshape(len(mixed), -1).astype(float)
    changes, credit = answers[1:] - answers[0], np.zeros(len(encoder.columns))
    credit[encoder.used_columns] = np.mean(changes**2 if rules.scale else changes != 0, axis=1)
    return credit / float(credit.sum() or 1)
