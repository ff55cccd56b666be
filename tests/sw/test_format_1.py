"""Files that version 0.1.0 wrote still open, predict as they did, and go on learning."""

import json
import shutil
from pathlib import Path

import gymnasium
import pandas as pd
import pytest

from xcsfpga import load
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.storage import documents
from xcsfpga.training.keys import hashed_parameters

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "predictions.json").read_text())
ROWS, TRAINING = (pd.read_csv(FOLDER / name) for name in ("rows.csv", "training.csv"))
MODELS = {path.stem for path in FOLDER.glob("*.json")} - {"predictions"}
CLASSIFIERS = sorted(MODELS - {"agent", "gep-regressor", "mux6", "reducer"})


def opened(name):
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == 1
    return load(FOLDER / f"{name}.json")


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_predicts_as_it_did_and_again_once_saved_anew(name, tmp_path):
    model = opened(name)
    assert model.predict(ROWS).tolist() == EXPECTED[name]
    model.save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text())["version"] == documents.VERSION
    assert load(tmp_path / "new.json").predict(ROWS).tolist() == EXPECTED[name]


def test_three_way_decides_as_it_did():
    assert opened("three-way").decide(ROWS).tolist() == EXPECTED["three-way decisions"]


def test_the_regressor_predicts_as_it_did():
    assert opened("gep-regressor").predict(ROWS) == pytest.approx(EXPECTED["gep-regressor"])


def test_the_reducer_keeps_the_same_columns():
    assert opened("reducer").get_feature_names_out().tolist() == EXPECTED["reducer"]


@pytest.mark.parametrize("name", ["xcs", "xcs-compact"])
def test_xcs_goes_on_learning(name):
    model = opened(name)
    before = model.state_
    model.partial_fit(TRAINING.drop(columns="verdict"), TRAINING["verdict"])
    assert model.state_.steps == before.steps + len(TRAINING)
    assert model.state_.rules != before.rules


def test_the_agent_acts_as_it_did_and_goes_on_learning():
    agent = opened("agent")
    maze = gymnasium.make("xcsfpga/Maze4-v0")
    assert [agent.act(maze.reset(seed=seed)[0]) for seed in range(40)] == EXPECTED["agent"]
    before = agent.state_.steps
    agent.learn(maze, episodes=3)
    assert agent.state_.steps == before + sum(episode.steps for episode in agent.history_)


def test_a_checkpoint_resumes_and_goes_on(run, tmp_path):
    command = "train", "mux6", "--json"
    unbroken = json.loads(run(*command).out)
    for path in FOLDER.glob("*.checkpoint"):
        shutil.copy(path, tmp_path)
    assert "already at step 3000" in run(*command, "--resume", "--steps", 10, status=1).err
    resumed = json.loads(run(*command, "--resume").out)
    assert resumed["steps"] == unbroken["steps"]
    assert resumed["accuracy"] > unbroken["accuracy"] - 0.05
    # Its first 3,000 steps were those of 0.1.0.
    assert resumed["population_sha256"] != unbroken["population_sha256"]


def test_a_checkpoint_of_other_cuts_is_kept_and_explained(run, tmp_path):
    for path in FOLDER / "training.csv", *FOLDER.glob("*.checkpoint"):
        shutil.copy(path, tmp_path)
    assert "finish the run with 0.1.0" in run("train", "training.csv", "--resume", status=1).err
    assert len(list(tmp_path.glob("*.checkpoint"))) == 2


def test_a_sweep_finds_its_finished_runs(run, tmp_path):
    shutil.copytree(FOLDER / "sweep", tmp_path / "out")
    [path] = tmp_path.glob("out/runs/*.json")
    saved = path.read_text()
    run("sweep", "mux6", "--grid", "beta=0.1", "--set", "n_steps=200", "--seeds", 1, "-o", "out")
    assert [each.read_text() for each in tmp_path.glob("out/runs/*.json")] == [saved]
    [row] = pd.read_csv("out/results.csv").itertuples()
    assert row.population_sha256 == json.loads(saved)["run"]["population_sha256"]


def test_a_new_parameter_changes_a_files_name_only_when_it_is_set():
    class Later(Parameters):
        novelty: int = 0

    assert hashed_parameters(Later()) == hashed_parameters(Parameters())
    assert hashed_parameters(Later(novelty=1)) != hashed_parameters(Parameters())


def test_a_model_that_lacks_a_part_is_refused(tmp_path):
    document = json.loads((FOLDER / "mux6.json").read_text())
    del document["model"]["learned"]["state"]
    document["sha256"] = documents.checksum(document["model"])
    (tmp_path / "cut.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "cut.json")
