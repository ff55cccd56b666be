"""`fit` chooses its settings, and calibrates its probabilities, on rows that it holds out."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from xcsfpga import XCSClassifier, XCSRegressor, load
from xcsfpga.errors import InputError
from xcsfpga.learners.xcs import trials
from xcsfpga.learners.xcs.folds import folds_of, groups_of
from xcsfpga.rules.probabilities import Calibration

RANDOM = np.random.RandomState(0)
X = RANDOM.rand(2400, 4)
CLEAN = X[:, 0] > 0.5
# A fifth of the rows would be in the rare class, if only one knew which.
NOISY = RANDOM.rand(2400) < np.where(CLEAN, 0.25, 0.05)
TRAIN, TEST = slice(400), slice(400, None)


@pytest.fixture(scope="module")
def noisy():
    return XCSClassifier(random_state=0).fit(X[TRAIN], NOISY[TRAIN])


@pytest.fixture
def trial_steps(monkeypatch):
    """The steps of each trial that is run."""
    steps, train = [], trials.train
    monkeypatch.setattr(
        trials,
        "train",
        lambda jobs, cpu: steps.extend(j.last_step for j in jobs) or train(jobs, cpu),
    )
    return steps


def shares_loss(training, test):
    return log_loss(test, np.tile(np.bincount(training) / len(training), (len(test), 1)))


@pytest.mark.slow
def test_noise_gets_general_rules_and_honest_probabilities(noisy):
    assert noisy.state_.parameters.max_tests <= 5
    assert noisy.score(X[TEST], NOISY[TEST]) > 1 - NOISY[TEST].mean() - 0.02
    loss = log_loss(NOISY[TEST], noisy.predict_proba(X[TEST]))
    assert loss < shares_loss(NOISY[TRAIN], NOISY[TEST])
    assert noisy.choice_.losses[noisy.choice_.name] == pytest.approx(loss, abs=0.06)


def test_the_chosen_settings_give_the_same_population_and_survive_saving(noisy, tmp_path):
    again = XCSClassifier(random_state=0, **noisy.choice_.settings).fit(X[TRAIN], NOISY[TRAIN])
    assert again.state_ == noisy.state_ and again.choice_ is None
    noisy.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.choice_ == noisy.choice_ and loaded.get_params() == noisy.get_params()
    assert (loaded.predict_proba(X) == noisy.predict_proba(X)).all()


@pytest.mark.slow
def test_the_choice_depends_on_neither_the_order_of_rows_nor_the_steps(noisy):
    halves = XCSClassifier(n_steps=50_000, warm_start=True, random_state=0)
    halves.fit(X[TRAIN][::-1], NOISY[TRAIN][::-1])
    assert halves.choice_.losses == noisy.choice_.losses
    whole = XCSClassifier(n_steps=100_000, random_state=0).fit(X[TRAIN], NOISY[TRAIN])
    assert halves.fit(X[TRAIN], NOISY[TRAIN]).state_ == whole.state_


@pytest.mark.slow
def test_a_fine_pattern_gets_specific_rules():
    cells = (X[:, :3] * 4).astype(int)
    y = np.random.RandomState(0).randint(4, size=(4, 4, 4))[tuple(cells.T)]
    model = XCSClassifier(random_state=0).fit(cells[:2000], y[:2000])
    assert model.state_.parameters.max_tests >= 5 and model.score(cells[2000:], y[2000:]) == 1
    assert model.predict_proba(cells[2000:]).max(axis=1).mean() > 0.98


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "columns", "shares", "weighted", "settings"),
    [
        (400, 8, [0.5, 0.5], False, {"compact": True}),
        (400, 8, [0.75, 0.2, 0.05], False, {}),
        (200, 8, [0.5, 0.5], True, {"n_steps": 20_000}),
        (120, 300, [0.5, 0.5], False, {"n_steps": 20_000}),
    ],
)
def test_random_labels_get_the_classes_shares(rows, columns, shares, weighted, settings):
    random = np.random.RandomState(1)
    table, y = random.rand(rows + 1500, columns), random.choice(len(shares), rows + 1500, p=shares)
    weights = random.randint(3, 9, rows) if weighted else None
    model = XCSClassifier(random_state=0, **settings).fit(table[:rows], y[:rows], weights)
    said = model.predict_proba(table[rows:])
    assert log_loss(y[rows:], said) < shares_loss(y[:rows], y[rows:]) + 0.03
    assert said.max() < 0.9 and (said.argmax(axis=1) == model.predict(table[rows:])).all()


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "interacting"), [(20, 3), (500, 2)])
def test_a_pure_interaction_is_found(columns, interacting):
    random = np.random.RandomState(5)
    table = random.binomial(2, 0.5, (3000, columns))
    y = table[:, 3::7][:, :interacting].sum(axis=1) % 2 ^ (random.rand(3000) < 0.2)
    model = XCSClassifier(random_state=0).fit(table[:1600], y[:1600])
    assert model.score(table[1600:], y[1600:]) > 0.75


@pytest.mark.slow
def test_a_regressor_finds_a_pure_interaction_too():
    table = np.random.RandomState(0).rand(2000, 200) - 0.5
    y = np.sign(table[:, 17] * table[:, 123])
    model = XCSRegressor(random_state=0).fit(table[:1000], y[:1000])
    assert model.score(table[1000:], y[1000:]) > 0.7 and model.choice_.measure == "squared error"


@pytest.mark.parametrize(
    ("kind", "given", "learnings"),
    [
        (XCSClassifier, {"max_tests": 7}, {"points", "supervised"}),
        (XCSClassifier, {"nu": 3, "class_weight": "balanced"}, {"supervised"}),
        (XCSClassifier, {"beta": 0.1}, {"supervised"}),
        (XCSClassifier, {"margin": 900}, {"points"}),
        (XCSClassifier, {"additions": 6}, {"points"}),
        (XCSRegressor, {"population_size": 90}, {"points"}),
        (XCSRegressor, {"mu": 0.01}, {"reinforcement"}),
        (XCSRegressor, {"epsilon_0": 0.2}, {"reinforcement"}),
    ],
)
def test_a_given_setting_is_kept_and_used(kind, given, learnings):
    model = kind(max_bits=4, random_state=0, **given).fit(X[:90], CLEAN[:90].astype(int))
    used = model.state_.parameters.in_use()
    assert all(used[name] == given[name] for name in given.keys() - {"class_weight"})
    tried = model.choice_.losses if model.choice_ else [used["learning"]]
    assert {name.split(",")[0] for name in tried} == learnings


def test_a_short_fit_has_short_trials_and_no_choice(trial_steps):
    model = XCSClassifier(n_steps=300, warm_start=True, random_state=0).fit(X[TRAIN], CLEAN[TRAIN])
    assert trial_steps == [300] * 3 and model.choice_ is None
    for _ in range(15):
        model.fit(X[TRAIN], CLEAN[TRAIN])
    assert sorted(set(trial_steps)) == [300, 600, 1200, 2100, 4200]


def test_a_population_cannot_change_to_points():
    model = XCSClassifier(n_steps=300, warm_start=True).fit(X[:50], CLEAN[:50])
    with pytest.raises(InputError, match="initial_rules"):
        model.set_params(learning="points").fit(X[:50], CLEAN[:50])
    with pytest.raises(InputError, match="points or reinforcement"):
        XCSRegressor(learning="supervised").fit(X[:50], X[:50, 0])


@pytest.mark.parametrize("to_points", [False, True])
@pytest.mark.parametrize("from_points", [False, True])
@pytest.mark.parametrize(("kind", "y"), [(XCSClassifier, CLEAN), (XCSRegressor, X[:, 0] ** 3)])
def test_any_rules_can_start_any_learning(kind, y, from_points, to_points):
    def fit(points, **settings):
        learning = "points" if points else kind.default_learning
        model = kind(learning=learning, population_size=200, random_state=0, **settings)
        return model.fit(X[TRAIN], y[TRAIN])

    first = fit(from_points, n_steps=10_000, max_bits=16)
    seeded = fit(to_points, n_steps=1, initial_rules=first.rules_)
    assert seeded.state_.parameters.points == to_points
    least = (
        first.score(X[TEST], y[TEST]) - 0.02
        if from_points == to_points
        else 0.5 + 0.4 * (y is CLEAN)
    )
    assert seeded.score(X[TEST], y[TEST]) > least


def test_repeats_stay_together_unless_rows_repeat_by_chance():
    def straddling(table):
        kinds = np.unique(table, axis=0, return_inverse=True)[1]
        folds = folds_of(groups_of(list(table.T)), np.arange(len(table)) % 2)
        assert sorted(np.concatenate([each.held_out for each in folds])) == [*range(len(table))]
        return any(set(kinds[training]) & set(kinds[held_out]) for training, held_out in folds)

    coarse = np.random.RandomState(0).randint(3, size=(200, 20)).astype(float)
    assert not straddling(X[:200, :1].repeat(20, axis=0))
    assert not straddling(coarse.repeat(20, axis=0))
    assert straddling(coarse[:, :3]) and straddling(coarse[:, [0, 0, 0, 0, 1, 1, 1, 1]])


@pytest.mark.slow
def test_train_shows_the_choice_and_a_sweep_starts_from_it(run):
    pd.DataFrame(X[TRAIN]).add_prefix("x").assign(y=NOISY[TRAIN]).to_csv("t.csv", index=False)
    choice = json.loads(run("train", "t.csv", "--json").out)["choice"]
    printed = run("train", "t.csv", "--verify", "--exact", "--plot", "curve.png").out
    assert f'Chose the settings "{choice["name"]}": learning=' in printed
    assert re.search(rf"chance +{choice['chance']:.4g}", printed)
    said = run("sweep", "t.csv", "--grid", "mu=0.2,0.3", "--seeds", 1, "--jobs", 1, "-o", "out").err
    assert f"max_tests={choice['settings']['max_tests']}," in said and "mu=" not in said
    run(
        "sweep",
        "t.csv",
        "--grid",
        "margin=50,4000",
        "--steps",
        2000,
        "--seeds",
        1,
        "--jobs",
        1,
        "-o",
        "out",
    )
    results = pd.read_csv("out/results.csv")
    assert (
        results.population_sha256.nunique() == 2 and results.system_error.between(0.1, 0.45).all()
    )


@pytest.mark.parametrize("share_right", [0.2, 0.4, 0.7, 0.99])
def test_a_calibration_can_be_as_sure_as_an_accuracy(share_right):
    scores = np.random.RandomState(0).rand(300, 3)
    shares = Calibration.for_accuracy(scores, share_right).probabilities(scores)
    assert shares.max(axis=1).mean() == pytest.approx(max(share_right, 1 / 3), abs=0.002)
    assert (shares.argmax(axis=1) == scores.argmax(axis=1)).all()


def test_rows_that_predict_an_unlikely_class_keep_their_order():
    scores = np.array([[0.4, 0.5], [0.4, 0.6], [0.4, 0.7]])
    rare = Calibration(prior=1).probabilities(scores, [99, 1])[:, 1]
    assert 0.5 < rare[0] < rare[1] < rare[2] < 0.501
