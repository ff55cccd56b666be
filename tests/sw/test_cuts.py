"""Which cuts are chosen, and cuts that the user gives."""

import datetime
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.datasets import load_iris, load_wine
from sklearn.tree import DecisionTreeClassifier

from xcsfpga import XCSClassifier, load
from xcsfpga.encoding import cut_search
from xcsfpga.encoding.plain_row import encode_plain_row
from xcsfpga.encoding.selection import WIDE_BITS, choose_cuts, default_bits
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.io.reading import read_table

UNIFORM = np.random.default_rng(0).random((2000, 6))
MIXED = pd.DataFrame(
    {
        "age": np.where(UNIFORM[:300, 3] < 0.1, np.nan, 90 * UNIFORM[:300, 0]),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300) * 7 % 120, "D"),
        "colour": np.array(["red", "green", "blue"])[(3 * UNIFORM[:300, 1]).astype(int)],
        "member": UNIFORM[:300, 4] < 0.5,
        "noise": UNIFORM[:300, 2],
    }
)
LABELS = np.where((MIXED.age > 65) | (MIXED.colour == "red"), "yes", "no")
GIVEN = {"colour": ["red", "blue"], "age": [65, 18, 18.0, None], "day": ["2024-02-29"]}


def chosen(X, y, bits):
    return choose_cuts(read_table(X), np.asarray(y, np.int32), bits).cuts


def accuracy_on(cuts, X, y):
    bits = np.array([X[:, cut.column] > cut.value for cut in cuts]).T
    tree = DecisionTreeClassifier(random_state=0).fit(bits[:1500], y[:1500])
    return tree.score(bits[1500:], y[1500:])


def test_gains_are_the_information_that_beats_chance_in_each_leaf():
    random = np.random.default_rng(1)
    features, leaves = random.integers(7, size=(3, 90)), random.integers(3, size=90, dtype=np.int32)
    labels = ((features[0] + leaves + random.integers(2, size=90)) // 4).astype(np.int32)

    def information(rows):
        return rows.sum() * entropy(np.bincount(labels[rows])) if rows.any() else 0

    def gain(rows, passed):
        chance = (len(set(labels[rows])) - 1) / 2 + cut_search.PRICE_OF_A_SPLIT
        left = information(rows & passed) + information(rows & ~passed)
        return max(information(rows) - left - chance, 0)

    expected = [
        sum(gain(leaves == leaf, values > threshold) for leaf in range(3))
        for values in features
        for threshold in range(5, -1, -1)
    ]
    assert max(expected) > 5
    assert cut_search.Candidates(features).gains([leaves], labels) == pytest.approx(expected)


def test_twins_in_one_column_or_in_several_do_not_waste_a_small_budget():
    X = np.column_stack([UNIFORM[:, :4], UNIFORM[:, :1] + 0.02 * UNIFORM[:, 3:]])
    y = 2 * (X[:, 0] + 0.2 * UNIFORM[:, 4] > 0.6) + ((X[:, 1] > 0.8) & (X[:, 2] > 0.3))
    cuts = chosen(X, y, 3)
    assert [(cut.column, round(cut.value, 1)) for cut in cuts if cut.column in (1, 2)] == [
        (1, 0.8),
        (2, 0.3),
    ]


def test_columns_that_matter_only_together_are_found():
    X = np.random.default_rng(2).random((2000, 12))
    y = (X[:, 7] > 0.5) ^ (X[:, 10] > 0.5)
    assert accuracy_on(chosen(X, y, 32), X, y) > 0.98


@pytest.mark.parametrize("rows", [250, 2000])
@pytest.mark.parametrize(
    "y", [UNIFORM[:, 0] + UNIFORM[:, 1] > 1, (UNIFORM[:, 0] > 0.5) ^ (UNIFORM[:, 1] > 0.5)]
)
def test_spare_cuts_cover_the_other_columns_and_the_edges(rows, y):
    cuts = chosen(UNIFORM[:rows], y[:rows], WIDE_BITS)
    assert min(Counter(cut.column for cut in cuts).values()) >= 12
    for column in range(6):
        thresholds = [cut.value for cut in cuts if cut.column == column]
        assert thresholds == sorted(set(thresholds)) and thresholds[0] < 0.1 < 0.9 < thresholds[-1]
    assert accuracy_on(cuts, UNIFORM, UNIFORM[:, 4] > UNIFORM[:, 5]) > 0.92


def test_cuts_do_not_depend_on_units():
    y = UNIFORM[:, 0] ** 2 > UNIFORM[:, 1]
    bits = [
        [(cut.column, np.sum(X[:, cut.column] > cut.value)) for cut in chosen(X, y, 20)]
        for X in (UNIFORM, np.exp(9 * UNIFORM) * 1e-12, UNIFORM * 1e6 - 7)
    ]
    assert bits[0] == bits[1] == bits[2]


@pytest.mark.parametrize(
    ("X", "narrow", "wide"),
    [
        (load_iris().data, 32, 32),
        (load_wine().data, 32, 35),
        (UNIFORM, 32, 128),
        (UNIFORM[:, :2], 32, 48),
        (UNIFORM.reshape(-1, 40) > 0.5, 40, 40),
        (UNIFORM.reshape(-1, 100) > 0.5, 32, 100),
    ],
)
def test_the_default_budget_follows_the_tables_shape(X, narrow, wide):
    columns = read_table(X).columns
    assert default_bits(columns, len(X)) == narrow
    assert default_bits(columns, len(X), WIDE_BITS) == wide


def cuts_of(model):
    return [(cut.column, cut.test, cut.value) for cut in model.rules_.encoder.cuts]


@pytest.mark.parametrize(
    "day", ["2024-02-29", datetime.date(2024, 2, 29), np.datetime64("2024-02-29")]
)
def test_given_cuts_are_the_only_ones_and_survive_saving(day, tmp_path):
    given = GIVEN | {"day": [day], "member": True, "noise": np.array([0.3], np.float32)}
    model = XCSClassifier(cuts=given, n_steps=5000, random_state=0).fit(MIXED, LABELS)
    assert cuts_of(model) == [
        (0, ">", 18),
        (0, ">", 65),
        (0, "missing", None),
        (1, ">", pd.Timestamp("2024-02-29").timestamp()),
        (2, "=", "blue"),
        (2, "=", "red"),
        (3, "=", "True"),
        (4, ">", 0.3),
    ]
    assert model.score(MIXED, LABELS) == 1
    model.save(tmp_path / "model.json")
    assert cuts_of(load(tmp_path / "model.json").fit(MIXED, LABELS)) == cuts_of(model)


def test_an_arrays_cuts_go_by_position():
    model = XCSClassifier(cuts={3: [0.5], "x1": [0.2]}, n_steps=10)
    assert cuts_of(model.fit(UNIFORM, UNIFORM[:, 3] > 0.5)) == [(1, ">", 0.2), (3, ">", 0.5)]


def test_a_stream_with_cuts_and_classes_is_not_held_back():
    whole, by_row = (XCSClassifier(cuts=GIVEN, random_state=0) for _ in range(2))
    whole.partial_fit(MIXED[:40], LABELS[:40], classes=["no", "yes"])
    for row in range(40):
        by_row.partial_fit(MIXED[row : row + 1], LABELS[row : row + 1], classes=["no", "yes"])
        assert not by_row.fit_state_.stream.young or MIXED.age[: row + 1].isna().all()
    assert by_row.to_model() == whole.to_model() and whole.state_.window.rows_seen == 40


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cuts": {"agee": [1]}}, "no column 'agee'. Did you mean 'age'"),
        ({"cuts": [1, 2]}, "must be a dict"),
        ({"cuts": {"age": []}}, "holds no cut"),
        ({"cuts": {"age": [[1, 2]]}}, "one flat list"),
        ({"cuts": {"age": ["old"]}}, "In cuts, row 1 of 'age' holds 'old'"),
        ({"cuts": {"age": [1, np.inf]}}, "In cuts, row 2 of 'age'"),
        ({"cuts": {"day": ["soon"]}}, "In cuts, row 1 of 'day'"),
        ({"cuts": GIVEN, "max_bits": 2}, "6 cuts, but max_bits is 2"),
        ({"cuts": GIVEN, "initial_rules": "rules.json"}, "bring their own cuts"),
    ],
)
def test_bad_cuts_are_refused(method, settings, message):
    with pytest.raises(InputError, match=message):
        getattr(XCSClassifier(**settings), method)(MIXED[:50], LABELS[:50])


