"""A model stays on the board between calls, and long tables pass through a window."""

import logging
import pickle
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xcsfpga
from xcsfpga.devices import open_board
from xcsfpga.devices.backups import Backup
from xcsfpga.devices.base import Feed
from xcsfpga.devices.board_learner import BoardLearner
from xcsfpga.devices.cpu import Cpu
from xcsfpga.devices.serial import link
from xcsfpga.learners.xcs import base, choosing
from xcsfpga.sources import Multiplexer, TableSource
from xcsfpga.training import Job, train
from xcsfpga.training.head_start import HeadStart
from xcsfpga_boards.presets import PRESETS
from xcsfpga_sim.board import SimulatedBoard
from xcsfpga_sim.simulator import simulator

BUILD = PRESETS["ulx3s-12f"].build
X = pd.DataFrame(np.random.RandomState(0).rand(400, 3), columns=["a", "b", "c"])
Y = np.where(X.a + X.b > 1, "high", "low")
SMALL = {"population_size": 200, "max_bits": 12, "n_steps": 2000, "random_state": 0}


@pytest.fixture
def traffic(caplog):
    """The bytes that have crossed the link since it was last asked."""
    caplog.set_level(logging.DEBUG, link.log.name)

    def traffic():
        crossed = sum(sum(each.args) for each in caplog.records if each.name == link.log.name)
        caplog.clear()
        return crossed

    return traffic


def held(port, model):
    with open_board(port, timeout=300) as board:
        state = board.held_state(model.board_state())
    return replace(state, fallback=model.state_.fallback)


@pytest.mark.parametrize("learning", ["points", "supervised"])
def test_a_row_after_fit_moves_no_rules(simulate, traffic, learning):
    port = simulate(BUILD).port
    model, twin = (
        xcsfpga.XCSClassifier(**SMALL, learning=learning, device=device).fit(X[:300], Y[:300])
        for device in (port, "cpu")
    )
    fitting = traffic()
    assert model.predict_proba(X[:1]).tolist() == twin.predict_proba(X[:1]).tolist()
    assert traffic() < 300
    # The rules cross when they are first asked for, and only then.
    assert model.rules_ == twin.rules_ and traffic() > max(fitting, 2000)
    assert model.result_.progress == twin.result_.progress and not traffic()
    for row in range(300, 305):
        for each in model, twin:
            each.partial_fit(X[row : row + 1], Y[row : row + 1])
        # The first row brings the window.
        assert traffic() < (500 if row > 300 else 1500)
    assert model.predict(X).tolist() == twin.predict(X).tolist()
    assert held(port, twin) == model.state_ == twin.state_


def test_nothing_is_lost_when_another_job_takes_the_board(simulate):
    port = simulate(BUILD).port
    model, twin = (xcsfpga.XCSClassifier(**SMALL, device=d).fit(X, Y) for d in (port, "cpu"))
    for start in 0, 10:
        # With the labels swapped, it leaves the same counts and random numbers in the registers.
        xcsfpga.XCSClassifier(**SMALL, device=port).fit(X, Y == "high")
        assert model.predict(X[:50]).tolist() == twin.predict(X[:50]).tolist()
        for each in model, twin:
            each.partial_fit(X[start : start + 10], Y[start : start + 10])
    assert held(port, twin) == model.state_ == twin.state_


@pytest.mark.parametrize("ask", ["save", "pickle", "partial_fit"])
def test_nothing_is_lost_when_the_board_is_unplugged_after_fit(tmp_path, caplog, ask):
    with SimulatedBoard(simulator(BUILD), BUILD, piped=True) as board:
        model, twin = (
            xcsfpga.XCSClassifier(**SMALL, device=device).fit(X, Y)
            for device in (board.port, "cpu")
        )
    model.set_params(device="cpu")
    if ask == "save":
        model.save(tmp_path / "model.json")
        model = xcsfpga.load(tmp_path / "model.json")
    elif ask == "pickle":
        model = pickle.loads(pickle.dumps(model))
    else:
        model.partial_fit(X[:5], Y[:5]), twin.partial_fit(X[:5], Y[:5])
    assert (model.state_, model.rules_) == (twin.state_, twin.rules_)
    assert caplog.text.count("cpu is learning it again") == 1


def test_a_series_of_fits_leaves_one_backup(simulate, backup_folder):
    port = simulate(BUILD).port
    models = [xcsfpga.XCSClassifier(**SMALL, device=port).fit(X[n:], Y[n:]) for n in range(3)]
    (path,) = backup_folder.iterdir()
    assert path.name.startswith("unsaved-") and Backup.read(path).rules == models[1].state_.rules


def test_a_long_table_crosses_once_for_many_steps_and_equals_cpu(simulate, traffic):
    source = TableSource("long", 20, 2, Multiplexer(4).draw(1, 5000)[0])
    job = Job.new(source, source.usual_settings({"population_size": 64})[0], steps=5000)
    expected = next(train([job], Cpu())).progress()
    with open_board(simulate(PRESETS["ulx3s-85f"].build).port, timeout=300) as board:
        halfway = next(train([replace(job, last_step=2100)], board)).progress()
        traffic()
        run = next(train([job.resumed(halfway)], board))
        assert traffic() < 4096 * 21 / 8 + 7000
        assert (run.learner.feed, run.progress()) == (Feed.REPLAY, expected)


@pytest.mark.parametrize("favourite", [0, 1])
def test_a_board_learns_during_the_trials(simulate, monkeypatch, backup_folder, favourite):
    """It starts on the first candidate, whichever of them wins."""
    monkeypatch.setattr(base, "FEWEST_STEPS_TO_CHOOSE", 0)
    monkeypatch.setattr(choosing, "_best", lambda _, tried: tried[favourite])
    settings = SMALL | {"n_steps": 3000}
    twin = xcsfpga.XCSClassifier(**settings).fit(X, Y)
    loaded, learning, load = [], threading.Event(), BoardLearner.load

    def watched_load(learner):
        load(learner)
        loaded.append(learner._origin.parameters.learning)
        learning.set()

    def choose_once_it_learns(*arguments):
        assert learning.wait(300)
        return choosing.choose(*arguments)

    monkeypatch.setattr(BoardLearner, "load", watched_load)
    monkeypatch.setattr(base, "choose", choose_once_it_learns)
    model = xcsfpga.XCSClassifier(**settings, device=simulate(BUILD).port).fit(X, Y)
    assert loaded == ["points", "supervised"][: 1 + favourite]
    assert (model.state_, model.choice_) == (twin.state_, twin.choice_)
    assert not list(backup_folder.iterdir())


def test_a_wrong_guess_is_dropped_however_long_or_large(simulate):
    port, source = simulate(BUILD).port, Multiplexer(2)
    right = Job.new(source, steps=500)
    for wrong in Job.new(source, steps=10**9), Job.new(Multiplexer(5)):
        with HeadStart(port) as device:
            device.guess(wrong)
            result = device.run(right)
        assert result.progress == next(train([right], Cpu())).progress()


def test_ctrl_c_in_the_trials_stops_the_board_and_frees_its_port(simulate):
    port = simulate(BUILD).port
    with pytest.raises(KeyboardInterrupt), HeadStart(port) as device:
        device.guess(Job.new(Multiplexer(2), steps=10**9))
        raise KeyboardInterrupt
    with open_board(port, timeout=300) as board:
        assert 0 < board.registers()["time"] == board.registers()["time"]
