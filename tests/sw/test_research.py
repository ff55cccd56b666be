"""Roulette selection, the further problems, one's own problem, and watching a run."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.datasets import load_iris

from xcsfpga import XCSClassifier, XCSRegressor, load, training
from xcsfpga.bits import pack_rows, unpack_rows
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.reference import genetic, memory, textbook
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.rules.population_log import PopulationLog
from xcsfpga.sources import CustomProblem, find_problem
from xcsfpga.sources.real_multiplexer import find_real_multiplexer
from xcsfpga.state import NO_RULE, LearnerState
from xcsfpga.training import Job

EXAMPLE = Path(__file__).parents[2] / "sw/examples/own_problem.py"
FITNESSES, NUMEROSITIES = np.array([[8000, 1000, 1000, 4000, 300], [1, 1, 6, 3, 2]])
SHARES = FITNESSES * NUMEROSITIES / (FITNESSES @ NUMEROSITIES)
ROULETTE = Parameters(selection="roulette")


def test_roulette_picks_by_fitness_times_numerosity():
    rules = {
        slot: NO_RULE._replace(fitness=int(fitness), numerosity=int(numerosity))
        for slot, (fitness, numerosity) in enumerate(zip(FITNESSES, NUMEROSITIES, strict=True))
    }
    micro_slots = tuple(np.arange(5).repeat(NUMEROSITIES).tolist())
    state = replace(LearnerState.empty(6, 2, ROULETTE, 0), rules=rules, micro_slots=micro_slots)
    learner = memory.from_state(state)
    learner.action_set[:5] = range(5)
    draws = (genetic.take_selection_draw(learner) for _ in range(20_000))
    pairs = np.array([genetic.select_offspring(learner, 5, draw) for draw in draws])
    for parents in pairs.T:
        assert np.bincount(parents) / len(pairs) == pytest.approx(SHARES, rel=0.05, abs=0.004)
    assert np.mean(pairs[:, 0] == pairs[:, 1]) == pytest.approx(SHARES @ SHARES, abs=0.015)


def test_the_textbooks_roulette_does_too():
    rules = [
        textbook.Classifier(slot, 0, 0, 0, fitness=share, numerosity=numerosity)
        for slot, (share, numerosity) in enumerate(zip(SHARES, NUMEROSITIES, strict=True))
    ]
    learner = textbook.TextbookXcs(6, 2, ROULETTE, 0)
    picks = [learner.select_offspring(rules).care for _ in range(10_000)]
    assert np.bincount(picks) / len(picks) == pytest.approx(SHARES, abs=0.015)


@pytest.mark.parametrize("kind", [XCSClassifier, XCSRegressor])
def test_estimators_take_roulette_and_show_their_population(kind):
    X, y = load_iris(return_X_y=True)
    usual, roulette = (
        kind(selection=name, population_size=300, n_steps=5000, compact=True, random_state=0).fit(
            X, y
        )
        for name in ("tournament", "roulette")
    )
    assert roulette.state_.rules != usual.state_.rules and roulette.score(X, y) > 0.9
    pd.testing.assert_frame_equal(roulette.population_, population_frame(roulette.state_))
    assert roulette.population_.numerosity.sum() == 300
    with pytest.raises(InputError, match="tournament or roulette"):
        kind(selection="wheel").fit(X, y)


def test_a_sweep_over_selection_gives_tidy_curves(run):
    grid = "--grid", "selection=tournament,roulette", "--seeds", 2, "--points", 4
    run("sweep", "mux6", *grid, "--jobs", 1, "-o", "out")
    results, curves = pd.read_csv("out/results.csv"), pd.read_csv("out/curves.csv")
    assert curves.steps.tolist() == [0, 2500, 5000, 7500, 10_000] * 4
    last = curves[curves.steps == 10_000].reset_index(drop=True)
    pd.testing.assert_frame_equal(last, results[curves.columns])
    assert results.population_sha256.nunique() == 4 and (results.accuracy == 1).all()
    facts = json.loads(run("train", "mux6", "--set", "selection=roulette", "--json").out)
    assert facts["population_sha256"] == results.population_sha256[2]


def test_a_sweep_leaves_another_curves_file_alone(run):
    Path("curves.csv").write_text("mine\n")
    assert "curves.csv" in run("sweep", "mux6", "-o", ".", status=1).err
    assert Path("curves.csv").read_text() == "mine\n"


@pytest.mark.parametrize("bits", [1, 4, 32])
def test_carry_is_the_overflow_of_a_sum(bits):
    situations, labels = find_problem(f"carry{2 * bits}").draw(2**63 + 9, 500)[0]
    rows = ["".join(map(str, row)) for row in unpack_rows(situations, 2 * bits)]
    assert labels.tolist() == [int(row[:bits], 2) + int(row[bits:], 2) >> bits for row in rows]


def test_the_layered_multiplexers_payoffs():
    problem = find_problem("layered-mux6")
    situations = pack_rows([[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 0], [1, 1, 0, 0, 0, 1]])
    samples = problem.all_samples().take(situations[:, 0].astype(int))
    assert (1000 * problem.payoffs(samples)).round().tolist() == [[300, 0], [300, 600], [700, 1000]]


def test_the_layered_multiplexer_is_learned_level_by_level(run):
    printed = run("train", "layered-mux6", "-o", "m.json").out
    assert "64 of 64" in printed and "!=" not in printed
    fittest = load("m.json").population_.nlargest(16, "numerosity")
    assert set(fittest.prediction.round(2)) == {level / 10 for level in range(11)}


def test_a_graded_run_resumes_as_if_unbroken():
    job = Job.new(find_problem("layered-mux6"), steps=900)
    halfway = training.run(replace(job, last_step=333)).progress
    assert training.run(job.resumed(halfway)).progress == training.run(job).progress


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["carry7"], "equally many"),
        (["real-mux7"], "real-mux6"),
        (["layered-mux6-noise5"], "has payoffs"),
        (["layered-mux6", "--set", "learning=supervised"], "graded payoffs"),
        (["layered-mux6", "--feed", "stream"], "No feed"),
        (["mux6", "--algorithm", "xcs-regressor"], "needs a classifier"),
        ([f"{EXAMPLE}:other"], "Choose from problem"),
        ([EXAMPLE], "Say which problem"),
        (["absent.py:problem"], "no file absent.py"),
    ],
)
def test_a_bad_problem_is_refused(run, arguments, cause):
    assert cause in run("train", *arguments, status=1).err


@pytest.mark.slow
def test_the_real_multiplexer_is_learned_from_20_000_rows(run):
    X, y = find_real_multiplexer("real-mux6").test_rows()
    bits = (X >= 0.5).astype(int)
    assert (y == bits[np.arange(len(y)), 2 + 2 * bits[:, 0] + bits[:, 1]]).all()
    facts = json.loads(run("train", "real-mux20", "--json").out)
    assert facts["accuracy"] >= 0.95 and facts["tested"] == 5000


def test_ones_own_problem_is_trained_and_watched(run):
    assert "512 of 512" in run("train", f"{EXAMPLE}:problem").out
    rules = runpy.run_path(str(EXAMPLE), run_name="__main__")["rules"]
    assert rules.steps.unique().tolist() == [4000, 8000, 12_000, 16_000, 20_000]
    assert {"111######", "0######11"} <= set(
        rules[rules.steps == 20_000].nlargest(14, "numerosity").condition
    )


def test_the_log_ends_with_the_estimators_population():
    log = PopulationLog(every=300)
    model = XCSClassifier(n_steps=500).fit(*load_iris(return_X_y=True), callbacks=[log])
    last = log.to_frame().query("steps == 500").drop(columns=["job", "steps"]).set_index("slot")
    pd.testing.assert_frame_equal(last, model.population_)


def write_problem(payoffs):
    Path("mine.py").write_text(
        "import numpy as np\nfrom xcsfpga.sources import CustomProblem\n"
        f"mine = CustomProblem('mine', 3, payoffs=lambda x: {payoffs}, actions=3, steps=4000)\n"
    )


@pytest.mark.slow
def test_ones_own_problem_is_swept_anywhere_and_a_change_is_noticed(run):
    write_problem("x * np.array([0.3, 0.6, 0.9]) + [0.1, 0, 0]")
    sweep = "sweep", "mine.py:mine", "--seeds", 2, "--points", 1
    run(*sweep, "--jobs", 2, "-o", "local")
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=1, **options) as cluster:
        run(*sweep, "--scheduler", cluster.scheduler_address, "-o", "cluster")
    local, cluster = (pd.read_csv(f"{name}/curves.csv") for name in ("local", "cluster"))
    pd.testing.assert_frame_equal(local, cluster)
    assert (local.accuracy[1::2] == 1).all() and (local.system_error[1::2] < 0.02).all()
    write_problem("x / 2")
    assert "other rows or labels" in run(*sweep, "-o", "local", status=1).err


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ({"label": lambda x: x[:, 0] + 1}, "the label 2"),
        ({"label": lambda x: x[0]}, "one label for each row"),
        ({"label": lambda x: x[:, 9]}, r"IndexError.*line \d+ of test_research.py"),
        ({"payoffs": lambda x: x[:, :2] * np.nan}, "the payoff nan"),
        ({}, "either label or payoffs"),
    ],
)
def test_a_bad_function_is_named(function, cause):
    with pytest.raises(InputError, match=cause):
        training.run(Job.new(CustomProblem("mine", 4, **function), steps=100))
