"""Few rules, short rules, and short explanations."""

import json
import re

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from xcsfpga import XCSClassifier, load
from xcsfpga.errors import InputError
from xcsfpga.rules.aggregation import MeanPayoff

X, Y = load_digits(return_X_y=True)
TRAIN, TEST = np.arange(len(Y)) % 3 > 0, np.arange(len(Y)) % 3 == 0


def digits(**settings):
    model = XCSClassifier(n_steps=30_000, max_bits=32, random_state=0, **settings)
    return model.fit(X[TRAIN], Y[TRAIN])


@pytest.mark.parametrize("most", [1, 12, 30])
def test_max_rules_is_kept_and_beats_a_tree_of_that_size(most, tmp_path):
    model = digits(max_rules=most)
    assert len(model.rules_) == most and model.rules_.aggregation == MeanPayoff()
    tree = DecisionTreeClassifier(max_leaf_nodes=max(most, 2), random_state=0)
    margin = 0.02 if most > 1 else -0.02
    assert (
        model.score(X[TEST], Y[TEST])
        > tree.fit(X[TRAIN], Y[TRAIN]).score(X[TEST], Y[TEST]) + margin
    )
    model.save(tmp_path / "m.json")
    assert len(load(tmp_path / "m.json").partial_fit(X[:1], Y[:1]).rules_) == most


def test_many_classes_get_a_rule_each():
    rows = np.random.default_rng(0).random((2000, 2))
    labels = 5 * (5 * rows[:, 0]).astype(int) + (5 * rows[:, 1]).astype(int)
    model = XCSClassifier(compact=True, n_steps=30_000, max_bits=32, random_state=0)
    assert model.fit(rows, labels).score(rows, labels) > 0.99 and len(model.rules_) <= 27


def test_every_test_of_a_compact_rule_shuts_out_a_row():
    rules = digits(compact=True).rules_
    situations = rules.encode(X[TRAIN])
    assert 20 < len(rules) <= 100
    for rule, support in zip(rules.rules, rules.support, strict=True):
        for test in (1 << bit for bit in range(32) if rule.care >> bit & 1):
            wider = rule._replace(care=rule.care & ~test, value=rule.value & ~test)
            assert rules.matches(wider, situations).sum() > support


def test_a_printed_rule_names_each_column_once():
    rules = XCSClassifier(n_steps=5000, random_state=0).fit(X[:, 19:22], Y % 2).rules_
    named = [re.findall(r"x\d+", line.condition) for line in rules]
    assert all(len(names) == len(set(names)) for names in named)
    assert sum(map(len, named)) < sum(rule.care.bit_count() for rule in rules.rules)


def test_an_explanation_is_a_few_rules_led_by_one_for_the_prediction():
    model = XCSClassifier(n_steps=30_000, random_state=0).fit(X, Y % 2)
    situation, explanation = model.rules_.encode(X[:1]), model.explain(X[0])
    matching = sum(model.rules_.matches(rule, situation)[0] for rule in model.rules_.rules)
    assert len(explanation.rules) <= 5 < matching == len(explanation.rules) + explanation.others
    assert explanation.rules[0].conclusion == f"class = {model.predict(X[:1])[0]}"
    assert str(explanation).endswith(f"... and {explanation.others} more that match")


def test_max_rules_on_the_command_line_and_bad_values(run):
    assert json.loads(run("train", "mux6", "--set", "max_rules=3", "--json").out)["rules"] == 3
    assert "max_rules must be" in run("train", "mux6", "--set", "max_rules=0", status=1).err
    with pytest.raises(InputError, match="max_rules must be"):
        digits(max_rules=2.5)
