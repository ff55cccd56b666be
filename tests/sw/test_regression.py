import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman2
from sklearn.tree import DecisionTreeRegressor

from xcsfpga import DataWarning, XCSRegressor, load
from xcsfpga.errors import InputError
from xcsfpga.learners.xcs import growth

SMALL = {"population_size": 200, "n_steps": 4000, "random_state": 0}
X, Y = make_friedman1(1500, n_features=5, noise=1, random_state=0)
NEW_X, NEW_Y = make_friedman1(500, n_features=5, noise=1, random_state=1)
X, NEW_X = (pd.DataFrame(each, columns=list("abcde")) for each in (X, NEW_X))


def small(**changes):
    return XCSRegressor(**SMALL | changes)


@pytest.mark.slow
def test_check_estimator(check_estimator):
    check_estimator(small(max_bits=8, n_steps=2000))


@pytest.mark.slow
def test_it_beats_a_tree_with_leaves_of_10():
    gains = []
    for rows, targets, count in (
        (*make_friedman1(2500, noise=1, random_state=1), 1000),
        (*make_friedman2(2500, noise=125, random_state=1), 1000),
        (*load_diabetes(return_X_y=True), 300),
    ):
        ours, tree = (
            model.fit(rows[:count], targets[:count]).score(rows[count:], targets[count:])
            for model in (
                XCSRegressor(random_state=0),
                DecisionTreeRegressor(min_samples_leaf=10, random_state=0),
            )
        )
        gains.append(ours - tree)
    assert min(gains) > 0 and np.mean(gains) > 0.03


def test_epsilon_0_follows_the_noise():
    noise = np.random.RandomState(0).randn(len(X))
    for spread in 0.1, 1:
        model = small(n_steps=10).fit(X, (X.a > 0.5) + spread * noise)
        epsilon_0 = model.state_.parameters.epsilon_0 * model.rules_.scale.span
        assert epsilon_0 == pytest.approx(spread * np.abs(noise).mean(), rel=0.2)
    assert small(epsilon_0=0.3).fit(X, Y).state_.parameters.epsilon_0 == 0.3


def test_cuts_go_where_the_target_changes():
    model = small(max_bits=2).fit(X, 3 * (X.b > 0.37) + (X.d > 0.81))
    cuts = [(cut.column, round(cut.value, 2)) for cut in model.rules_.encoder.cuts]
    assert cuts == [(1, 0.37), (3, 0.81)]
    assert model.feature_importances_.round(1).tolist() == [0, 0.9, 0, 0.1, 0]


def test_units_do_not_matter():
    plain = small().fit(X, Y).predict(X)
    other = small().fit(X * 1e-9, Y * 1e-12 + 5e-9).predict(X * 1e-9)
    np.testing.assert_allclose((other - 5e-9) * 1e12, plain, atol=1e-6)


def failed_columns(condition, row):
    tests = re.sub(r"\((.*?) or missing\)", r"\1", condition).split(" AND ")
    return sum(test != "anything" and not eval(test, {}, dict(row)) for test in tests)


def test_the_printed_rules_give_the_predictions():
    model = small(population_size=40).fit(X, Y)
    *lines, _, otherwise, _ = str(model.rules_).splitlines()
    pattern = r"IF (.*) THEN y = (\S+)  \(.*?(?:weight (\S+))?\)"
    rules = [re.fullmatch(pattern, line).groups("1") for line in lines]
    values, weights = np.array([rule[1:] for rule in rules], float).T
    unmatched = model.unmatched(X)
    rows = pd.concat([X[unmatched][:15], X[~unmatched][:15]])
    assert len(rows) > 15 and "fewest columns" in otherwise
    for (_, row), predicted in zip(rows.iterrows(), model.predict(rows), strict=True):
        failed = np.array([failed_columns(rule[0], row) for rule in rules])
        by_hand = np.average(values, weights=weights * (failed == failed.min()))
        assert predicted == pytest.approx(by_hand, abs=0.01)
    first = model.rules_[0]
    matching = np.array([not failed_columns(first.condition, row) for _, row in X.iterrows()])
    assert first.support == matching.sum()
    assert first.error == pytest.approx(np.abs(Y[matching] - first.value).mean(), abs=0.001)


def test_compaction_finds_a_few_plain_rules():
    kinds = np.where(X.c > 0.5, "red", "blue")
    table = X[["a", "b"]].assign(colour=kinds)
    target = pd.Series(10.0 * (kinds == "red") * (X.a > 0.3), name="price")
    model = small(compact=True).fit(table, target)
    [rule] = model.rules_
    assert re.fullmatch(
        r"a > 0\.(29|30)\d* AND colour = red", rule.condition.replace("0.3 ", "0.30 ")
    )
    assert model.score(table, target) > 0.99 and len(model.population_) > 10


