import csv
import json
import math
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from xcsfpga import BoostedCoveringClassifier, CoveringClassifier, load
from xcsfpga.learners.covering import covers
from xcsfpga.rules.prediction import predict

pytestmark = pytest.mark.filterwarnings("ignore::xcsfpga.DataWarning")
WORD = r'"(?:[^"\\]|\\.)*"|[\w+]+'


def unquoted(word):
    return json.loads(word) if word.startswith('"') else word


def coordinate(definition, row):
    if number := re.fullmatch(
        rf"\(({WORD}) ([-+]) (\S+)\) / (\S+), where a missing value counts as (\S+)", definition
    ):
        name, sign, shift, span, filler = number.groups()
        value = row[unquoted(name)]
        return ((float(filler) if pd.isna(value) else value) + float(sign + shift)) / float(span)
    name, category = re.fullmatch(
        rf"1 if ({WORD}) (?:is missing|= (.*)), else 0", definition
    ).groups()
    value = row[unquoted(name)]
    return float(pd.isna(value) if category is None else value == unquoted(category))


def by_hand(lines, rows):
    """Each row's class, and whether it is rejected, from the printed lines alone."""
    text = "\n".join(lines)
    limit = float(re.search(r"within ±(\S+):", text)[1])
    square = float(re.search(r"lift = sqrt\(max\((\S+) - s", text)[1])
    tie = float(re.search(r"is within (\S+) of the greatest", text)[1])
    members = {}
    for left, right, label, member in re.findall(
        rf"^IF (.*) > (\S+) THEN class = ({WORD})(?: \(member (\d+)\))?$", text, re.MULTILINE
    ):
        terms = [term.split() for term in left.replace(" - ", " + -").split(" + ")]
        members.setdefault(member, []).append((terms, float(right), unquoted(label)))
    votes = re.search(r"from member 0 on: (.*)\.", text)
    order = re.search(r"the first among: (.*)\.", text)
    for row in rows.to_dict("records"):
        point = {
            name: min(max(coordinate(definition, row), -limit), limit)
            for name, definition in re.findall(r"^ *(c\d+) = (.*)", text, re.MULTILINE)
        }
        s = math.fsum(at * at for at in point.values())
        point = {name: at * math.sqrt(square / max(s, square)) for name, at in point.items()}
        point["lift"] = math.sqrt(max(square - s, 0))
        answers = []
        for member in members.values():
            depths = [
                math.fsum(float(weight) * point[name] for weight, name in terms) - right
                for terms, right, _ in member
            ]
            first = next(i for i, depth in enumerate(depths) if depth >= max(depths) - tie)
            answers.append((member[first][2], max(depths) <= tie))
        label, rejected = answers[0]
        if rejected and votes:
            totals = Counter()
            for (chosen, _), vote in zip(answers, votes[1].split(", "), strict=True):
                totals[chosen] += int(vote)
            label = max(map(unquoted, re.findall(WORD, order[1])), key=totals.__getitem__)
        yield label, rejected


@pytest.mark.parametrize("seed", range(24))
def test_the_printed_covers_are_the_model(seed, tmp_path):
    random = np.random.RandomState(seed)
    X = pd.DataFrame(
        {
            "speed": random.normal(0, 1, 150) * random.choice([1, 1e-9, 1e12]),
            "serial": 5_000_000.0 + random.randint(0, 4, 150),
            "wood": random.choice(["oak", "ash = 1, else", "yew"], 150),
            "tint": random.choice(["red", "blue", "green"], 150),
            "size": random.choice(["big", "fair", "small"], 150),
        }
    )
    X = X.mask(random.rand(*X.shape) < 0.08)
    X.loc[120:130, ["speed", "serial"]] *= random.choice([-3, 1e200], (11, 2))
    X.loc[125:140, "wood"] = "elm"
    # Rows of categories alone are often exactly as deep in two covers.
    X = X.iloc[:, 2:] if seed % 3 == 0 else X.assign(**{'a - "b"\n': random.rand(150)})
    model = BoostedCoveringClassifier(n_estimators=3) if seed % 2 else CoveringClassifier()
    model.set_params(scale=seed % 4 < 2, random_state=seed)
    model.fit(X[:50], random.choice(["+ve", "no, (member 1)", "fine"], 50))
    model.rules_.to_csv(tmp_path / "covers.csv")
    with (tmp_path / "covers.csv").open(encoding="utf-8-sig", newline="") as file:
        exported = [line for (line,) in csv.reader(file)][1:]
    assert exported == str(model.rules_).splitlines()
    assert list(by_hand(exported, X)) == list(zip(model.predict(X), model.rejected(X), strict=True))


def table(rows, seed=0, noise=0.0):
    random = np.random.RandomState(seed)
    X = random.rand(rows, 5)
    return X, (X[:, 0] + X[:, 1] * X[:, 2] > 0.75) ^ (random.rand(rows) < noise)


