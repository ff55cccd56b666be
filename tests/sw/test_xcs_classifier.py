import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from xcsfpga import XCSClassifier, load
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.wording import describe
from xcsfpga.errors import CapacityError, InputError
from xcsfpga.io.column import Column

X, Y = load_iris(return_X_y=True, as_frame=True)


def quick(**settings):
    return XCSClassifier(**{"n_steps": 5000, "random_state": 0, **settings})


@pytest.mark.slow
def test_check_estimator(check_estimator):
    check_estimator(XCSClassifier(n_steps=10_000))


@pytest.mark.slow
def test_defaults_learn_iris():
    assert cross_val_score(XCSClassifier(random_state=0), X, Y).mean() > 0.92


@pytest.mark.slow
def test_pipeline_and_parallel_grid_search():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), quick()),
        {"xcsclassifier__max_bits": [1, 8]},
        n_jobs=2,
        cv=3,
    )
    assert search.fit(X, Y).best_params_ == {"xcsclassifier__max_bits": 8}


def test_predict_changes_nothing_and_fit_starts_afresh():
    model = quick().fit(X, Y)
    before, first = pickle.dumps(model), model.predict_proba(X * 1.1)
    assert (model.predict_proba(X * 1.1) == first).all() and pickle.dumps(model) == before
    state = model.state_
    assert model.fit(X.iloc[::2, :2], Y[::2]).fit(X, Y).state_ == state


def test_layout_and_scale_do_not_matter():
    plain = X.to_numpy().copy()
    frozen = np.asfortranarray(plain)
    frozen.flags.writeable = False
    states = [
        quick().fit(each, Y).state_
        for each in (plain, frozen, plain * [1e9, 1e-9, 3, 1] + 5 * (np.arange(4) == 3), X)
    ]
    assert states == states[:1] * 4


def test_warm_start_equals_one_long_run():
    halves = quick(warm_start=True).fit(X, Y).fit(X, Y)
    assert halves.state_ == quick(n_steps=10_000).fit(X, Y).state_


def test_without_rehearsals_partial_fit_takes_a_step_a_row():
    model, order = quick(rehearsals=0), np.random.RandomState(0).permutation(150)
    for _ in range(40):
        model.partial_fit(X.iloc[order], Y[order], classes=[0, 1, 2, 3])
    assert model.state_.steps == 6000 and model.score(X, Y) > 0.9
    with pytest.raises(InputError, match="not among the classes"):
        model.partial_fit(X, Y + 5)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "NA", "None"],
        [-3, 0, 10**15],
        [1.0, 2.0, 5.0],
        [True, False, True],
        np.array(["2020-01", "2021-01", "2022-01"], "M8[D]"),
    ],
)
def test_saved_and_pickled_models_are_whole(tmp_path, labels):
    y = np.array(labels)[Y]
    model = quick(
        class_weight={np.array(labels).tolist()[0]: 2} if y.dtype.kind != "M" else None
    ).fit(X, y)
    model.save(tmp_path / "model.json")
    for copy in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params() and copy.state_ == model.state_
        assert copy.rules_ == model.rules_ and copy.predict(X).dtype == y.dtype
        assert (copy.predict(X[X.columns[::-1]]) == model.predict(X)).all()


def test_a_value_on_a_cut_falls_as_the_rule_reads():
    model = quick(compact=True).fit(
        pd.DataFrame({"t": [1, 2, 3, 4] * 5}), ["low", "low", "high", "high"] * 5
    )
    assert {(line.condition, line.conclusion) for line in model.rules_} == {
        ("t <= 2.5", "class = low"),
        ("t > 2.5", "class = high"),
    }
    assert model.predict([[2.5], [np.nextafter(2.5, 3)]]).tolist() == ["low", "high"]


@pytest.mark.slow
@pytest.mark.parametrize("compact", [False, True])
def test_a_rare_class_is_found(compact):
    points = np.random.RandomState(0).rand(22_000, 5)
    rare = (points[:, 0] > 0.9) & (points[:, 1] > 0.9)
    said = (
        XCSClassifier(compact=compact, random_state=0)
        .fit(points[:2000], rare[:2000])
        .predict(points[2000:])
    )
    assert said[rare[2000:]].mean() > 0.75 and rare[2000:][said].mean() > 0.75


def test_a_compact_rule_has_no_idle_test():
    model = XCSClassifier(compact=True, random_state=0).fit(X, Y)
    setosa = next(line for line in str(model.rules_).splitlines() if "support 50," in line)
    assert " AND " not in setosa


@pytest.mark.slow
def test_a_binary_table_is_kept_whole_and_learned():
    rows = np.array(list(itertools.product((0, 1), repeat=11)))
    labels = rows[np.arange(2048), 3 + rows[:, :3] @ [4, 2, 1]]
    assert XCSClassifier(random_state=0).fit(rows, labels).score(rows, labels) == 1
    wide = np.random.RandomState(0).rand(50, 129) > 0.5
    assert [len(quick().fit(w, wide[:, 0]).rules_.encoder.cuts) for w in (wide[:, :128], wide)] == [
        128,
        32,
    ]