def test_weights_count_as_repeats():
    weights = np.arange(200) % 3
    rows = np.arange(200).repeat(weights)[::-1]
    weighted = small().fit(X[:200], Y[:200], sample_weight=weights)
    assert weighted.state_ == small().fit(X.iloc[rows], Y[rows]).state_


@pytest.mark.parametrize("changes", [{}, {"max_rules": 4}])
def test_save_and_load(changes, tmp_path):
    model = small(**changes).fit(X[:300], Y[:300])
    model.save(tmp_path / "model.json")
    for copy in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert str(copy.rules_) == str(model.rules_) and copy.get_params() == model.get_params()
        assert (copy.predict(X[list("edcba")]) == model.predict(X)).all()
    copy = load(tmp_path / "model.json").partial_fit(X[300:400], Y[300:400])
    assert str(copy.rules_) == str(model.partial_fit(X[300:400], Y[300:400]).rules_)


def test_a_stream_depends_only_on_its_rows():
    drifting = Y + np.arange(len(Y)) / 20
    whole, parts = small().partial_fit(X, drifting), small()
    for rows in np.split(np.arange(len(Y)), [1, 40, 499, 501, 1000, 1001]):
        assert np.isfinite(parts.partial_fit(X.iloc[rows], drifting[rows]).predict(X[:5])).all()
    assert parts.state_ == whole.state_ and whole.state_.steps == 16 * len(Y)
    assert (parts.predict(X) == whole.predict(X)).all()


def test_a_stream_follows_a_target_out_of_its_first_range():
    model = small().fit(X, Y)
    before, span = model.predict(X), model.rules_.scale.span
    wider = growth.widened(model.fit_state_)
    assert wider.schema.scale.span == pytest.approx(2 * span)
    assert (
        np.median(
            np.abs(
                wider.rules.scale.values(wider.predict(wider.schema.encode(X)).payoffs[:, 0])
                - before
            )
        )
        < 0.02
    )
    for _ in range(4):
        model.partial_fit(X, Y - 100)
    assert model.score(NEW_X, NEW_Y - 100) > 0.5


@pytest.mark.parametrize("learning", ["points", "reinforcement"])
@pytest.mark.parametrize(("wild", "weight"), [(1e12, 1), (-999, 1), (9999, 6)])
def test_one_wild_target_leaves_the_others_their_precision(learning, wild, weight):
    model, weights = small(learning=learning), np.r_[weight, np.ones(len(Y) - 1)]
    sane = model.fit(X, Y).score(NEW_X, NEW_Y)
    with pytest.warns(DataWarning, match=f"{weight} of the targets"):
        model.fit(X, np.r_[wild, Y[1:]], weights)
    assert model.score(NEW_X, NEW_Y) > sane - 0.08


@pytest.mark.parametrize("cause", ["number", "category"])
def test_rare_large_targets_that_a_column_explains_are_learned(cause):
    rare = np.array(X.a > 0.992)
    towns = np.where(rare, "m", np.array(list("abcdxyz"))[np.arange(len(X)) % 7])
    table = X[["a", "b"]] if cause == "number" else X[["b"]].assign(town=towns)
    targets = np.where(rare, 50_000, Y)
    targets[np.flatnonzero(~rare)[0]] = 1e12
    with pytest.warns(DataWarning, match="1 of the targets"):
        model = XCSRegressor(random_state=0).fit(table, targets)
    assert np.median(model.predict(table[rare])) == pytest.approx(50_000, rel=0.1)


def test_a_compact_model_takes_up_what_a_board_learned():
    pushed, board = small(max_rules=6).fit(X, Y), small().fit(X, Y)
    assert pushed.board_state() == board.state_
    flipped = Y.min() + Y.max() - Y + np.where(Y.mean() > Y, -0.01, 0.01)
    for _ in range(3):
        board.partial_fit(X, flipped)
    pulled = pushed.with_board_state(board.state_)
    assert len(pulled.rules_) <= 6
    assert pulled.score(NEW_X, Y.min() + Y.max() - NEW_Y) > 0.5 and pushed.score(NEW_X, NEW_Y) > 0.5


