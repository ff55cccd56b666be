"""What a board holds survives whatever a host does with it."""

import logging
import os
import shlex
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from xcsfpga import XCSClassifier, load
from xcsfpga.bits import unpack_rows
from xcsfpga.cli import selftest
from xcsfpga.devices import backups, open_board, open_device
from xcsfpga.devices.backups import Backup
from xcsfpga.devices.board_learner import BoardLearner
from xcsfpga.devices.connection import Connection
from xcsfpga.devices.serial.link import Link
from xcsfpga.devices.serial.port import Port
from xcsfpga.errors import InputError, LinkError
from xcsfpga.formats import Capacity
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Multiplexer, Parity
from xcsfpga.storage import receipts
from xcsfpga.training import Job, train

SITUATIONS, Y = Multiplexer(2).all_samples()
X = unpack_rows(SITUATIONS, 6)
TRAIN = "train", "mux6", "--steps", 200, "--set", "population_size=40"


@pytest.fixture(autouse=True)
def own_receipts(monkeypatch, tmp_path):
    monkeypatch.setattr(receipts, "cache_dir", lambda: tmp_path / "cache")


@pytest.fixture
def port(simulate):
    """A board with a population that no other program has read."""
    port = simulate().port
    with open_board(port, timeout=30) as board:
        next(train([Job.new(Parity(4), Parameters(population_size=60), 300)], board))
    return port


def held(port):
    with open_board(port, timeout=30) as board:
        return Backup.parse(port, 0, board.features, board.dump(0))


def small_model(seed=0, **options):
    return XCSClassifier(
        learning="reinforcement", population_size=40, n_steps=200, random_state=seed, **options
    )


def test_predict_puts_back_the_population(run, port, backup_folder):
    before = held(port)
    run(*TRAIN, "-o", "model.json")
    np.savetxt("rows.csv", X, "%d", ",", header="x0,x1,x2,x3,x4,x5", comments="")
    predict = "predict", "model.json", "rows.csv"
    assert run(*predict, "--device", port).out == run(*predict).out
    assert before.rules and held(port) == before and not any(backup_folder.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, LinkError("noise")])
@pytest.mark.parametrize("reads", [1, 2])
def test_a_prediction_that_breaks_off_puts_it_back(port, monkeypatch, ending, reads):
    """The first read is in the midst of loading the model, and the second of predicting."""
    model, before = small_model().fit(X, Y).set_params(device=port), held(port)
    receive = Link._receive

    def break_off(link):
        monkeypatch.setattr(Link, "_receive", receive)
        if isinstance(ending, Exception):
            raise ending
        signal.raise_signal(ending)

    def armed(function):
        def call(*arguments):
            monkeypatch.setattr(Link, "_receive", break_off)
            return function(*arguments)

        return call

    name = "__init__" if reads == 1 else "predict"
    monkeypatch.setattr(BoardLearner, name, armed(getattr(BoardLearner, name)))
    with pytest.raises((KeyboardInterrupt, SystemExit, LinkError)):
        model.predict(X)
    assert held(port) == before


def test_a_cable_pulled_in_a_prediction_leaves_a_backup(port, monkeypatch, backup_folder):
    before = held(port)

    def lost(*_):
        monkeypatch.setattr(Port, "write", lost)
        raise LinkError("Lost the port.")

    monkeypatch.setattr(BoardLearner, "predict", lost)
    with pytest.raises(LinkError, match="xcsfpga restore"):
        small_model().fit(X, Y).set_params(device=port).predict(X)
    assert [Backup.read(path) for path in backup_folder.iterdir()] == [before]


def test_a_selftest_that_fails_puts_it_back(run, port, monkeypatch):
    def fail(board):
        board.start(Job.new(Multiplexer(2)).state)
        raise LinkError("broken")

    before = held(port)
    monkeypatch.setattr(selftest, "_memory", fail)
    assert "FAIL memory: broken" in run("selftest", "--device", port, status=1).out
    assert held(port) == before


@pytest.mark.parametrize(
    "command", [TRAIN, ("sweep", *TRAIN[1:], "--seeds", 3, "--points", 1, "-o", "out")]
)
def test_learning_saves_it_first_and_says_how_to_put_it_back(run, port, backup_folder, command):
    before = held(port)
    said = run(*command, "--device", port).err
    (path,) = backup_folder.iterdir()
    assert str(path) in run("backups").out
    assert len(run("backups", path).out.splitlines()) == 1 + len(before.rules)
    run(*shlex.split(said.partition("put it back: xcsfpga")[2].splitlines()[0]))
    assert held(port) == before


def test_a_backup_fits_another_build(port):
    backup = held(port)
    with open_board(port, timeout=30) as board:
        other = replace(
            board.features, capacity=Capacity(40, 5000, 16), table_rows=8, ensemble=True
        )
    again = Backup.parse(port, 0, other, backup.dump_for(other))
    assert again.state() == backup.state() and again.registers.items() > backup.registers.items()


def test_a_population_in_a_file_is_not_read_or_saved_again(
    run, simulate, monkeypatch, backup_folder
):
    on_board = *TRAIN, "--device", simulate().port
    with monkeypatch.context() as patch:
        patch.delattr(Connection, "dump")
        for seed in range(3):
            run(*on_board, "--seed", seed, "-o", "model.json")
    assert not any(backup_folder.iterdir())

    last = load("model.json").state_
    run(*TRAIN, "-o", "model.json")
    assert "xcsfpga restore" in run(*on_board).err
    assert [Backup.read(path).rules for path in backup_folder.iterdir()] == [last.rules]


def test_going_on_with_a_population_needs_no_backup(simulate, backup_folder):
    model = small_model(device=simulate().port, rehearsals=0).fit(X, Y)
    for _ in range(2):
        model.partial_fit(X, Y).predict(X)
    assert not any(backup_folder.iterdir())


def test_many_fits_leave_one_file_and_one_warning(simulate, backup_folder, caplog):
    port = simulate().port
    models = [small_model(seed, device=port).fit(X, Y) for seed in range(4)]
    assert [Backup.read(path).rules for path in backup_folder.iterdir()] == [models[2].state_.rules]
    assert [record.levelno for record in caplog.records].count(logging.WARNING) == 1


def test_only_old_unsaved_backups_are_cleared(port, monkeypatch, backup_folder):
    before = held(port)
    monkeypatch.setattr(backups, "UNSAVED_KEPT", 2)
    for program in range(5):
        monkeypatch.setattr(receipts, "THIS_PROGRAM", str(program))
        small_model(program, device=port).fit(X, Y)
    lasting, *unsaved = sorted(backup_folder.iterdir())
    assert Backup.read(lasting) == before
    assert [path.name.split("-")[1] for path in unsaved] == ["2", "3"]


def test_nothing_is_replaced_if_it_cannot_be_saved(port, monkeypatch):
    before = held(port)
    monkeypatch.setenv("XCSFPGA_BACKUPS", str(Path(os.devnull, "backups")))
    with open_device(port) as board, pytest.raises(InputError, match="Set XCSFPGA_BACKUPS"):
        board.start(Job.new(Multiplexer(2)).state)
    assert held(port) == before