def test_a_misleading_first_cell_does_not_fix_a_columns_kind():
    model = XCSClassifier(cuts={"age": [0.5], "doors": ["2", "more"]})
    for age, doors in ("NA", "2"), ("0.7", "more"):
        model.partial_fit(pd.DataFrame({"age": [age], "doors": [doors]}), [0], classes=[0, 1])
    assert cuts_of(model) == [(0, ">", 0.5), (1, "=", "2"), (1, "=", "more")]


@pytest.mark.parametrize("kind", [float, np.float32, object])
def test_a_plain_row_is_encoded_as_any_other(kind):
    frame = MIXED.drop(columns="day").assign(noise=MIXED.noise.round(1).astype(kind), n=range(300))
    cuts = {"age": [18, None], "colour": ["red", None], "member": True, "noise": [0.3], "n": [7]}
    rules = XCSClassifier(cuts=cuts, n_steps=1).fit(frame, LABELS).rules_
    rows = [encode_plain_row(rules.encoder, frame[row : row + 1]) for row in range(60)]
    assert (np.concatenate(rows) == rules.encode(frame[:60])).all()
    odd = {"age": np.inf}, {"age": "7"}, {"colour": "RED"}, {"colour": None}, {"n": True}
    for row in [frame[:2], frame.iloc[:1, ::-1], *(frame[:1].assign(**each) for each in odd)]:
        assert encode_plain_row(rules.encoder, row) is None


def test_a_category_that_no_row_has_gets_a_warning():
    with pytest.warns(DataWarning, match="'rde', but no training row"):
        XCSClassifier(cuts={"colour": ["rde", "red"]}, n_steps=10).fit(MIXED, LABELS)


def test_cuts_on_the_command_line(run, tmp_path):
    MIXED.assign(label=LABELS).to_csv(tmp_path / "people.csv", index=False)
    setting = 'cuts={"age": [65], "colour": ["red"]}'
    facts = json.loads(run("train", "people.csv", "--set", setting, "-o", "m.json", "--json").out)
    assert facts["accuracy"] == 1
    assert cuts_of(load(tmp_path / "m.json")) == [(0, ">", 65), (2, "=", "red")]
