"""A value means at `predict` what it meant in training, for every learner."""

import warnings

import gymnasium
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import xcsfpga as x
from xcsfpga.errors import InputError
from xcsfpga.rules.prediction import predict

pytestmark = pytest.mark.filterwarnings("error::xcsfpga.DataWarning")
LEARNERS = {
    "xcs": x.XCSClassifier(n_steps=3000),
    "tuned": x.RuleTuningClassifier(n_generations=30),
    "covering": x.CoveringClassifier(),
    "boosted": x.BoostedCoveringClassifier(n_estimators=2, encoding="binary"),
    "three-way": x.ThreeWayClassifier(),
    "gep": x.GEPClassifier(n_generations=60),
}


@pytest.fixture(params=LEARNERS)
def fit(request):
    """Fit on a column `a` of these values, whose labels are their positions."""

    def fit(values, dtype=None):
        X = pd.DataFrame({"a": pd.Series(values * 20, dtype=dtype)})
        model = clone(LEARNERS[request.param]).set_params(random_state=0)
        return model.fit(X, list(range(len(values))) * 20)

    return fit


def answers(model, values, dtype=None):
    return model.predict(pd.DataFrame({"a": pd.Series(values, dtype=dtype)})).tolist()


@pytest.mark.parametrize("trained", [[False, True], ["FALSE", "TRUE"], [0, 1]])
def test_true_and_1_are_one_value(fit, trained):
    model = fit(trained)
    for values in [False, True], [0, 1], [0.0, 1.0], ["false", "TRUE"], ["0", "1.0"], [0, True]:
        assert answers(model, values) == [0, 1]
    with pytest.raises(InputError, match="row 1 of 'a' holds 'maybe'"):
        answers(model, ["true", "maybe"])


def test_a_category_comes_back_as_a_number_bytes_or_another_spelling(fit):
    model = fit(["2", "007", "Orléans sud"])
    assert answers(model, [2.0, 7]) == answers(model, ["2.0", b"007"]) == [0, 1]
    assert answers(model, [" ORLE\u0301ANS\u00a0sud ", b"Orl\xc3\xa9ans sud"]) == [2, 2]
    assert answers(model, ["007", "2"], "category") == [1, 0]


@pytest.mark.parametrize("codes", [[0, 1], ["0", "1"], [False, True]])
def test_codes_for_text_are_refused(fit, codes):
    with pytest.raises(InputError, match=r"row 0 of 'a'.* held text"):
        answers(fit(["no", "yes"]), codes)


def test_unseen_categories_are_counted_and_change_no_other_answer(fit):
    model, values = fit(["oak", "pine", "yew"]), ["yew", "elm", "OAK", "elm", None]
    with pytest.warns(x.DataWarning, match="2 of 5 rows have a 'a' that training never saw: 'elm'"):
        together = answers(model, values)
    with warnings.catch_warnings(action="ignore"):
        assert together == [answers(model, [value])[0] for value in values]


def test_a_category_seen_once_is_known_but_not_kept(tmp_path):
    X = pd.DataFrame(
        {"a": ["oak", "yew"] * 20 + ["Ada's teak"], "b": ["Bo's", "Cy's"] * 20 + ["x"]}
    )
    model = x.XCSClassifier(max_bits=1, n_steps=500).fit(X[["a"]], X.a == "oak")
    model.predict(X)
    model.save(tmp_path / "m.json")
    assert "teak" not in (tmp_path / "m.json").read_text()


def test_numbers_as_text_and_dates_are_ordered(fit):
    assert answers(fit(["5", "10"]), [4, 11]) == [0, 1]
    model = fit(list(pd.to_datetime(["2020-01-01", "2021-01-01"])))
    assert answers(model, ["2019-06-01", "1 Mar 2022"]) == [0, 1]
    for other, cause in ([5], "held dates"), ([pd.Timestamp(0, tz="UTC")], "time zone"):
        with pytest.raises(InputError, match=cause):
            answers(model, other)
    assert answers(fit(list(pd.to_timedelta(["1h", "30h"]))), ["0:30", "31:00"]) == [0, 1]


@pytest.mark.parametrize(
    "values",
    [
        pd.cut([1, 5], [0, 2, 9]),
        pd.interval_range(0, 2),
        pd.period_range("2020-01", periods=2, freq="Q"),
    ],
)
def test_intervals_and_periods_come_back_as_objects(values):
    X = pd.DataFrame({"a": values.repeat(20)})
    model = x.CoveringClassifier(encoding="binary").fit(X, [0] * 20 + [1] * 20)
    assert answers(model, list(values), object) == [0, 1]
    assert model.explain(X.iloc[-1]).prediction == 1


