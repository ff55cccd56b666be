"""What is printed is the model, and a row gets one answer in any form.

The reader here knows only the words of the rules. It shares no code with the product.
"""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from sklearn.base import clone

import xcsfpga as x

pytestmark = pytest.mark.filterwarnings("ignore::xcsfpga.DataWarning")
STEPS = 32_767
SMALL = {"n_steps": 4000, "population_size": 150, "max_bits": 14}
WITH_CUTS = {
    "xcs": x.XCSClassifier(**SMALL),
    "plain xcs": x.XCSClassifier(learning="reinforcement", **SMALL),
    "points": x.XCSClassifier(learning="points", **SMALL),
    "compact": x.XCSClassifier(compact=True, **SMALL),
    "tuned": x.RuleTuningClassifier(n_generations=40),
    "hamming": x.CoveringClassifier(encoding="binary", max_bits=14),
    "boosted hamming": x.BoostedCoveringClassifier(encoding="binary", n_estimators=3, max_bits=14),
    "three-way": x.ThreeWayClassifier(),
    "gep": x.GEPClassifier(n_generations=60),
}
WOODS = ["oak", "New York", "a AND b", "<=5, {x}", "missing", 'say "no"']
LABELS = ["+ve", "THEN or", "plain"]


def table(seed, rows, strange):
    """Training has gaps in two columns. Strange rows have them in all, and values never seen."""
    random = np.random.RandomState(seed)
    X = pd.DataFrame(
        {
            "km/h": random.randint(0, 40, rows) / (4 if strange else 2),
            "a = b": random.choice([0, 1, 0.5, 2, -1] if strange else [0, 1], rows).astype(float),
            "wood": random.choice(WOODS + ["elm"] * strange, rows),
            "valve": random.choice(["brass", "steel"] + ["tin"] * strange, rows),
            "sealed": pd.array(random.rand(rows) > 0.5, "boolean"),
            "sent": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.randint(0, 60, rows) * (12 if strange else 24), "h"),
        }
    )
    parts = (
        X["km/h"] > 9,
        X["a = b"] > 0,
        X.wood.isin(WOODS[2:4]),
        X.valve == "brass",
        X.sealed,
        X.sent > "2024-01-20",
    )
    first, second, third = (np.asarray(parts[i], bool) for i in random.permutation(6)[:3])
    y = np.where(random.rand(rows) < 0.05, 0, np.where(first & second, 1, 2 * third))
    for name in X if strange else random.permutation(X.columns)[:2]:
        X.loc[random.rand(rows) < 0.1, name] = None
    return X, np.array(LABELS)[y]


