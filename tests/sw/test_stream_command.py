import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from xcsfpga import XCSClassifier, load

X = pd.DataFrame(np.random.RandomState(0).rand(1500, 2).round(3), columns=["load", "heat"])
Y = np.where(np.arange(len(X)) < 750, X.load > 0.5, X.load < 0.5).astype(int)


def write(name, rows=slice(None), target=Y):
    table = X.assign(load=X.load.astype(str) + " kg", state=target)
    table[rows].to_csv(name, index=False)


def test_it_reports_and_plots_the_accuracy_over_time(run):
    write("t.csv")
    facts = json.loads(run("stream", "t.csv", "--json", "--plot", "a.png", "-o", "m.json").out)
    spans = facts["over_time"]
    assert (spans[0]["first_row"], spans[-1]["last_row"], facts["rows"]) == (2, 1500, 1500)
    assert spans[5]["accuracy"] < 0.85 < min(spans[4]["accuracy"], spans[9]["accuracy"])
    said = XCSClassifier(random_state=0).predict_then_learn(X, Y)
    assert facts["accuracy"] == np.mean(said == Y[1:]) and Path("a.png").stat().st_size
    assert " kg" in str(load("m.json").rules_)
    assert "each predicted before it was learned" in run("stream", "t.csv").out


def test_it_goes_on_from_a_saved_model(run):
    for name, rows in ("all.csv", slice(None)), ("a.csv", slice(600)), ("b.csv", slice(600, None)):
        write(name, rows)
    whole = json.loads(run("stream", "all.csv", "--json").out)
    run("stream", "a.csv", "-o", "m.json")
    later = json.loads(run("stream", "b.csv", "--model", "m.json", "-o", "m.json", "--json").out)
    assert later["population_sha256"] == whole["population_sha256"]
    assert later["over_time"][0]["first_row"] == 1


def test_it_goes_on_from_a_model_that_python_fitted(run):
    X.assign(state=Y)[750:].to_csv("t.csv", index=False)
    XCSClassifier(n_steps=5000, random_state=0).fit(X[:750], Y[:750]).save("m.json")
    run("stream", "t.csv", "--model", "m.json", "--set", "compact=true", "-o", "later.json")
    later = load("later.json")
    assert later.score(X[750:], Y[750:]) > 0.95 and len(later.rules_) < 10


def test_a_number_gets_its_mean_error(run):
    write("t.csv", slice(700), 3 * X.heat + 0.0001)
    facts = json.loads(run("stream", "t.csv", "--json").out)
    assert facts["over_time"][-1]["mean_absolute_error"] == pytest.approx(0, abs=0.1)


def test_only_xcs_can_go_on(run):
    write("t.csv")
    other = Path(__file__).with_name("format_2") / "covering.json"
    assert "Only XCS" in run("stream", "t.csv", "--model", other, status=1).err