def test_long_codes_stay_apart():
    X = pd.DataFrame({"a": pd.Categorical([2**62, 2**62 + 1] * 20)})
    assert x.CoveringClassifier().fit(X, [0, 1] * 20).score(X, [0, 1] * 20) == 1


def test_mixed_column_names_and_a_list_of_dicts():
    X = pd.DataFrame({"a": [1, 2] * 20, 0: 5})
    model = x.CoveringClassifier().fit(X, [0, 1] * 20)
    assert model.predict([{0: 5, "a": 2}, {"a": 1}]).tolist() == [1, 0]


@pytest.mark.parametrize("trained", ["float32", "float64"])
def test_a_narrow_float_is_as_it_is_written(fit, trained):
    model = fit([0.2, 0.4], trained)
    edge = [0.3, 0.30001, 0.29999]
    assert answers(model, edge, "float32") == answers(model, edge, "float64")


def test_the_agent_reads_a_narrow_float_as_it_is_written():
    spaces = gymnasium.spaces
    agent = x.XCSAgent(spaces.Box(0, 1, (1,)), spaces.Discrete(2), cuts=[[0.3]])
    encode = agent.agent_state.observations.encode
    assert [encode(np.float32([value]))[0] for value in (0.3, 0.31)] == [0, 1]


GRID = np.random.RandomState(0).rand(80, 3).round(2)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("names", [["x0", "x1", "x2"], [0, 1, 2], [7, 3, 5]])
def test_columns_are_found_by_name_or_refused(name, names):
    X = pd.DataFrame(GRID, columns=names)
    model = clone(LEARNERS[name]).fit(X, GRID[:, 0] > 0.5)
    expected = model.predict(X).tolist()
    assert model.predict(X[names[::-1]]).tolist() == model.predict(GRID).tolist() == expected
    with pytest.raises(InputError, match=r"no column 'x[07]'"):
        model.predict(X.rename(columns={names[0]: 99}))


def test_the_reducer_finds_columns_by_name():
    X = pd.DataFrame(GRID, columns=[7, 3, 5])
    reducer = x.MinCostReducer(random_state=0).fit(X, GRID[:, 0] > 0.5)
    assert reducer.transform(X[[5, 3, 7]]).equals(X[[7]])


@pytest.mark.parametrize(
    ("classes", "labels"),
    [(["a", "longer"], ["a", "a"]), (["10", "2"], [10, 2]), (["b", "a"],) * 2],
)
def test_columns_and_classes_come_through_seeding_whole(classes, labels):
    X, side = pd.DataFrame(GRID, columns=list("abc")), (GRID[:, 0] > 0.5).astype(int)
    first = x.RuleTuningClassifier(n_generations=30, random_state=0).fit(X, np.array(classes)[side])
    turned = X[["c", "a", "b"]].assign(d=0)
    model = x.XCSClassifier(initial_rules=first.rules_, n_steps=1, random_state=0)
    model.fit(turned, np.array(labels)[side])
    assert sorted(map(str, model.classes_)) == sorted(classes)
    assert model.feature_names_in_.tolist() == list("cabd")
    assert model.predict(turned.to_numpy()).tolist() == model.predict(X).tolist()
    if len(set(labels)) > 1:
        assert model.score(X, np.array(labels)[side]) > 0.95


@pytest.mark.parametrize("dtype", ["int64", "Int64", "str"])
def test_long_whole_numbers_stay_apart(fit, dtype):
    codes = [2**62 + n for n in range(3)]
    assert answers(fit(codes, dtype), codes, dtype) == [0, 1, 2]


REGRESSORS = {"xcs-r": x.XCSRegressor(n_steps=500), "gep-r": x.GEPRegressor(n_generations=5)}
EVERY = LEARNERS | REGRESSORS | {"reducer": x.MinCostReducer()}


