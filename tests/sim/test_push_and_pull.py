"""From a model file to a board that learns alone, and back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xcsfpga
from xcsfpga.devices import open_board
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.devices.serial import requests
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.protocol import Opcode
from xcsfpga.sources import Samples
from xcsfpga_boards.presets import PRESETS

BUILD = PRESETS["ulx3s-12f"].build
X = pd.DataFrame(np.random.RandomState(0).rand(300, 3), columns=["a", "b", "c"])
Y = np.where(X.a > 0.5, "high", "low")
SMALL = {"population_size": 100, "max_bits": 12, "n_steps": 3000, "random_state": 0}


@pytest.fixture
def power_on(simulate, tmp_path):
    """Kill the board, if there is one, and start another on the same flash."""
    boards = []

    def power_on():
        for board in boards[-1:]:
            board.__exit__()
        boards.append(simulate(BUILD, flash=tmp_path / "flash.bin"))
        return boards[-1].port

    return power_on


def ask(port, opcode, state, situations, labels=None):
    """As a microcontroller would, with no state loaded first."""
    with open_board(port, timeout=300) as board:
        replies = labels is None
        return board.link.call(
            *requests.sample_requests(opcode, 0, state, situations, labels, replies)
        )


def on_cpu(state, rows):
    """What a board that starts from its flash makes of these rows."""
    learner = CpuLearner(replace(state, window=state.window.latest(0)))
    learner.learn(rows)
    return learner.state()


def decisions(port, model, rows):
    rules = model.rules_
    answers = ask(port, Opcode.PREDICT, rules.to_state(), rules.encode(rows))
    return [rules.classes[answer & 127] for answer in answers]


def test_a_compact_model_follows_a_drift_through_a_power_cycle(run, power_on):
    model = xcsfpga.XCSClassifier(compact=True, **SMALL).fit(X, Y)
    model.save("m.json")
    said = run("push", "m.json", "--device", power_on()).err
    assert "whole population" in said and "--to flash" in said
    port = power_on()
    assert "0 steps" in run("pull", "m.json", "--device", port, "-o", "same.json").out
    assert str(xcsfpga.load("same.json").rules_) == str(model.rules_)

    rows = np.random.RandomState(1).randint(300, size=400)
    drifted = Samples(model.rules_.encode(X), (Y == "high").astype(np.int32)).take(rows)
    ask(port, Opcode.LEARN, model.state_, *drifted.take(slice(300)))
    run("save", "--device", port)
    run("pull", "m.json", "--device", port := power_on(), "-o", "first.json")
    ask(port, Opcode.LEARN, model.state_, *drifted.take(slice(300, None)))
    assert "1,600 steps on" in run("pull", "first.json", "--device", port, "-o", "new.json").out

    saved, pulled = on_cpu(model.board_state(), drifted.take(slice(300))), xcsfpga.load("new.json")
    expected = on_cpu(saved, drifted.take(slice(300, None)))
    assert replace(pulled.state_, fallback=expected.fallback) == expected
    assert len(pulled.rules_) < 10 and (pulled.predict(X) != Y).mean() > 0.95
    said = run("pull", "new.json", "--device", power_on(), "-o", "older.json").out
    assert "1,600 steps behind" in said
    older, first = (xcsfpga.load(name).state_ for name in ("older.json", "first.json"))
    assert replace(older, fallback=first.fallback) == first


def test_a_regressor_learns_on_after_a_power_cycle(run, power_on):
    model = xcsfpga.XCSRegressor(**SMALL).fit(X, X.a)
    model.save("m.json")
    run("push", "m.json", "--rehearsals", 4, "--window", 200, "--device", power_on())
    payoffs = np.rint((1 - X.a.to_numpy()) * PAYOFF_MAX).astype(np.int32)
    flipped = Samples(model._situations(X), payoffs)
    ask(port := power_on(), Opcode.LEARN, model.state_, *flipped)
    assert "1,500 steps on" in run("pull", "m.json", "--device", port, "-o", "new.json").out

    start, pulled = (
        model.set_params(rehearsals=4, window=200).board_state(),
        xcsfpga.load("new.json"),
    )
    assert pulled.state_ == on_cpu(start, flipped)
    assert pulled.score(X, 1 - X.a) > 0.8


@pytest.mark.parametrize(
    "model",
    [
        xcsfpga.XCSClassifier(max_rules=1, **SMALL),
        xcsfpga.CoveringClassifier(encoding="binary", max_bits=12, random_state=0),
    ],
)
def test_frozen_rules_answer_as_the_model_and_learn_nothing(run, power_on, model):
    model.fit(X, np.where(X.a > 0.7, "high", "low")).save("m.json")
    run("push", "m.json", "--frozen", "--device", power_on())
    situations, port = model.rules_.encode(X), power_on()
    ask(port, Opcode.LEARN, model.rules_.to_state(), situations, np.zeros(300, np.int32))
    assert decisions(port, model, X) == model.predict(X).tolist()
    assert model.unmatched(X).any() or model.algorithm != "xcs"
    assert "0 steps" in run("pull", "m.json", "--device", port, "-o", "new.json").out


def test_bad_input_is_named(run, power_on, simulate, tmp_path):
    for name, changes in {"m": {}, "other": {"random_state": 1}, "big": {"max_bits": 40}}.items():
        xcsfpga.XCSClassifier(**SMALL | changes).fit(X, Y).save(f"{name}.json")
    port = power_on()
    assert "the flash is blank" in run("doctor", "--device", port).out
    assert "is blank" in run("pull", "m.json", "--device", port, "-o", "new.json", status=1).err
    run("push", "m.json", "--device", port)
    for arguments, message in (
        (("pull", "other.json", "-o", "new.json", "--device", port), "another model"),
        (("push", "big.json", "--device", port), "ulx3s-85f would fit"),
        (("push", "m.json", "--window", 2000, "--device", port), "Set window=1024"),
        (("push", "m.json", "--save-every", 2**28, "--device", port), "at most 268,435,455 rows"),
        (("push", "m.json", "--device", "sim"), "keeps nothing"),
        (("push", "m.json", "--device", simulate().port), "cannot keep a model"),
        (
            ("emulate", "ulx3s-12f", "--baud", BUILD.baud, "--flash", tmp_path),
            "Cannot keep the flash",
        ),
    ):
        assert message in run(*arguments, status=1).err
    assert not (tmp_path / "new.json").exists()
    assert "started from the state" in run("doctor", "--device", power_on()).out