def test_an_explanation_gives_the_prediction_and_its_rules():
    model = small(max_rules=6).fit(X, Y)
    for row in np.flatnonzero(~model.unmatched(X))[:5]:
        explanation = model.explain(X.iloc[row])
        assert explanation.prediction == model.predict(X[row : row + 1])[0]
        base = model.rules_.scale.values(model.rules_.fallback)
        total = base + sum(line.points for line in explanation.rules)
        assert explanation.prediction == pytest.approx(total, abs=0.01)
        assert str(explanation).startswith(f"Predicts {explanation.prediction:g} from:")


@pytest.mark.parametrize("learning", ["points", "reinforcement"])
def test_a_warm_start_goes_on_and_makes_room_for_new_targets(learning):
    model = small(warm_start=True, learning=learning).fit(X, Y).fit(X, Y + 50).fit(X, Y + 50)
    assert model.state_.steps == 12_000 and model.score(NEW_X, NEW_Y + 50) > 0.5


def test_another_regressors_rules_are_a_start():
    first = small(max_rules=12).fit(X, Y)
    seeded = small(initial_rules=first.rules_, n_steps=1).fit(X, Y)
    given, kept = ({rule[:2] for rule in model.rules_.rules} for model in (first, seeded))
    # The rule with no tests holds the scorecard's starting value.
    assert kept == given | {(0, 0)}
    assert seeded.score(NEW_X, NEW_Y) > first.score(NEW_X, NEW_Y) - 0.1


def test_a_constant_target():
    model = small(compact=True).fit(X[:50], [7.5] * 50)
    assert set(model.predict(X)) == {7.5} and "OTHERWISE y = 7.5" in str(model.rules_)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("bad", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), ("x", "numbers"), (1e200, "finite")]
)
def test_a_bad_target_is_refused_and_the_model_stays(method, bad, cause):
    model = small(n_steps=200).fit(X[:30], Y[:30])
    before = model.state_
    with pytest.raises(InputError, match=cause):
        getattr(model, method)(X[:3], [1, 2, bad])
    assert model.state_ == before


@pytest.fixture
def houses(run):
    X[:400].assign(price=Y[:400]).to_csv("houses.csv", index=False, sep=";", decimal=",")
    return "train", "houses.csv", "--decimal", "comma"


def test_the_command_line(run, houses):
    quick = "--steps", 5000, "--set", "population_size=300", "--set", "max_rules=8"
    assert re.match(r"R² 0\.\d+ on 100 held-out rows", run(*houses, *quick, "--plot", "a.png").out)
    facts = json.loads(run(*houses, *quick, "--holdout", 0, "--json", "-o", "m.json").out)
    assert facts["algorithm"] == "xcs-regressor" and facts["r2"] > 0.5
    assert facts["r2"] == pytest.approx(load("m.json").score(X[:400], Y[:400]))
    printed = run("predict", "m.json", "houses.csv").out.split()
    assert printed == ["prediction", *map(str, load("m.json").predict(X[:400]).tolist())]
    assert re.search(r"THEN [+-][\d.]+ for price", run("rules", "m.json").out)
    run("rules", "m.json", "--csv", "rules.csv")
    assert len(pd.read_csv("rules.csv")) == facts["rules"] + 1


def test_gep_on_the_command_line(run, houses):
    gep = *houses, "--algorithm", "gep", "--set", "n_generations=30"
    facts = json.loads(run(*gep, "--json", "-o", "m.json").out)
    assert facts["algorithm"] == load("m.json").algorithm == "gep-regressor" and facts["r2"] > 0.4
    assert "cannot run on sim" in run(*gep, "--device", "sim", status=1).err
    assert "looks continuous" in run(*houses, "--algorithm", "covering", status=1).err


@pytest.mark.parametrize(
    ("targets", "algorithm", "expected"),
    [
        ([n % 5 for n in range(600)], "xcs", "xcs"),
        ([n % 5 for n in range(600)], "xcs-regressor", "xcs-regressor"),
        ([n % 130 for n in range(600)], "xcs", "xcs-regressor"),
        ([f"{n} kg" for n in range(200)], "xcs", "xcs-regressor"),
    ],
)
def test_what_counts_as_continuous(run, targets, algorithm, expected):
    X[: len(targets)].assign(y=targets).to_csv("t.csv", index=False)
    printed = run("train", "t.csv", "--algorithm", algorithm, "--steps", 50, "--json").out
    assert json.loads(printed)["algorithm"] == expected


@pytest.mark.parametrize("bad", ["inf", "NaN", "", "soon"])
def test_a_file_with_a_bad_target_names_the_row(run, bad):
    Path("t.csv").write_text(
        "a,y\n" + "".join(f"{n % 3},{n / 7}\n" for n in range(40)) + f"1,{bad}\n"
    )
    assert re.search("[Rr]ow 42", run("train", "t.csv", status=1).err)
