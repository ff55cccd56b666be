"""How much each column matters to a rule set. The shares sum to 1, or are all 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, pack_rows
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.rules.ruleset import RuleSet

SHUFFLED_ROWS = 1000
Predict = Callable[[Words], NDArray[Any]]


def by_support(rules: RuleSet) -> NDArray[np.float64]:
    """Each rule shares the training rows that it gets right among the columns that it tests."""
    cuts, credit = rules.encoder.cuts, np.zeros(len(rules.encoder.columns))
    for rule, right in zip(rules.rules, rules.of_its_class, strict=True):
        columns = list({cut.column for bit, cut in enumerate(cuts) if rule.care >> bit & 1})
        credit[columns] += right / max(len(columns), 1)
    return _shares(credit)


def by_shuffling(rules: RuleSet, situations: Words) -> NDArray[np.float64]:
    """The predictions that change when a column's answers are taken from other rows."""
    changes = _changes(rules.encoder, situations, lambda rows: rules.run(rows).actions)
    return _shares(np.mean(changes != 0, axis=1))


def by_shuffling_values(
    encoder: Encoder, situations: Words, predict: Predict
) -> NDArray[np.float64]:
    """The same for numbers, by the square of the change."""
    changes = _changes(encoder, situations, predict)
    return _shares(np.mean((changes / (np.abs(changes).max() or 1)) ** 2, axis=1))


def column_masks(encoder: Encoder) -> Words:
    """The inputs of each column that is used."""
    return pack_rows([[cut.column == at for cut in encoder.cuts] for at in encoder.used_columns])


def _changes(encoder: Encoder, situations: Words, predict: Predict) -> NDArray[np.float64]:
    """[column, row]"""
    random = np.random.RandomState(0)
    rows, others = situations[random.randint(len(situations), size=(2, SHUFFLED_ROWS))]
    mixed = [rows, *(rows & ~mask | others & mask for mask in column_masks(encoder))]
    before, *after = predict(np.concatenate(mixed)).reshape(len(mixed), -1)
    changes = np.zeros((len(encoder.columns), SHUFFLED_ROWS))
    changes[encoder.used_columns] = np.array(after) - before
    return changes


def _shares(credit: NDArray[np.float64]) -> NDArray[np.float64]:
    return credit / float(credit.sum() or 1)