@pytest.mark.parametrize("name", EVERY)
def test_python_leaves_out_identifiers_unless_they_are_kept(name, tmp_path):
    y = np.repeat([0, 1], 40)
    X = pd.DataFrame(
        {"id": range(80), "tag": [f"t{n}" for n in range(80)], "a": GRID[:, 0] + y / 2}
    )
    model = clone(EVERY[name]).set_params(random_state=0)
    with pytest.warns(x.DataWarning, match=r"Left out '(id|tag)'.* keep=") as said:
        model.fit(X, y).save(tmp_path / "m.json")
    assert len(said) == 2 and x.load(tmp_path / "m.json").used_columns() == [2]
    if name != "reducer":
        assert model.predict(X[["a"]]).tolist() == model.predict(X.to_numpy()).tolist()
    assert 0 in model.set_params(keep=["ID"]).fit(X[["id", "a"]], y).used_columns()


def test_a_stream_leaves_out_an_identifier():
    X = pd.DataFrame({"id": range(300), "a": np.resize(GRID[:, 0], 300)})
    with pytest.warns(x.DataWarning, match="Left out 'id'"):
        assert x.XCSClassifier().partial_fit(X, X.a > 0.5).used_columns() == [1]


@pytest.mark.parametrize("name", ["Reynolds number", "loan", "Sample"])
def test_a_measure_that_may_be_an_identifier_is_kept(name):
    X = pd.DataFrame({name: np.arange(80) ** 2 * 37 % 9973, "a": GRID[:, 0]})
    with pytest.warns(x.DataWarning, match="If it is, leave it out"):
        model = x.CoveringClassifier().fit(X, X[name] > 2300)
    assert 0 in model.used_columns()


@pytest.mark.parametrize("name", EVERY)
def test_a_masked_target_or_weight_is_refused(name):
    model, y = clone(EVERY[name]), np.ma.masked_equal([0, 1, 1, -9] * 20, -9)
    for method in {"fit", "partial_fit"} & set(dir(model)):
        with pytest.raises(InputError, match="masked"):
            getattr(model, method)(GRID, y)
    if name in ("xcs", "covering"):
        with pytest.raises(InputError, match="finite"):
            model.fit(GRID, y.filled(0), sample_weight=abs(y))


def test_a_fraction_is_not_taken_for_a_percentage(fit):
    model = fit(["20%", "80%"])
    assert answers(model, [30, 70]) == answers(model, ["0.5%", "90%"]) == [0, 1]
    for fractions in [0.3, 0.7], ["0.7"], [0.7]:
        with pytest.raises(InputError, match="fraction or a percentage"):
            answers(model, fractions)
    assert answers(fit(["0.2%", "0.8%"]), [0.3, 0.7]) == [0, 1]


def test_a_percentage_is_not_taken_for_a_fraction():
    model = x.CoveringClassifier().fit(pd.DataFrame({"pct": GRID[:, 0]}), GRID[:, 0] > 0.5)
    with pytest.raises(InputError, match="Training had fractions"):
        model.predict(pd.DataFrame({"pct": ["20%"]}))


def test_a_short_year_is_in_the_century_nearest_to_training(fit):
    model = fit(list(pd.to_datetime(["1945-01-01", "1995-01-01"])))
    assert answers(model, ["5/20/50", "5/20/05"]) == [0, 1]
    with pytest.raises(InputError, match="four digits"):
        answers(model, ["5/20/19"])


def test_a_short_frame_of_numbers_is_checked_like_any_other(fit):
    with pytest.raises(InputError, match=r"row 1 of 'a'.* infinity"):
        answers(fit([1.5, 2.5]), [1.0, np.inf])


def test_a_fit_that_is_refused_leaves_the_model_as_it_was(fit):
    model = fit(["oak", "yew"])
    with pytest.raises(InputError, match="one class"):
        model.fit(GRID, [5] * 80)
    assert answers(model, ["oak", "yew"]) == [0, 1] and model.n_features_in_ == 1


@pytest.mark.parametrize(
    ("trained", "strange"),
    [(["brass", "steel"], ["plastic", None]), ([1.5, 2.5], [None]), ([False, True], [None])],
)
def test_three_way_defers_a_row_like_no_training_row(trained, strange):
    model = x.ThreeWayClassifier(random_state=0).fit(pd.DataFrame({"a": trained * 30}), [0, 1] * 30)
    rows = pd.DataFrame({"a": trained + strange})
    expected = ["reject", "accept", *["defer"] * len(strange)]
    with warnings.catch_warnings(action="ignore"):
        assert model.decide(rows).tolist() == expected
        situations = model.rules_.encode(rows)
    votes = predict(model.rules_, situations).payoffs.max(axis=1)
    assert [["", "accept", "defer", "reject"][vote] for vote in votes] == expected
