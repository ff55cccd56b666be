"""A model's Verilog against the Python model that it came from."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import xcsfpga
from xcsfpga.export.rendering import render
from xcsfpga.export.verilog_model import hard_wired
from xcsfpga.storage.tools import run_tool
from xcsfpga_sim.simulator import UNOPTIMISED, compiled
from xcsfpga_sim.verilator import require_verilator

pytestmark = pytest.mark.filterwarnings("ignore::xcsfpga.errors.DataWarning")

FEW = {"n_steps": 1500, "population_size": 40, "max_bits": 14}
LEARNERS = {
    "compact": xcsfpga.XCSClassifier(**FEW, compact=True),
    "supervised": xcsfpga.XCSClassifier(**FEW, learning="supervised"),
    "reinforcement": xcsfpga.XCSClassifier(**FEW, learning="reinforcement", p_hash=0.6),
    "tuned": xcsfpga.RuleTuningClassifier(DecisionTreeClassifier(), n_generations=5),
    "three-way": xcsfpga.ThreeWayClassifier(max_bits=5),
    "boosted": xcsfpga.BoostedCoveringClassifier(encoding="binary", n_estimators=3, max_bits=10),
    "points for a number": xcsfpga.XCSRegressor(**FEW, learning="points"),
    "a mean for a number": xcsfpga.XCSRegressor(**FEW, learning="reinforcement", p_hash=0.3),
}


def table(rows, seed, colours):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "count": rng.integers(-50, 400, rows),
            # In twentieths, so that new rows lie on the thresholds between training's tenths.
            "size": rng.integers(0, 40, rows) / 10 + seed * rng.integers(2, size=rows) / 20,
            "colour": rng.choice(colours, rows),
            "ripe": rng.random(rows) < 0.5,
        }
    ).round(2)
    score = (X["size"] > 2) + 1 * (X["colour"] == "red") + X["ripe"] * (X["count"] > 99)
    gaps = {name: X[name].mask(rng.random(rows) < 0.1) for name in ("size", "colour")}
    return X.assign(**gaps), score


def packed(row, columns):
    """As the printed interface tells a designer to."""
    word = 0
    for column in columns:
        value = row[column["name"]]
        if pd.isna(value):
            word |= 1 << column["missing_bit"]
            continue
        if listed := column.get("categories"):
            value = listed.index(value) if value in listed else -1
        field = round((value - column["offset"]) * column["scale"])
        word |= min(max(field, 0), 2 ** column["bits"] - 1) << column["lowest_bit"]
    return word


def simulate(*files):
    def write(folder):
        for name in files:
            shutil.copy(name, folder)
        return ["--main", "--timing", "--top-module", "fruit_tb", *files]

    program = compiled("bench", write, map(Path, files), make=UNOPTIMISED)
    return subprocess.run([program], capture_output=True, text=True).stdout


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_equals_python_on_every_row_with_stalls(run, learner):
    X, score = table(200, 0, ["red", "green", "blue"])
    model = LEARNERS[learner].set_params(random_state=0)
    model.fit(X, score if "number" in learner else np.array(["a", "b", "c"])[score % 3])
    model.save("m.json")
    ports, verilator = (
        json.loads(run("export", "m.json", "-o", "fruit.v", "--json").out),
        require_verilator(),
    )
    run_tool([verilator.program, "--lint-only", "fruit.v"], Path(), verilator.environment)

    X, _ = table(300, 1, ["red", "green", "blue", "mauve"])
    if target := ports.get("target"):
        answers = np.rint((model.predict(X) - target["low"]) / target["step"]).astype(int)
    else:
        answers = np.array([ports["classes"].index(each) for each in model.predict(X)])
    if learner == "three-way":
        answers |= (
            np.array([1 + ["accept", "defer", "reject"].index(d) for d in model.decide(X)]) << 8
        )
    assert len(set(answers)) > 2
    rows = [packed(row, ports["columns"]) for row in X.to_dict("records")]
    # The exported testbench runs first, and then the same with the table's rows added.
    own = Path("fruit_tb.v").read_text().splitlines()
    vectors = [
        (int(line.split("'h")[1].split(";")[0], 16), int(line.split("= ")[-1].rstrip(";")))
        for line in own
        if line.startswith("    rows[")
    ]
    vectors += zip(rows, answers.tolist(), strict=True)
    bench = render("testbench_model.v", name="fruit", design=hard_wired(model), vectors=vectors)
    Path("both_tb.v").write_text(bench)
    assert "PASS: 700 rows" in simulate("fruit.v", "both_tb.v")


def test_the_testbench_fails_on_another_model(run):
    X, _ = table(200, 0, ["red", "green"])
    model = xcsfpga.XCSClassifier(cuts={"size": [2]}, n_steps=500, compact=True)
    for name, y in ("other", X["size"] <= 2), ("fruit", X["size"] > 2):
        model.fit(X, y).save("m.json")
        Path(name).mkdir()
        run("export", "m.json", "-o", f"{name}/fruit.v")
    shutil.copy("other/fruit.v", ".")
    shutil.copy("fruit/fruit_tb.v", ".")
    assert "and Python has" in simulate("fruit.v", "fruit_tb.v")


def test_a_large_model_is_priced_and_a_bad_name_refused(run):
    X, score = table(200, 0, ["red", "green"])
    xcsfpga.XCSClassifier(n_steps=4000, learning="points").fit(X, score % 2).save("m.json")
    assert "cannot name one" in run("export", "m.json", "-o", "module.v", status=1).err
    assert "for Verilog" in run("export", "m.json", "-o", "m.c", "--report", "x", status=1).err
    assert "compact=true" in run("export", "m.json", "-o", "m.c").err
