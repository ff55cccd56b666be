"""Few rules, short rules, and short explanations."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from xcsfpga import XCSClassifier, XCSRegressor, load
from xcsfpga.bits import pack_rows
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import InputError
from xcsfpga.rules.aggregation import SumOfPoints
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.compaction import compact
from xcsfpga.rules.counting import counted
from xcsfpga.rules.payoff_scale import PayoffScale
from xcsfpga.rules.prediction import MOST_BY_MEAN, predict, predict_by_mean
from xcsfpga.rules.probabilities import Calibration
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

X, Y = load_digits(return_X_y=True)
TRAIN, TEST = np.arange(len(Y)) % 3 > 0, np.arange(len(Y)) % 3 == 0


def digits(**settings):
    model = XCSClassifier(n_steps=30_000, max_bits=32, random_state=0, **settings)
    return model.fit(X[TRAIN], Y[TRAIN])


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, 12, 30])
def test_max_rules_is_kept_and_beats_a_tree_of_that_size(most, tmp_path):
    model = digits(max_rules=most)
    assert len(model.rules_) == most and isinstance(model.rules_.aggregation, SumOfPoints)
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


def on_bits(bits, y, seeds=(), **settings):
    """A scorecard for a table of bits, and its predictions. Floats make it a regressor's."""
    scale = PayoffScale.of(y) if y.dtype == float else None
    classes = () if scale else tuple(range(y.max() + 1))
    population = RuleSet(Encoder.of_bits(bits.shape[1]), "y", classes, scale, rules=tuple(seeds))
    samples = Samples(pack_rows(bits), population.labels(y))
    rules = counted(compact(population, samples, **settings), samples)
    found = predict(rules, samples.situations)
    return rules, scale.values(found.payoffs[:, 0]) if scale else found.actions


def random_bits(rows, inputs):
    return np.random.RandomState(rows).randint(2, size=(rows, inputs))


@pytest.mark.parametrize("learning", ["supervised", "points"])
@pytest.mark.parametrize("max_tests", [1, 2])
def test_no_rule_exceeds_max_tests(max_tests, learning):
    random = np.random.RandomState(0)
    rows = random.rand(400, 6)
    labels = (rows.sum(axis=1) > 3) ^ (random.rand(400) < 0.2)
    model = XCSClassifier(compact=True, max_tests=max_tests, learning=learning, n_steps=3000)
    rules = model.set_params(random_state=0).fit(rows, labels).rules_.rules
    assert max(rule.care.bit_count() for rule in rules) == max_tests


@pytest.mark.parametrize("kind", [int, float])
def test_a_long_seed_is_cut_down_and_no_rule_rests_on_a_few_rows(kind):
    bits = random_bits(1000, 12)
    bits[:4] = [1] * 8 + [0] * 4
    y = (bits[:, :8].all(axis=1) | (bits[:, 8] & bits[:, 9])).astype(kind)
    assert 2 < bits[:, :8].all(axis=1).sum() < 10
    seeds, weights = [Clause(255, 255, int(kind is int))], 1.0 + 30 * bits[:, :8].all(axis=1)
    for most in 3, 8:
        rules, _ = on_bits(bits, y, seeds, max_tests=most, weights=weights)
        assert min(rules.support) >= 10
        assert max(rule.care.bit_count() for rule in rules.rules) <= most


def test_a_class_of_three_rows_and_a_table_of_four_are_learned():
    y = (np.arange(900) < 3).astype(int)
    bits = np.column_stack([y, random_bits(900, 3)])
    assert (on_bits(bits, y, weights=1.0 + 99 * y)[1] == y).all()
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert on_bits(bits, np.array([0, 0, 0, 1]))[1].tolist() == [0, 0, 0, 1]


def test_the_population_leads_to_rules_that_no_single_test_hints_at():
    bits = np.arange(1024)[:, None] >> np.arange(10) & 1
    y = bits[:, :4].sum(axis=1) % 2
    seeds = [Clause(31, value, value.bit_count() % 2) for value in range(16)]
    rules, predicted = on_bits(bits, y, seeds)
    assert (
        (predicted == y).all() and len(rules) <= 16 and all(rule.care < 16 for rule in rules.rules)
    )
    assert not on_bits(bits, y)[0].rules


