"""How much each column matters to a rule set. The shares sum to 1, or are all 0."""

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, pack_rows
from xcsfpga.rules.ruleset import RuleSet

SHUFFLED_ROWS = 1000


def by_support(rules: RuleSet) -> NDArray[np.float64]:
    """Each rule shares the training rows that it gets right among the columns that it tests."""
    cuts, credit = rules.encoder.cuts, np.zeros(len(rules.encoder.columns))
    for rule, right in zip(rules.rules, rules.of_its_class, strict=True):
        columns = list({cut.column for bit, cut in enumerate(cuts) if rule.care >> bit & 1})
        credit[columns] += right / max(len(columns), 1)
    return _shares(credit)


def by_shuffling(rules: RuleSet, situations: Words) -> NDArray[np.float64]:
    """The predictions that change when a column's answers are taken from other rows."""
    encoder, random = rules.encoder, np.random.RandomState(0)
    rows, others = situations[random.randint(len(situations), size=(2, SHUFFLED_ROWS))]
    masks = pack_rows([[cut.column == at for cut in encoder.cuts] for at in encoder.used_columns])
    mixed = [rows, *(rows & ~mask | others & mask for mask in masks)]
    before, *after = rules.run(np.concatenate(mixed)).actions.reshape(len(mixed), -1)
    credit = np.zeros(len(encoder.columns))
    credit[encoder.used_columns] = np.mean(after != before, axis=1)
    return _shares(credit)


def _shares(credit: NDArray[np.float64]) -> NDArray[np.float64]:
    return credit / float(credit.sum() or 1)