class Reader:
    """Evaluates printed words on one row."""

    def __init__(self):
        self.strings, self.missing, self.held = [], "", {}

    def stand_in(self, name, relation, operand):
        """What the legend says that a missing value counts as, if anything."""
        found = re.fullmatch(r"counts as (.+?)(?:, but in (.+) it passes only .+)?", self.missing)
        if not found or self.text(name) in map(self.text, (found[2] or "").split(", ")):
            return None
        if relation not in ("<=", ">"):
            words, value = ("False", False) if operand in ("False", "True") else ("unlisted", "?")
        elif re.match(r"\d+-", operand):
            words, value = "earliest", pd.Timestamp.min
        else:
            words, value = "lowest", -np.inf
        assert words in found[1]
        return value

    def hide(self, text):
        """With each quoted string as a plain word."""

        def word(found):
            self.strings.append(json.loads(found[0]))
            return f"@{len(self.strings) - 1}"

        return re.sub(r'"(?:[^"\\]|\\.)*"', word, text)

    def text(self, word):
        return self.strings[int(word[1:])] if word.startswith("@") else word

    def holds(self, test, row):
        """Many rules share a test, so each is worked out once for a row."""
        if (key := (test, id(row))) not in self.held:
            self.held[key] = self.work_out(test, row), row
        return self.held[key][0]

    def work_out(self, test, row):
        if test in ("anything", "nothing"):
            return test == "anything"
        if found := re.fullmatch(r"(.+) is (missing|known)", test):
            return pd.isna(row[self.text(found[1])]) == (found[2] == "missing")
        gap = re.fullmatch(r"\((.+) or missing\)", test)
        lower, name, relation, operand = re.fullmatch(
            r"(?:(.+) < )?(.+?) (<=|>|!=|=|not in|in) (.+)", gap[1] if gap else test
        ).groups()
        value = row[self.text(name)]
        if pd.isna(value) and (value := self.stand_in(name, relation, operand)) is None:
            return bool(gap)
        if relation in ("<=", ">"):
            number = pd.Timestamp if isinstance(value, pd.Timestamp) else float
            above = lower is None or value > number(lower)
            return above and (value > number(operand)) == (relation == ">")
        listed = [self.text(word) for word in operand.strip("{}").split(", ")]
        return (str(value) in listed) == (relation in ("=", "in"))

    def spare(self, condition, row):
        """How many more tests the row could fail. It matches at 0 or more."""
        if ball := re.fullmatch(r"within (\d+) cuts of \((.*)\)", condition):
            return int(ball[1]) - sum(not self.holds(test, row) for test in ball[2].split(", "))
        return all(self.holds(test, row) for test in condition.split(" AND ")) - 1

    def conclusion(self, words):
        label, remark = re.fullmatch(r"\S+ !?= (.+?)(?: \((.+)\))?", words).groups()
        return self.text(label), remark

    def decide(self, rules, ruling, otherwise, row):
        """From (condition, conclusion, points or payoff, weight), the class and any remark."""
        scored = [
            (self.spare(rule[0], row), *self.conclusion(rule[1]), *rule[2:]) for rule in rules
        ]
        matching = [rule for rule in scored if rule[0] >= 0]
        order = [
            self.text(word)
            for word in (ruling + otherwise).rpartition("the first of ")[2].split(", ")
        ]
        if "cuts to spare" in ruling:
            members, votes = defaultdict(list), Counter()
            for rule in scored:
                members[rule[2]].append(rule)
            for member, own in members.items():
                spare, label, _, _, weight = max(own, key=lambda rule: rule[0])
                if member is None and spare >= 0:
                    return label, None
                votes[label] += weight
            return max(order, key=votes.__getitem__), None
        if not matching:
            return self.conclusion(otherwise)
        votes = [(rule[1], *rule[3:]) for rule in matching]
        order = [self.text(word) for word in ruling.rpartition("the first of ")[2].split(", ")]
        if "the most points" in ruling:
            return max(order, key=lambda label: sum(v[1] for v in votes if v[0] == label)), None
        if "over 1 plus their weights" in ruling:
            return best(votes + [(label, 0, 1) for label in order], order, 0), None
        if "mean payoff" not in ruling:
            assert "the first decides" in ruling or len(matching) == 1
            return matching[0][1:3]
        unnamed = float(re.search(r"or (\S+) if none", ruling)[1])
        return best(votes, order, unnamed), None


def best(votes, order, unnamed):
    def score(choice):
        own = [(round(p * STEPS), round(w * STEPS)) for each, p, w in votes if each == choice]
        return (
            sum(p * w for p, w in own) // sum(w for _, w in own) if own else round(unnamed * STEPS)
        )

    return max(order, key=score)


def from_text(reader, model, folder):
    text = reader.hide(str(model.rules_))
    [reader.missing] = re.findall(r"(?m)^A MISSING VALUE (.+)", text)
    rules = [
        (
            condition,
            conclusion,
            float(points or (re.findall(r"payoff ([\d.]+)", record) or [1])[0]),
            float((re.findall(r"weight ([\d.]+)", record) or [1])[0]),
        )
        for condition, points, conclusion, record in re.findall(
            r"(?m)^IF (.+) THEN (?:\+(\d+) for )?(.+)  \((.+)\)$", text
        )
    ]
    return rules, *(
        "".join(re.findall(rf"(?m)^{word} (.+)", text))
        for word in ("WHERE SEVERAL MATCH,", "OTHERWISE")
    )


