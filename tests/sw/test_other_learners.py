import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import xcsfpga as x
from xcsfpga.errors import CapacityError, InputError
from xcsfpga.learners.covering.covers import _cover
from xcsfpga.learners.registry import CLASSIFIERS

X, Y = load_iris(return_X_y=True, as_frame=True)
ESTIMATORS = [
    x.RuleTuningClassifier(n_generations=30),
    x.CoveringClassifier(),
    x.CoveringClassifier(encoding="binary"),
    x.BoostedCoveringClassifier(n_estimators=3),
    x.BoostedCoveringClassifier(n_estimators=3, encoding="binary"),
    x.ThreeWayClassifier(),
    x.MinCostReducer(),
    x.GEPClassifier(n_generations=40),
    x.GEPRegressor(n_generations=40),
]


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_check_estimator(estimator, check_estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_save_and_load(estimator, tmp_path):
    model = type(estimator)(**estimator.get_params() | {"random_state": 0}).fit(X, Y)
    model.save(tmp_path / "model.json")
    copy, use = (
        x.load(tmp_path / "model.json"),
        "predict" if hasattr(model, "predict") else "transform",
    )
    np.testing.assert_array_equal(getattr(copy, use)(X * 1.05), getattr(model, use)(X * 1.05))
    assert copy.get_params() == model.get_params()
    assert str(getattr(copy, "rules_", "")) == str(getattr(model, "rules_", ""))


@pytest.mark.parametrize("algorithm", list(CLASSIFIERS)[1:])
def test_sim_predicts_as_cpu_does(run, algorithm):
    messy = X.assign(tint=["red", "blue", None] * 50, kind=Y.map("abc".__getitem__))
    messy.iloc[::7, 2] = np.nan
    messy.to_csv("t.csv", index=False)
    binary = ["--set", "encoding=binary"] * ("covering" in algorithm)
    facts = json.loads(
        run("train", "t.csv", "--algorithm", algorithm, *binary, "-o", "m.json", "--json").out
    )
    assert facts["accuracy"] > 0.8 and "IF " in run("rules", "m.json").out
    cpu, sim = (
        run("predict", "m.json", "t.csv", "--device", device).out for device in ("cpu", "sim")
    )
    assert cpu == sim and cpu.startswith(
        "prediction,decision" if algorithm == "three-way" else "prediction\n"
    )
    assert (
        "--ensemble"
        in run("predict", "m.json", "t.csv", "--device", "sim:icebreaker", status=1).err
    )


def test_the_published_covering_example():
    flat = np.array([(-1, 0), (0, 0), (0, -1), (-2, -2), (-2, -1), (-2, 0), (0, 1), (1, 1)], float)
    points = np.column_stack([flat, np.sqrt(8 - (flat**2).sum(axis=1))])
    assert [_cover(points[i], points[:4], points[4:], False)[0] for i in (2, 3)] == pytest.approx(
        [6.5, 7]
    )
    labels = [1] * 4 + [2] * 4
    for seed in range(10):
        model = x.CoveringClassifier(scale=False, shift=False, random_state=seed).fit(flat, labels)
        assert model.predict(flat).tolist() == labels and not model.rejected(flat).any()


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_plain_covering_reaches_92_percent(load):
    splits = ShuffleSplit(30, test_size=0.25, random_state=0)
    assert (
        cross_val_score(
            x.CoveringClassifier(random_state=0), *load(return_X_y=True), cv=splits
        ).mean()
        >= 0.92
    )


@pytest.mark.parametrize("encoding", ["sphere", "binary"])
def test_identical_rows_with_different_labels(encoding):
    model = x.BoostedCoveringClassifier(encoding=encoding, random_state=0)
    assert model.fit([[0], [0], [0], [1]], list("abba")).predict([[0], [1]]).tolist() == ["b", "a"]
    assert not model.rejected([[0], [1]]).any()
    assert model.fit([[5]] * 3, list("abb")).predict([[5]]).tolist() == ["b"]


def test_a_model_that_cannot_run_on_a_device_says_why():
    with pytest.raises(InputError, match='encoding="binary"'):
        x.CoveringClassifier().fit(X, Y).set_params(device="sim").predict(X)
    wide = np.random.RandomState(0).rand(200, 60)
    with pytest.raises(CapacityError, match="max_bits=32"):
        x.CoveringClassifier(encoding="binary", max_bits=50, device="sim:ulx3s-12f").fit(
            wide, wide[:, 0] > wide[:, 1]
        ).predict(wide)


def test_tuning_shows_each_rule_before_and_after():
    sources = [DecisionTreeClassifier(), RandomForestClassifier(5)]
    model = x.RuleTuningClassifier(sources, max_bits=6, random_state=0).fit(X, Y)
    changes = model.changes_
    assert set(changes.source) == set(model.source_accuracy_) and len(model.source_accuracy_) == 2
    assert {line.condition for line in model.rules_} == set(changes.after) - {"(dropped)"}
    assert len(model.rules_) < len(changes) and model.score(X, Y) > 0.94
    assert len(model.rules_.encoder.cuts) <= 6
    with pytest.raises(InputError, match="scikit-learn classifiers"):
        x.RuleTuningClassifier("tree").fit(X, Y)


def test_tuned_rules_seed_xcs_on_the_chip(run):
    pd.concat([X, Y], axis=1).to_csv("t.csv", index=False)
    tuned = x.RuleTuningClassifier(random_state=0).fit(X, Y)
    assert (
        x.XCSClassifier(initial_rules=tuned.rules_, n_steps=1, random_state=0).fit(X, Y).score(X, Y)
        > 0.93
    )
    cpu, sim = (
        x.XCSClassifier(
            initial_rules=tuned.rules_,
            n_steps=500,
            population_size=100,
            device=device,
            random_state=0,
        ).fit(X, Y)
        for device in ("cpu", "sim")
    )
    assert cpu.state_ == sim.state_
    run("train", "t.csv", "--algorithm", "gep", "-o", "gep.json")
    run("train", "t.csv", "--set", "initial_rules=gep.json", "--steps", 1, "-o", "xcs.json")
    seeds, seeded = (x.load(name) for name in ("gep.json", "xcs.json"))
    assert {rule[:3] for rule in seeded.rules_.rules} == {rule[:3] for rule in seeds.rules_.rules}
    assert (seeded.predict(X) == Y.astype(str)).mean() > 0.9
    with pytest.raises(InputError, match="Hamming"):
        x.XCSClassifier(initial_rules=x.CoveringClassifier(encoding="binary").fit(X, Y).rules_).fit(
            X, Y
        )


@pytest.mark.parametrize(
    "model",
    [x.RuleTuningClassifier(n_generations=100), x.GEPClassifier(n_generations=100)],
    ids=str,
)
def test_a_long_table_keeps_its_class_shares(model):
    # The rare class is likelier where the first bit is 1, but never the likeliest.
    random = np.random.RandomState(0)
    bits = random.randint(2, size=(40_000, 2))
    rare = random.rand(len(bits)) < np.where(bits[:, 0], 0.25, 0.01)
    assert not model.set_params(random_state=0).fit(bits, rare).predict(bits).any()
