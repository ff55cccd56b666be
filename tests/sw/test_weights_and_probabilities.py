"""What scikit-learn's users expect: sample weights, probabilities and importances."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import xcsfpga as x
from xcsfpga.errors import InputError
from xcsfpga.learners.xcs.online import OnlineLearner
from xcsfpga.rules.prediction import predict
from xcsfpga.state import LearnerState

RANDOM = np.random.default_rng(0)
X = RANDOM.random((1600, 4))
Y = np.where(RANDOM.random(1600) < 0.15, RANDOM.integers(3, size=1600), (3 * X[:, 2]).astype(int))
TRAIN, TEST = slice(600), slice(600, None)
SMALL = {"random_state": 0, "max_bits": 12}
RULE_LEARNERS = {
    "xcs": x.XCSClassifier(n_steps=20_000, **SMALL),
    "compact": x.XCSClassifier(n_steps=20_000, compact=True, **SMALL),
    "tuned": x.RuleTuningClassifier(DecisionTreeClassifier(max_depth=3), n_generations=30, **SMALL),
    "three-way": x.ThreeWayClassifier(**SMALL),
    "gep": x.GEPClassifier(n_generations=40, **SMALL),
}
LEARNERS = RULE_LEARNERS | {"boosted": x.BoostedCoveringClassifier(n_estimators=7, **SMALL)}


@pytest.fixture(scope="module")
def fitted():
    return {name: clone(each).fit(X[TRAIN], Y[TRAIN]) for name, each in LEARNERS.items()}


@pytest.mark.parametrize("name", LEARNERS)
def test_probabilities_lead_with_the_prediction_and_survive_saving(name, fitted, tmp_path):
    model, rows = fitted[name], np.vstack([X[TEST], [[np.nan] * 4, [9] * 4]])
    shares = model.predict_proba(rows)
    assert shares.min() > 0 and shares.sum(axis=1) == pytest.approx(1)
    assert (shares.argmax(axis=1) == model.predict(rows)).all()
    # Knowing the classes' sizes gives 1.10, and knowing the truth 0.39.
    assert log_loss(Y[TEST], shares[:-2]) < (0.9 if name == "boosted" else 0.6)
    model.save(tmp_path / "model.json")
    assert (x.load(tmp_path / "model.json").predict_proba(rows) == shares).all()


@pytest.mark.parametrize("name", RULE_LEARNERS)
def test_importances_find_the_column_that_matters(name, fitted):
    importances = fitted[name].feature_importances_
    assert importances.shape == (4,) and importances.sum() == pytest.approx(1)
    assert importances.min() >= 0 and importances[2] > 0.5
    assert not hasattr(clone(LEARNERS[name]), "feature_importances_")


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("scale", [1, 1e-9, 1e300])
def test_weights_settle_rows_that_disagree(name, scale):
    rows, labels = np.array([[0], [0], [1], [1]] * 20), np.array(list("abab") * 20)
    weights = np.array([1.5, 0.25, 0.25, 1.5] * 20) * scale
    model = clone(LEARNERS[name]).fit(rows, labels, sample_weight=weights)
    assert model.predict([[0], [1]]).tolist() == ["a", "b"]


def test_a_warm_start_takes_weights():
    model = x.XCSClassifier(n_steps=100, warm_start=True, **SMALL).fit(X[:90], Y[:90])
    model.fit(X[90:120], Y[90:120], sample_weight=2 * (Y[90:120] == 1))
    assert model.rules_.class_counts == (0, 2 * np.sum(Y[90:120] == 1), 0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("weights", "cause"),
    [([1, 2], "shape"), ([-1] * 9, "0 or more"), ([np.nan] * 9, "finite"), (["a"] * 9, "numbers")],
)
def test_bad_weights_are_refused(method, weights, cause):
    with pytest.raises(InputError, match=cause):
        getattr(x.XCSClassifier(), method)(X[:9], Y[:9], sample_weight=weights)


def test_a_streams_whole_weights_are_repeated_rows():
    weights = np.arange(400) % 4
    weighted = x.XCSClassifier(**SMALL).partial_fit(X[:400], Y[:400], sample_weight=weights)
    rows = np.arange(400).repeat(weights)
    assert weighted.state_ == x.XCSClassifier(**SMALL).partial_fit(X[rows], Y[rows]).state_


def test_a_streams_fractions_carry_over_calls_and_files(tmp_path):
    weights = np.random.default_rng(1).random(700) * 1.3
    whole = x.XCSClassifier(**SMALL).partial_fit(X[:700], Y[:700], [0, 1, 2], weights)
    parts = x.XCSClassifier(**SMALL)
    for rows in np.split(np.arange(700), [9, 10, 11, 500, 501, 502]):
        parts.partial_fit(X[rows], Y[rows], [0, 1, 2], weights[rows])
        if rows[-1] >= 499:
            parts.save(tmp_path / "m.json")
            parts = x.load(tmp_path / "m.json")
    assert parts.state_ == whole.state_
    assert whole.state_.window.rows_seen == pytest.approx(weights.sum(), abs=2)


def test_a_stream_learns_and_predicts_without_building_a_state(fitted, monkeypatch):
    model, at_once = (pickle.loads(pickle.dumps(fitted["xcs"])) for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(LearnerState, "__post_init__", lambda _: pytest.fail("A state was built."))
        for row in range(600, 900):
            model.partial_fit(X[row : row + 1], Y[row : row + 1])
        said = model.predict(X[:600])
    assert (said == predict(model.rules_, model.rules_.encode(X[:600])).actions).all()
    at_once.partial_fit(X[600:900], Y[600:900])
    assert pickle.loads(pickle.dumps(model)).to_model() == at_once.to_model()


def test_an_interrupted_call_leaves_the_live_learner_as_it_was(fitted, monkeypatch):
    model, twin = (
        pickle.loads(pickle.dumps(fitted["xcs"])).partial_fit(X[:5], Y[:5]) for _ in range(2)
    )
    learn = OnlineLearner.after

    def interrupted(*arguments):
        learn(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(OnlineLearner, "after", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, Y)
    assert model.to_model() == twin.to_model()


def test_train_gives_balanced_accuracy_and_the_majoritys(run, tmp_path):
    table = pd.DataFrame({"a": [0] * 90 + [1] * 10, "y": ["p"] * 80 + ["q"] * 20})
    table.to_csv(tmp_path / "t.csv", index=False)
    command = "train", "t.csv", "--holdout", 0
    facts = json.loads(run(*command, "--json").out)
    names = "accuracy", "balanced_accuracy", "majority_accuracy"
    assert [facts[name] for name in names] == [0.9, 0.75, 0.8]
    printed = run(*command).out
    assert "Balanced accuracy 75.0%" in printed and "majority class would score 80.0%" in printed