def from_csv(reader, model, folder):
    model.rules_.to_csv(folder / "rules.csv")
    text = io.StringIO((folder / "rules.csv").read_text("utf-8-sig"))
    *rows, last = (
        {k: reader.hide(v.removeprefix("'")) for k, v in row.items()}
        for row in csv.DictReader(text)
    )
    assert last["condition"] == "OTHERWISE"
    reader.missing = last["a_missing_value"]
    rules = [
        (
            row["condition"],
            row["conclusion"],
            float(row["points"] or row["payoff"]),
            float(row["weight"]),
        )
        for row in rows
    ]
    return rules, last["where_several_match"], last["conclusion"]


def from_frame(reader, model, folder):
    frame = model.rules_.to_frame()
    reader.missing = reader.hide(frame.attrs["a_missing_value"])
    rules = [
        (reader.hide(r.condition), reader.hide(r.conclusion), r.points, r.weight)
        for r in frame.fillna({"points": frame.payoff}).itertuples()
    ]
    return (
        rules,
        reader.hide(frame.attrs["where_several_match"]),
        reader.hide(frame.attrs["otherwise"]),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WITH_CUTS)
def test_printed_and_exported_rules_give_the_predictions(name, seed, tmp_path):
    model = clone(WITH_CUTS[name]).set_params(random_state=seed).fit(*table(seed, 150, False))
    X = table(seed + 100, 60, True)[0]
    decisions = model.decide(X) if name == "three-way" else [None] * len(X)
    answers = list(zip(X.to_dict("records"), model.predict(X), decisions, strict=True))
    for read in from_text, from_csv, from_frame:
        form = read(reader := Reader(), model, tmp_path)
        for row, *expected in answers:
            assert list(reader.decide(*form, row)) == expected, row


@pytest.mark.parametrize("name", WITH_CUTS)
def test_only_a_column_that_had_missing_values_says_or_missing(name):
    X, y = table(0, 150, False)
    text = str(clone(WITH_CUTS[name]).set_params(random_state=0).fit(X, y).rules_)
    for test in re.findall(r"\(([^()]+) or missing\)", text):
        assert any(column in test for column in X.columns[X.isna().any()])
    assert text.count("A MISSING VALUE") == 1


def test_a_cut_for_false_or_for_missing_is_spelled_out(tmp_path):
    X, y = table(0, 150, False)
    whole = X.notna().all(axis=1)
    cuts = {"sealed": [False], "km/h": [9, None], "a = b": [0.5]}
    model = x.XCSClassifier(cuts=cuts, n_steps=2000, random_state=0).fit(X[whole], y[whole])
    form, new = from_text(reader := Reader(), model, tmp_path), table(1, 100, True)[0]
    by_hand = [reader.decide(*form, row)[0] for row in new.to_dict("records")]
    assert by_hand == model.predict(new).tolist()


@pytest.mark.parametrize("name", ["xcs", "hamming"])
def test_a_printed_rule_matches_the_rows_of_its_support(name):
    X, y = table(0, 150, False)
    model, reader, rows = clone(WITH_CUTS[name]).fit(X, y), Reader(), X.to_dict("records")
    for line in model.rules_:
        condition = reader.hide(line.condition)
        assert sum(reader.spare(condition, row) >= 0 for row in rows) == line.support


@pytest.mark.parametrize("settings", [{"learning": "points"}, {"compact": True}])
def test_a_numbers_printed_points_add_up_to_the_prediction(settings):
    X, labels = table(0, 150, False)
    y = pd.Series(40 * (labels == "plain") + X["km/h"].fillna(0) - 20, name="cost")
    model = x.XCSRegressor(random_state=0, **SMALL)
    for name, value in settings.items():
        setattr(model, name, value)
    rules, new, reader = model.fit(X, y).rules_, table(100, 40, True)[0], Reader()
    text = reader.hide(str(rules))
    [reader.missing] = re.findall(r"(?m)^A MISSING VALUE (.+)", text)
    printed = re.findall(r"(?m)^IF (.+) THEN ([+-]\S+) for cost  ", text)
    assert [float(points) for _, points in printed] == rules.to_frame().points.tolist()
    legend = re.search(r"points to (\S+), and keep the sum between (\S+) and (\S+)", text)
    base, low, high = map(float, legend.groups())
    for row, predicted in zip(new.to_dict("records"), model.predict(new), strict=True):
        points = [float(each) for condition, each in printed if reader.spare(condition, row) >= 0]
        rounding = (len(points) + 1) * (high - low) / STEPS / 2
        assert np.clip(base + sum(points), low, high) == pytest.approx(predicted, abs=rounding)
        explanation = model.explain(row)
        assert len(explanation.rules) + explanation.others == len(points)
        _, working, total = re.sub(" from the others|, which.*", "", *explanation.sums).split(" = ")
        assert eval(working) == pytest.approx(float(total), abs=2 * rounding)
        assert np.clip(float(total), low, high) == pytest.approx(predicted, abs=rounding)


