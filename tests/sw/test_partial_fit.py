"""More data never ruins a model."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from xcsfpga import DataWarning, XCSClassifier, load
from xcsfpga.errors import InputError
from xcsfpga.learners.xcs import window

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
    assert set(np.subtract(after.support, before.support)) == {0, 1}


@pytest.mark.parametrize("name", ["xcs", "xcs-compact"])
def test_one_more_row_leaves_a_model_of_format_1_whole(name, tmp_path):
    model, rows = load(FORMAT_1 / f"{name}.json"), pd.read_csv(FORMAT_1 / "training.csv")
    before, score = model.rules_, model.score(rows, rows.verdict)
    model.partial_fit(rows[:1], rows.verdict[:1]).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json").partial_fit(rows[1:2], rows.verdict[1:2])
    assert (
        model.score(rows, rows.verdict) >= score - 0.02 and model.rules_.fallback == before.fallback
    )
    assert max(model.rules_.support) >= max(before.support)


@pytest.mark.filterwarnings("ignore:The cuts are not yet fixed")
@pytest.mark.parametrize("class_weight", ["auto", "balanced", {"rare": 2.5}])
@pytest.mark.parametrize("rows", [90, 700])
def test_nothing_depends_on_how_rows_are_split_or_on_saving(
    class_weight, rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(window, "SAMPLE_ROWS", 200)
    (X, y), classes = stream(rows), ["hold", "rare", "ship"]
    whole = quick(class_weight=class_weight, compact=True).partial_fit(X, y, classes)
    parts = quick(class_weight=class_weight, compact=True)
    for rows in np.split(
        np.arange(len(y)), [1, 2, 3, 40, 41, 89, *[249, 251, 600] * (len(y) > 600)]
    ):
        parts.partial_fit(X.iloc[rows], y[rows], classes).save(tmp_path / "parts.json")
        parts = pickle.loads(pickle.dumps(load(tmp_path / "parts.json")))
    whole.save(tmp_path / "whole.json")
    assert (tmp_path / "whole.json").read_text() == (tmp_path / "parts.json").read_text()
    assert parts.rules_ == whole.rules_ and (whole.state_.steps > len(y) or len(y) < 100)


def test_a_stream_of_single_rows_is_learned():
    (X, y), model = stream(1500), quick()
    model.partial_fit(X[:1], y[:1])
    with pytest.raises(InputError, match="only one class"):
        model.predict(X)
    for row in range(1, 300):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.partial_fit(X[300:], y[300:]).score(*stream(500, 1)) > 0.95


@pytest.mark.parametrize(
    "values",
    [["01/02/2024", "13/02/2024"], ["2.500", "900", "7,5"], ["2", "4"] * 5 + ["more"] * 4],
)
def test_first_rows_that_leave_a_column_in_doubt_are_held(values):
    X = pd.DataFrame({"a": np.resize(values, 260)})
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


def test_a_file_holds_raw_values_only_until_the_cuts_are_fixed(tmp_path):
    (X, y), path = stream(300), tmp_path / "m.json"
    model = quick().partial_fit(X[:50], y[:50])
    with pytest.warns(DataWarning, match="holds all 50 rows"):
        model.save(path)
    assert repr(X.depth[7].item()) in path.read_text()
    model.partial_fit(X[50:], y[50:]).save(path)
    assert not any(repr(value) in path.read_text() for value in X.depth.tolist())


def test_counts_cover_all_rows_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(window, "SAMPLE_ROWS", 2000)
    X, y = stream(30_000)
    model = quick(compact=True).fit(X[:500], y[:500])
    for start in range(500, len(y), 5000):
        model.partial_fit(X[start : start + 5000], y[start : start + 5000])
    model.save(tmp_path / "m.json")
    assert (
        len(json.loads((tmp_path / "m.json").read_text())["model"]["learned"]["window"]["labels"])
        == 2000
    )
    rules, situations = model.rules_, model.rules_.encode(X)
    real = [rules.matches(rule, situations).sum() for rule in rules.rules]
    assert sum(rules.class_counts) == len(y) and rules.support == pytest.approx(real, rel=0.1)


def test_a_warm_start_on_the_same_rows_counts_them_once():
    X, y = stream(200)
    model = quick(warm_start=True).fit(X, y).fit(X, y)
    assert sum(model.rules_.class_counts) == 200
    assert sum(model.fit(X[:50], y[:50]).rules_.class_counts) == 250


def test_an_unmatched_row_gets_the_shares_of_the_unmatched_training_rows():
    X = pd.DataFrame({"a": [0] * 40 + [1] * 60})
    y = np.array(["p"] * 40 + ["q"] * 24 + ["r"] * 21 + ["p"] * 15)
    model = quick(compact=True).fit(X, y)
    assert model.unmatched([[1]]).all()
    assert model.predict_proba([[1]]).tolist() == [pytest.approx([0.25, 0.4, 0.35])]


def test_threads_lose_no_step():
    X, y = stream(300)
    model = quick(class_weight=None).partial_fit(X, y)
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