@pytest.mark.parametrize("encoding", ["sphere", "binary"])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_no_centre_is_a_training_row(encoding, noise):
    X, y = table(200, noise=noise)
    # One class has a single row, and weights repeat the rows.
    y = np.where(np.arange(200), y, 2)
    model = CoveringClassifier(encoding=encoding, random_state=0).fit(X, y, np.full(200, 3))
    points = model._points(model._table(X))
    centres = np.array([cover.centre for cover in model.covers_])
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    nearest = np.linalg.norm(centres[:, None] - points, axis=2).min(axis=1)
    assert nearest.min() > apart[apart > 0].min() / 4
    assert encoding == "binary" or model.score(X, y) == 1


@pytest.mark.parametrize("encoding", ["sphere", "binary"])
def test_a_few_crowded_patterns_are_all_still_covered(encoding):
    bits = np.arange(64)[:, None] >> np.arange(6) & 1
    woods = pd.DataFrame({"wood": list("abcdefgh") * 3})
    for X, y in (bits, bits.sum(axis=1) % 2), (woods, woods.wood):
        assert CoveringClassifier(encoding=encoding, random_state=0).fit(X, y).score(X, y) == 1


def test_a_short_listing_keeps_its_preamble():
    model = CoveringClassifier(random_state=0).fit(*table(100))
    whole, short = str(model.rules_).splitlines(), model.rules_.text(1).splitlines()
    assert len(model.rules_) == len(model.covers_) == sum(line[:3] == "IF " for line in whole)
    assert short[:-1] == whole[: 1 - len(model.covers_)]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("settings", "unit", "start"),
    [
        ({}, np.array([1e-9, 1e12, 2.54, 1, 1e-200]), 0),
        ({"encoding": "binary"}, np.array([1e-9, 1e12, 10, 1, 1e-200]), 0),
        *(({"scale": False}, unit, 0) for unit in (1e-9, 1e12, 1e-200, 1e200)),
        *(({"scale": scale}, 1, start) for scale in (True, False) for start in (5e6, 1.6e9)),
    ],
)
def test_units_do_not_matter(settings, unit, start, gaps):
    X, y = table(300)
    X = np.round(X * 1024)
    X[0] = 0
    X[1::9, 1] = np.nan if gaps else 1
    model = BoostedCoveringClassifier(n_estimators=2, random_state=0, **settings)
    expected, other = model.fit(X[:200], y[:200]).predict(X), X * unit + start
    assert np.mean(expected == y) > 0.9
    np.testing.assert_array_equal(model.fit(other[:200], y[:200]).predict(other), expected)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["sphere", "binary"])
@pytest.mark.parametrize("kind", [CoveringClassifier, BoostedCoveringClassifier])
def test_ten_times_the_rows_bring_accuracy_and_few_more_covers(
    kind, encoding, monkeypatch, tmp_path
):
    monkeypatch.setattr(covers, "SAMPLE_ROWS", 300)
    short, long = (
        kind(encoding=encoding, random_state=0).fit(*table(rows, noise=0.1)) for rows in (300, 3000)
    )
    X, y = table(3000, seed=1)
    assert len(long.rules_) < 1.5 * len(short.rules_)
    assert long.score(X, y) > short.score(X, y)
    long.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X), long.predict(X))
    if encoding == "binary":
        lowered = predict(long.rules_, long.rules_.encode(X)).actions
        np.testing.assert_array_equal(long.classes_[lowered], long.predict(X))


def test_a_long_table_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(covers, "SAMPLE_ROWS", 100)
    X, y = table(5000)
    X[:3] += 2
    y = np.where(np.arange(len(y)) < 3, 2, y)
    assert CoveringClassifier(random_state=0).fit(X, y).predict(X[:3]).tolist() == [2, 2, 2]


@pytest.mark.parametrize("encoding", ["sphere", "binary"])
@pytest.mark.parametrize("kind", [CoveringClassifier, BoostedCoveringClassifier])
def test_an_unfitted_model_says_so(kind, encoding):
    model, (X, y) = kind(encoding=encoding), table(5)
    for use in (
        lambda: model.covers_,
        lambda: model.rejected(X),
        lambda: model.explain(X[0]),
        lambda: model.report(X, "sim"),
        lambda: model.summary(X, y),
        model.used_columns,
        model.to_model,
    ):
        with pytest.raises(NotFittedError):
            use()


def test_hamming_balls_spend_few_cuts_on_columns_of_noise():
    X = np.random.RandomState(0).rand(2000, 8)
    model = CoveringClassifier(encoding="binary", random_state=0).fit(X, X[:, 0] + X[:, 1] > 1)
    assert sum(cut.column < 2 for cut in model.rules_.encoder.cuts) >= 26
