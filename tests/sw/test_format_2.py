"""Models of format 2 still open whole, predict as they did, and go on learning."""

import json
from pathlib import Path

import gymnasium
import pandas as pd
import pytest
from sklearn.base import clone

from xcsfpga import load

FOLDER = Path(__file__).with_name("format_2")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS, TRAINING = (
    pd.read_csv(FOLDER.with_name("format_1") / name) for name in ("rows.csv", "training.csv")
)
YOUNG = ["xcs-young-stream", "regressor-young-stream"]
ESTIMATORS = sorted(set(EXPECTED) - {"agent", "layered-mux6", *YOUNG})
pytestmark = pytest.mark.filterwarnings("ignore::xcsfpga.DataWarning")


def opened(name):
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == 2
    return load(FOLDER / f"{name}.json")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_is_as_it_was_and_again_once_saved_anew(name, tmp_path):
    expected = EXPECTED[name]
    opened(name).save(tmp_path / "new.json")
    for model in opened(name), load(tmp_path / "new.json"):
        assert model.predict(ROWS).tolist() == expected["predictions"]
        assert len(model.rules_) == expected["rules"]
        if "support" in expected:
            assert model.rules_.to_frame().support.tolist() == expected["support"]
        if "confidence" in expected:
            confidence = model.predict_proba(ROWS).max(axis=1)
            assert confidence == pytest.approx(expected["confidence"], abs=1e-6)
        if "population_sha256" in expected:
            assert model.state_.population_sha256() == expected["population_sha256"]


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name[:3] in ("xcs", "reg")])
def test_xcs_goes_on_learning(name):
    model, X = opened(name), TRAINING.drop(columns="verdict")
    y = TRAINING.verdict if name.startswith("xcs") else model.predict(X)
    before = model.state_
    assert model.partial_fit(X, y).state_.steps >= before.steps + len(y)
    assert model.state_.rules != before.rules


@pytest.mark.parametrize("name", YOUNG)
def test_a_young_stream_has_learned_all_the_rows_that_it_held(name):
    model, held = (
        opened(name),
        json.loads((FOLDER / f"{name}.json").read_text())["model"]["learned"],
    )
    fresh = clone(model).partial_fit(TRAINING.drop(columns="verdict")[:60], held["held"]["labels"])
    assert model.state_ == fresh.state_ and model.state_.window.rows_seen == 60
    assert model.rules_.target == held["held"]["target"]


def test_the_agent_acts_as_it_did():
    agent, maze = opened("agent"), gymnasium.make("xcsfpga/Maze4-v0")
    assert [agent.act(maze.reset(seed=seed)[0]) for seed in range(40)] == EXPECTED["agent"]


def test_rules_with_graded_payoffs_read_as_they_did():
    assert [line.conclusion for line in opened("layered-mux6").rules_] == EXPECTED["layered-mux6"]