class Guess(gymnasium.Env):
    """One step, which pays for an action that depends on the observation."""

    action_space = spaces.Discrete(3, start=1)

    def __init__(self, space):
        self.observation_space = space
        space.seed(0)

    def reset(self, seed=None, options=None):
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        return self.seen, 5.0 * (action == 1 + int(3 * self.seen[0]) % 3) - action, True, False, {}


@pytest.mark.parametrize("space", [spaces.Box(0, 1, (2,)), spaces.MultiDiscrete([5, 2, 40])])
def test_an_agents_printed_rules_give_its_actions(space):
    agent = x.XCSAgent(
        space,
        Guess.action_space,
        payoff_range=(-3, 5),
        population_size=100,
        p_hash=0.5,
        random_state=0,
    )
    ruling, *lines = str(agent.learn(Guess(space), 400).rules_).splitlines()
    rules = [
        re.fullmatch(r"IF (.+) THEN, with weight (\S+), action (\d) is worth (\S+)", line).groups()
        for line in lines
    ]
    unnamed, low, high = map(
        float, re.search(r"from (\S+) to (\S+), or (\S+) if", ruling).group(3, 1, 2)
    )
    for observation in (space.sample() for _ in range(100)):
        row = {f"x{i}": value for i, value in enumerate(observation.tolist())}
        row |= {f"bit {bit} of x2": row.get("x2", 0) >> bit & 1 for bit in range(6)}
        votes = [
            (int(action), (float(worth) - low) / (high - low), float(weight))
            for condition, weight, action, worth in rules
            if Reader().spare(condition, row) >= 0
        ]
        assert best(votes, [1, 2, 3], (unnamed - low) / (high - low)) == agent.act(observation)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", [*WITH_CUTS, "sphere", "regressor"])
def test_a_row_gets_one_answer_in_any_form(name, seed, run):
    (X, y), new = table(seed, 150, False), table(seed + 100, 40, True)[0]
    if name == "regressor":
        X, new = (each.drop(columns=["wood", "valve"]) for each in (X, new))
        model = (
            x.GEPRegressor(n_generations=30)
            .set_params(random_state=seed)
            .fit(X, X["km/h"].fillna(0) * (y == "plain"))
        )
    else:
        model = clone(WITH_CUTS.get(name, x.BoostedCoveringClassifier(n_estimators=2)))
        model.set_params(random_state=seed).fit(X, y)
    model.save("m.json")
    expected = model.predict(new).tolist()
    assert model.predict(new.to_numpy()).tolist() == expected
    assert model.predict(new.astype({"km/h": "float32"}).iloc[:, ::-1]).tolist() == expected
    assert [model.predict(new[row : row + 1])[0] for row in range(8)] == expected[:8]

    new.to_csv("new.csv", index=False)
    new.to_csv("new.tsv", index=False, sep=";", decimal=",", date_format="%d %b %Y %H:%M")
    new.to_excel("new.xlsx", index=False)
    new.to_parquet("new.parquet")
    assert model.predict(pd.read_csv("new.csv")).tolist() == expected
    for path in Path().glob("new.*"):
        printed = run("predict", "m.json", path, "--verbatim").out
        assert [row[0] for row in csv.reader(io.StringIO(printed))][1:] == list(
            map(str, expected)
        ), path
