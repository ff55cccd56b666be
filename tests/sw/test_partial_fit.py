"""Streams: the model follows its recent rows, and depends only on their sequence."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from xcsfpga import DataWarning, XCSClassifier, XCSRegressor, load
from xcsfpga.errors import InputError

FORMAT_1 = Path(__file__).with_name("format_1")


def stream(rows, seed=0):
    random = np.random.RandomState(seed)
    X = pd.DataFrame({"depth": random.rand(rows), "wood": random.choice(["oak", "yew"], rows)})
    X["sent"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(99, size=rows), "D")
    return X, np.where(X.depth < 0.1, "rare", np.where(X.wood == "oak", "hold", "ship"))


def quick(**settings):
    return XCSClassifier(**{"n_steps": 8000, "max_bits": 8, "random_state": 0, **settings})


def test_one_more_row_leaves_a_compact_model_and_its_counts():
    X, y = stream(300)
    model = quick(compact=True).fit(X, y)
    before = model.rules_
    after = model.partial_fit(X[:1], y[:1]).rules_
    assert model.score(X, y) == 1 and after.fallback == before.fallback
    assert [line.condition for line in after] == [line.condition for line in before]
    assert after.support == before.support


@pytest.mark.parametrize("name", ["xcs", "xcs-compact"])
def test_one_more_row_leaves_a_model_of_format_1_whole(name, tmp_path):
    model, rows = load(FORMAT_1 / f"{name}.json"), pd.read_csv(FORMAT_1 / "training.csv")
    before, score = model.rules_, model.score(rows, rows.verdict)
    model.partial_fit(rows[:1], rows.verdict[:1]).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json").partial_fit(rows[1:2], rows.verdict[1:2])
    assert model.score(rows, rows.verdict) >= score - 0.02
    assert {rule[:3] for rule in model.rules_.rules} >= {rule[:3] for rule in before.rules[:10]}


def drifting(rows):
    """After a while `depth` leaves its range, and a new wood comes with a new class."""
    X, y = stream(rows)
    late = np.arange(rows) >= 700
    X["depth"] += 5 * late
    X.loc[late & (np.arange(rows) % 4 == 0), "wood"] = "elm"
    return X, np.where(X.wood == "elm", "burn", y)


def saved(model, path):
    model.save(path)
    return path.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (90, {"compact": True}),
        (1330, {"class_weight": "balanced"}),
        (1330, {"class_weight": {"burn": 2.5}, "compact": True}),
        (1330, {"learning": "supervised", "rehearsals": 0}),
    ],
)
def test_nothing_depends_on_how_rows_are_split(rows, settings, tmp_path):
    X, y = drifting(rows)
    whole, parts = quick(**settings).partial_fit(X, y), quick(**settings)
    for part in np.split(np.arange(rows), [1, 2, 3, 40, 41, 89, 299, 301, 700, 701, 1300]):
        if len(part):
            parts.partial_fit(X.iloc[part], y[part]).predict_proba(X[:2])
            parts = copy.deepcopy(parts)
    assert saved(whole, tmp_path / "a.json") == saved(parts, tmp_path / "b.json")
    assert ("burn" in whole.classes_) == (rows > 700)


@pytest.mark.slow
@pytest.mark.parametrize("compact", [False, True])
def test_a_steady_stream_does_not_depend_on_saving(compact, tmp_path):
    X, y = stream(1250)
    whole = quick(compact=compact).partial_fit(X, y)
    parts = quick(compact=compact).partial_fit(X[:310], y[:310])
    for part in np.split(np.arange(310, len(y)), [1, 290, 291, 750]):
        parts.partial_fit(X.iloc[part], y[part]).save(tmp_path / "b.json")
        shares, parts = (
            parts.predict_proba(X),
            pickle.loads(pickle.dumps(load(tmp_path / "b.json"))),
        )
        assert (parts.predict_proba(X) == shares).all()
    assert saved(whole, tmp_path / "a.json") == saved(parts, tmp_path / "b.json")


@pytest.mark.parametrize("compact", [False, True])
def test_predict_then_learn_is_a_loop_over_the_rows(compact):
    X, y = drifting(820)
    X, y = X[600:].drop(columns="sent"), y[600:]
    model, said = quick(compact=compact).partial_fit(X[:1], y[:1]), []
    for row in range(1, len(y)):
        said += model.predict(X[row : row + 1]).tolist()
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    at_once = quick(compact=compact)
    assert at_once.predict_then_learn(X, y).tolist() == said and at_once.state_ == model.state_


def test_a_stream_of_single_rows_is_learned():
    (X, y), model = stream(1500), quick()
    model.partial_fit(X[:1], y[:1])
    assert set(model.predict(X)) == {y[0]} and model.predict_proba(X[:1]).tolist() == [[1]]
    for row in range(1, 300):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.partial_fit(X[300:], y[300:]).score(*stream(500, 1)) > 0.95


@pytest.mark.parametrize(
    "values",
    [["01/02/2024", "13/02/2024"], ["2.500", "900", "7,5"], ["2", "4"] * 5 + ["more"] * 4],
)
def test_first_rows_that_leave_a_column_in_doubt_are_held(values):
    X = pd.DataFrame({"a": np.resize(values, 320)})
    y, model = (X.a == values[0]).to_numpy(), quick()
    for row in range(14):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    whole = quick().partial_fit(X, y)
    assert model.partial_fit(X[14:], y[14:]).state_ == whole.state_
    assert model.columns_ == whole.columns_


def test_a_bad_batch_is_refused_and_nothing_is_lost():
    X, y = stream(400)
    for first in 30, 300:
        model = quick().partial_fit(X[:first], y[:first])
        with pytest.raises(InputError, match="holds 'deep'"):
            model.partial_fit(X[:1].assign(depth="deep"), y[:1])
        assert model.partial_fit(X[first:], y[first:]).state_ == quick().partial_fit(X, y).state_


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::xcsfpga.DataWarning")
@pytest.mark.parametrize("kind", [XCSClassifier, XCSRegressor])
@pytest.mark.parametrize("rows", [1, 2, 9, 50, 420])
def test_no_file_or_pickle_holds_a_raw_row_and_the_stream_goes_on(kind, rows, tmp_path):
    X, y = stream(1200)
    X["owner"] = [f"owner{n}@example.org" for n in range(len(X))]
    y = y if kind is XCSClassifier else 3 * X.depth.to_numpy()
    model = kind(random_state=0).partial_fit(X[:rows], y[:rows])
    text, pickled = saved(model, tmp_path / "m.json"), pickle.dumps(model)
    assert "@example" not in text and b"@example" not in pickled
    for value in [*X.depth[:rows], *3 * X.depth[:rows]]:
        assert repr(value) not in text and repr(value).encode() not in pickled
        assert not any(np.array(value, order).tobytes() in pickled for order in ("<f8", ">f8"))
    for restored in load(tmp_path / "m.json"), pickle.loads(pickled):
        assert (restored.predict(X) == model.predict(X)).all()
        assert restored.partial_fit(X[rows:1000], y[rows:1000]).score(X[1000:], y[1000:]) > 0.9


def test_a_stream_that_is_saved_after_every_row_still_learns(tmp_path):
    X = pd.DataFrame({"heat": np.random.RandomState(0).uniform(20, 90, 260)})
    y, model = (X.heat > 60).to_numpy(), XCSClassifier(random_state=0, population_size=100)
    for row in range(60):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[row : row + 1], y[row : row + 1])))
    with pytest.warns(DataWarning, match="too few rows to choose its cuts"):
        model.save(tmp_path / "m.json")
    assert model.score(X[60:], y[60:]) > 0.9


@pytest.mark.parametrize("compact", [False, True])
def test_rules_counts_and_probabilities_follow_a_drift(compact):
    X = pd.DataFrame(np.random.RandomState(0).rand(4500, 3), columns=list("abc"))
    y = np.where(np.arange(len(X)) < 2500, X.a > 0.5, X.b < 0.3)
    model = XCSClassifier(compact=compact, random_state=0).partial_fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.95
    assert model.predict_proba(X[4000:]).max(axis=1).mean() > 0.9
    assert sum(model.rules_.class_counts) == 1024
    assert next(line for line in model.rules_ if line.condition != "anything").precision > 0.95
    assert model.feature_importances_[1] > 0.9


def test_a_stream_of_coin_flips_is_not_sure():
    X, y = np.random.RandomState(0).rand(3000, 6), np.random.RandomState(1).rand(3000) > 0.5
    for compact in False, True:
        model = XCSClassifier(compact=compact, random_state=0).partial_fit(X[:2500], y[:2500])
        assert model.predict_proba(X[2500:]).max(axis=1).mean() < 0.6


def changing(kind):
    """From row 900 on, what decides the class is something that the first cuts cannot see."""
    random, late = np.random.RandomState(0), np.arange(3000) >= 900
    X = pd.DataFrame(random.rand(3000, 3), columns=list("abc"))
    y = np.where(late, (X.a > 0.5) ^ (X.b > 0.5), X.b > 0.5)
    words = np.where(X.a > 0.5, "d", "e")
    X["a"] = {
        "starts": X.a.where(late),
        "starts as text": pd.Series(words, dtype=object).where(late, None),
        "was stuck": X.a * late,
        "rises": X.a + 10 * late,
        "falls": X.a - 10 * late,
        "narrows": np.where(late, 0.5 + X.a / 1000, X.a),
        "has new categories": np.where(late, words, random.choice(list("abc"), len(X))),
    }[kind]
    return X, y


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "kind",
    ["starts", "starts as text", "was stuck", "rises", "falls", "narrows", "has new categories"],
)
def test_a_column_that_changes_gets_new_cuts(kind, first):
    X, y = changing(kind)
    model = getattr(quick(max_bits=32), first)(X[:600], y[:600])
    model.partial_fit(X[600:2700], y[600:2700])
    assert model.score(X[2700:], y[2700:]) > 0.85 and len(model.rules_.encoder.cuts) <= 32


def test_given_cuts_never_change_and_a_clock_gets_no_new_ones():
    X, y = changing("rises")
    given = quick(cuts={"a": [0.5], "b": [0.5]}).partial_fit(X, y)
    assert [cut.value for cut in given.rules_.encoder.cuts] == [0.5, 0.5]
    X["a"] = np.arange(len(X)) ** 1.01
    model = quick(max_bits=32).partial_fit(X[:300], y[:300])
    cuts = model.rules_.encoder.cuts
    assert model.partial_fit(X[300:], y[300:]).rules_.encoder.cuts == cuts


@pytest.mark.parametrize("learning", ["points", "supervised", "reinforcement"])
def test_a_new_class_is_learned_unless_the_classes_were_listed(learning):
    X = np.random.RandomState(0).rand(2300, 2)
    y = np.where(
        (X[:, 1] > 0.7) & (np.arange(len(X)) >= 900), "alarm", np.where(X[:, 0] > 0.5, "hot", "ok")
    )
    model = quick(learning=learning, max_bits=24).partial_fit(X[:2000], y[:2000])
    assert (
        model.classes_.tolist() == ["alarm", "hot", "ok"] and model.score(X[2000:], y[2000:]) > 0.9
    )
    listed = quick(learning=learning).partial_fit(X[:900], y[:900], classes=["hot", "ok"])
    with pytest.raises(InputError, match="'alarm' is not among the classes"):
        listed.partial_fit(X[900:], y[900:])
    with pytest.raises(InputError, match="7 is not among the classes"):
        model.partial_fit(X[:1], [7])


def test_a_second_class_is_learned_after_thousands_of_rows_of_one():
    X = np.random.RandomState(0).rand(5600, 2)
    y = (X[:, 0] > 0.8) & (np.arange(len(X)) >= 4500)
    model = XCSClassifier(random_state=0).partial_fit(X[:5300], y[:5300])
    assert model.score(X[5300:], y[5300:]) > 0.95


@pytest.mark.parametrize("change", ["glitches", "many glitches", "jump", "shrinks", "grows"])
def test_a_regressors_range_follows_its_target(change):
    X, row = np.random.RandomState(0).rand(4300, 2), np.arange(4300)
    clean, late = 20 + 10 * X[:, 0] + 5 * X[:, 1], row >= 1000
    y = {
        "glitches": np.where((row < 1500) & (row % 50 == 7), 2.0**32, clean),
        "many glitches": np.where(late & (row < 1500) & (row % 5 == 0), 2.0**32, clean),
        "jump": clean + 1e6 * late,
        "shrinks": np.where(late, clean / 1e4, clean),
        "grows": np.where(late, 3 * clean, clean),
    }[change]
    model = XCSRegressor(random_state=0).partial_fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.9


def test_what_a_stream_holds_does_not_grow():
    X, y = stream(9000)
    model = quick().partial_fit(X[:3000], y[:3000])
    size = len(pickle.dumps(model))
    model.partial_fit(X[3000:8950], y[3000:8950])
    assert len(pickle.dumps(model)) < 1.1 * size and len(model.fit_state_.raw) == 250


def test_compact_rules_from_a_long_table_stand_until_they_fail():
    X = np.random.RandomState(0).rand(7000, 2)
    y = (4 * X[:, 0]).astype(int) + 4 * (4 * X[:, 1]).astype(int)
    model = quick(compact=True, max_bits=32, window=100).fit(X[:5000], y[:5000])
    before = model.rules_.rules
    assert model.partial_fit(X[5000:5300], y[5000:5300]).rules_.rules == before
    assert model.partial_fit(X[5300:6500], y[5300:6500] % 4).score(X[6500:], y[6500:] % 4) > 0.8


def test_a_warm_start_counts_the_rows_of_its_last_fit():
    X, y = stream(200)
    model = quick(warm_start=True).fit(X, y).fit(X, y)
    assert sum(model.rules_.class_counts) == 200
    assert sum(model.fit(X[:50], y[:50]).rules_.class_counts) == 50


def test_an_unmatched_row_gets_the_shares_of_the_unmatched_training_rows():
    X = pd.DataFrame({"a": [0] * 40 + [1] * 60})
    y = np.array(["p"] * 40 + ["q"] * 24 + ["r"] * 21 + ["p"] * 15)
    model = quick(compact=True).fit(X, y)
    assert model.unmatched([[1]]).all()
    # They are drawn towards the shares of all rows, as far as the held-out rows bear out.
    trust = model.fit_state_.calibration.trust
    expected = trust * np.array([0.25, 0.4, 0.35]) + (1 - trust) * np.array([0.55, 0.24, 0.21])
    assert trust >= 0.75 and model.predict_proba([[1]])[0] == pytest.approx(expected)


def test_a_stream_cannot_change_between_points_and_another_kind_of_learning():
    X, y = stream(40)
    model = quick().partial_fit(X, y).set_params(learning="supervised")
    with pytest.raises(InputError, match="learning=points, and cannot go on"):
        model.partial_fit(X, y)


def test_a_stream_of_one_class_explains_itself():
    model = quick(compact=True).partial_fit([[1.5]] * 12, ["a"] * 12)
    assert model.explain([1]).prediction == "a"


def test_threads_lose_no_step():
    X, y = stream(300)
    model = quick(rehearsals=0).partial_fit(X, y)
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda row: model.partial_fit(X[row : row + 5], y[row : row + 5]), range(0, 200, 5)
            )
        )
    assert model.state_.steps == 500


def test_classes_must_be_those_of_the_initial_rules():
    X, y = np.arange(40.0)[:, None] ** 0.5, np.arange(40) // 20
    rules = XCSClassifier(n_steps=500, random_state=0).fit(X, y).rules_
    with pytest.raises(InputError, match=r"those of initial_rules: \[0, 1\]"):
        XCSClassifier(initial_rules=rules).partial_fit(X, y, classes=[0, 1, 2])