def test_ten_points_stand_for_odds_of_ten_to_one():
    bits, chance = random_bits(20_000, 1), np.random.RandomState(1).rand(20_000)
    rules, _ = on_bits(bits, (chance < np.where(bits[:, 0], 10 / 11, 1 / 5)).astype(int))
    assert [rules.explain([bit]).payoffs for bit in (0, 1)] == [{0: 6, 1: 0}, {0: 0, 1: 10}]
    scores = rules.aggregation.scores(predict(rules, pack_rows([[0], [1]])).payoffs)
    assert Calibration().probabilities(scores)[:, 1] == pytest.approx([1 / 5, 10 / 11], abs=0.02)


def test_coin_flips_get_no_rule_with_a_test():
    labels = np.random.RandomState(1).randint(2, size=300)
    assert not any(rule.care for rule in on_bits(random_bits(300, 12), labels)[0].rules)


def test_weights_decide_a_close_case_and_a_weight_of_0_hides_a_row():
    bits, y = np.zeros((300, 1), int), (np.arange(300) < 100).astype(int)
    assert not on_bits(bits, y)[1].any() and on_bits(bits, y, weights=1.0 + 5 * y)[1].all()
    assert on_bits(bits, y, weights=1.0 * y)[1].all()
    assert not on_bits(bits, y, weights=0.0 * y)[0].rules


def test_a_numbers_points_are_round_in_its_unit():
    bits = random_bits(2000, 5)
    rules, predicted = on_bits(bits, y := bits @ np.array([20.0, 30, 45, 12.5, 61]))
    assert rules.to_frame().points.abs().tolist() == [61, 45, 30, 20, 12.5]
    np.testing.assert_allclose(predicted, y, atol=0.02)


def test_only_the_sum_is_kept_within_the_targets_range():
    both = Clause(1, 1, points=20_000), Clause(2, 2, points=30_000)
    rules = RuleSet(Encoder.of_bits(2), "y", (), PayoffScale(0, 32_767), False, both, SumOfPoints())
    rules = replace(rules, fallback=-10_000)
    found = predict(rules, pack_rows([[0, 0], [1, 0], [0, 1], [1, 1]]))
    assert found.payoffs[:, 0].tolist() == [0, 10_000, 20_000, 32_767]
    assert found.matched.tolist() == [False, True, True, True]
    assert str(rules).endswith("to -10000, and keep the sum between 0 and 32767\nOTHERWISE y = 0")
    assert rules.explain([1, 1]).sums == (
        "y = -10000 + 30000 + 20000 = 40000, which is kept at 32767",
    )


def test_a_step_of_the_whole_range_is_one_rule_and_other_rows_are_unmatched():
    rows = np.random.RandomState(0).rand(300, 2)
    high = (rows > 0.5).all(axis=1)
    model = XCSRegressor(compact=True, cuts={"x0": [0.5], "x1": [0.5]}, n_steps=500)
    assert [line.conclusion for line in model.fit(rows, 8.0 * high).rules_] == ["+8 for y"]
    assert (model.predict(rows) == 8 * high).all() and (model.unmatched(rows) == ~high).all()
    assert str(model.explain([1, 1])).endswith("\ny = 0 + 8 = 8")


def test_a_build_without_points_gives_the_same_sums_by_its_mean():
    bits = np.arange(1 << 13)[:, None] >> np.arange(13) & 1
    points = [1 << bit for bit in range(12)] + [MOST_BY_MEAN - 4095]
    counting = [Clause(1 << bit, 1 << bit, 2, points=each) for bit, each in enumerate(points)]
    tying = Clause(3, 2, 0, points=2)
    rules = RuleSet(
        Encoder.of_bits(13), "y", (0, 1, 2), None, False, (*counting, tying), SumOfPoints(), 1
    )
    expected = predict(rules, situations := pack_rows(bits))
    assert expected.actions[:3].tolist() == [1, 2, 0]
    np.testing.assert_equal(predict_by_mean(rules, situations, "cpu"), expected)


def test_an_explanation_adds_up_each_leading_class():
    model = digits(compact=True)
    for row, predicted in zip(X[:20], model.predict(X[:20]), strict=True):
        explanation = model.explain(row)
        points = [
            each.points for each in explanation.rules if each.conclusion[-1] == str(predicted)
        ]
        assert not explanation.others and sum(points) == max(explanation.payoffs.values())
        assert explanation.sums[0].startswith(
            f"Points for {predicted}: {' + '.join(map(str, points))}"
        )
        assert explanation.sums[0].endswith(f" {sum(points)}")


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