def test_hundreds_of_columns():
    rows = np.random.RandomState(0).rand(300, 400)
    assert (
        quick(n_steps=20_000)
        .fit(rows[:200], rows[:200, 7] > 0.5)
        .score(rows[200:], rows[200:, 7] > 0.5)
        > 0.85
    )


def test_missing_values_and_unseen_categories():
    frame = pd.DataFrame(
        {
            "colour": ["red", "blue", "green", None] * 10,
            "size": pd.array([1, 2, 3, 4, None] * 8, "Int64"),
        }
    )
    model = XCSClassifier(random_state=0).fit(
        frame, (frame["colour"] == "red") | frame["size"].isna()
    )
    new = pd.DataFrame({"colour": ["RED", "blue", "blue"], "size": [2, np.nan, 2]})
    assert model.predict(new).tolist() == [True, True, False]
    encoder = model.rules_.encoder
    unseen = int(model.rules_.encode(pd.DataFrame({"colour": ["pink"], "size": [1]}))[0, 0])
    assert not any(unseen >> bit & 1 for bit, cut in enumerate(encoder.cuts) if cut.column == 0)


def test_unmatched_rows_get_the_fallback():
    rows = [[0, 0], [1, 1], [1, 1]] * 4
    model = quick(learning="reinforcement", p_hash=0, mu=0).fit(rows, ["a", "b", "b"] * 4)
    assert model.unmatched([[0, 0], [0, 1]]).tolist() == [False, True]
    assert model.predict_proba([[0, 1]]).tolist() == [[1 / 3, 2 / 3]]
    assert "fallback, b" in str(model.explain([0, 1]))


def test_the_rules_shown_are_the_rules_that_predict():
    model = XCSClassifier(compact=True, random_state=0).fit(X.set_axis(list("abcd"), axis=1), Y)
    frame, rules = X.set_axis(list("abcd"), axis=1), model.rules_.to_frame()
    assert len(rules) == len(model.rules_) <= 10
    matches = np.array(
        [frame.eval(condition.replace("AND", "and")) for condition in rules.condition]
    )
    classes = rules.conclusion.str[-1].astype(int).to_numpy()
    assert matches.sum(axis=1).tolist() == rules.support.tolist()
    for row in np.flatnonzero(matches.any(axis=0)):
        points = rules.points[matches[:, row]].groupby(classes[matches[:, row]]).sum()
        explanation = model.explain(frame.iloc[row])
        assert (
            explanation.prediction == points.idxmax()
            and len(explanation.rules) == matches[:, row].sum()
        )


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("110#---", "2 < age <= 3"),
        ("#00#---", "(age <= 2 or missing)"),
        ("#0#0---", "age <= 2"),
        ("###1---", "age is missing"),
        ("----00-", "town not in {Ayr, Bath}"),
        ("----11-", "nothing"),
        ("01-----", "nothing"),
        ("----010", "town = Bath AND smokes <= 0.5"),
        ("-------", "anything"),
    ],
)
def test_bounds_are_merged(pattern, words):
    columns = (
        Column("age", "number", has_gaps=True),
        Column("town", "category", spellings=("Ayr", "Bath")),
        Column("smokes", "number", pair=("0", "1")),
    )
    cuts = (
        *(Cut(0, ">", t) for t in (1.0, 2.0, 3.0)),
        Cut(0, "missing"),
        Cut(1, "=", "Ayr"),
        Cut(1, "=", "Bath"),
        Cut(2, ">", 0.5),
    )
    care, value = (
        sum((mark in marks) << bit for bit, mark in enumerate(pattern)) for marks in ("01", "1")
    )
    assert describe(Encoder(columns, cuts), care, value) == words


@pytest.mark.parametrize(
    ("settings", "rows", "labels", "cause"),
    [
        ({"beta": 7}, X, Y, "beta must be"),
        ({"n_steps": 1.5}, X, Y, "n_steps must be"),
        ({"max_bits": 0}, X, Y, "max_bits must be"),
        ({"compact": "yes"}, X, Y, "compact must be"),
        ({"class_weight": {9: 1}}, X, Y, "class_weight names 9"),
        ({"device": "tpu"}, X, Y, "no device"),
        ({}, X, Y * 0, "one class"),
        ({}, X, X.iloc[:, 0], "continuous"),
        ({}, X, Y[:9], "150 rows, but y has 9"),
        ({}, X.replace(5.1, np.inf), Y, "infinity"),
    ],
)
def test_bad_input(settings, rows, labels, cause):
    with pytest.raises(InputError, match=cause):
        quick(**settings).fit(rows, labels)


def test_a_job_that_does_not_fit_names_the_settings_that_would():
    with pytest.raises(CapacityError, match="max_bits=8 and population_size=400"):
        quick(device="sim:icebreaker").fit(X, Y > 1)


def test_sim_learns_and_predicts_as_cpu_does():
    cpu, sim = (
        quick(n_steps=2000, population_size=300, max_bits=32, device=device).fit(X, Y)
        for device in ("cpu", "sim")
    )
    assert cpu.rules_ == sim.rules_
    assert (cpu.predict_proba(X) == sim.predict_proba(X)).all()
    assert cpu.partial_fit(X, Y).state_ == sim.partial_fit(X, Y).state_
