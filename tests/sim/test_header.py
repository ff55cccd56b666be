"""Firmware on the header's UART, beside a computer on USB."""

import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xcsfpga
from xcsfpga.devices import open_board
from xcsfpga.export.c_image import pack_image
from xcsfpga.learners.on_board import Pushable, cuts_tag
from xcsfpga.protocol import FlashStatus
from xcsfpga_boards.custom import custom_preset

sys.path.append(str(Path(__file__).parent))
from driver_host import Host, Result, compile_host

BUILD = custom_preset("ulx3s-12f", inputs=8, rules=64, actions=2, header_baud=5_000_000).build
X = pd.DataFrame(np.random.RandomState(0).rand(300, 2), columns=["a", "b"])
Y = (X.a > 0.5).to_numpy()


def fitted(name, threshold=0.5):
    cuts = {"a": [0.2, threshold, 0.8], "b": [0.5]}
    model = xcsfpga.XCSClassifier(cuts=cuts, population_size=64, n_steps=500, rehearsals=2)
    model.set_params(window=50, random_state=0).fit(X, Y).save(name)
    return model


@pytest.fixture
def board(simulate, tmp_path):
    return simulate(BUILD, flash=tmp_path / "flash")


@pytest.fixture
def firmware(board, cc, tmp_path):
    with Host(compile_host(cc, tmp_path), board.header_port, 0) as host:
        yield host
        host.kill()


def teach(firmware, model, rows):
    for situation, label in zip(model.rules_.encode(X[rows]), ~Y[rows], strict=True):
        firmware("learn", situation.tobytes(), int(label))


def test_no_row_is_lost_or_learned_twice_while_the_host_pulls(run, board, firmware):
    model = fitted("m.json")
    run("push", "m.json", "--device", board.port)
    firmware("open")
    teaching = threading.Thread(target=teach, args=(firmware, model, slice(300)))
    teaching.start()
    start, pulled = model.state_.steps, []
    while teaching.is_alive() and len(pulled) < 3:
        teaching.join(1.3)
        run("pull", "m.json", "--device", board.port, "-o", "pulled.json")
        pulled.append(xcsfpga.load("pulled.json").state_)
    teaching.join()
    run("pull", "m.json", "--device", board.port, "-o", "pulled.json")
    pulled.append(xcsfpga.load("pulled.json").state_)

    counts = [(state.steps - start) // 3 for state in pulled]
    assert any(0 < count < 300 for count in counts) and counts[-1] == 300
    for count, state in zip(counts, pulled, strict=True):
        expected = xcsfpga.load("m.json")
        expected = expected.partial_fit(X[:count], ~Y[:count]) if count else expected
        assert state.rules == expected.state_.rules


def test_firmware_is_refused_with_no_model_or_with_other_cuts(run, board, firmware):
    old, new = fitted("old.json"), fitted("new.json", threshold=0.6)
    firmware("open")
    for command in "predict", "learn":
        firmware(command, expect=Result.NO_MODEL)
    run("push", "old.json", "--device", board.port)
    firmware("select")
    firmware("expect", cuts_tag(old.rules_).to_bytes(4, "little"))
    firmware("predict")
    run("push", "new.json", "--device", board.port)
    for command in "learn", "predict":
        firmware(command, expect=Result.WRONG_MODEL)
    firmware("expect", cuts_tag(new.rules_).to_bytes(4, "little"))
    assert firmware("predict").steps == new.state_.steps


def test_saving_unasked_follows_the_image_and_outlasts_a_borrower(
    run, board, firmware, simulate, tmp_path
):
    model, pushable = fitted("m.json"), Pushable.read("m.json")
    run("push", "m.json", "--device", board.port)
    firmware("open")
    firmware("resume", pack_image(BUILD, pushable.state(False), pushable.tags, save_every=10))
    teach(firmware, model, slice(6))
    xcsfpga.load("m.json").set_params(device=board.port).predict(X[:1])
    teach(firmware, model, slice(6, 12))
    board.__exit__()
    with open_board(simulate(BUILD, flash=tmp_path / "flash").port, timeout=300) as restarted:
        assert pushable.pull(restarted)[1] == 3 * 10


def test_selftest_tries_the_flash_and_leaves_its_model(run, board):
    model = fitted("m.json")
    run("push", "m.json", "--device", board.port)
    assert "its model is unchanged" in run("selftest", "--flash", "--device", board.port).out
    with open_board(board.port, timeout=300) as opened:
        assert opened.reload() == FlashStatus.LOADED
        assert opened.held_state(model.board_state()).rules == model.state_.rules


def test_a_flash_that_stays_busy_after_a_failed_write_does_not_hang_the_board(run, simulate):
    fitted("m.json")
    port = simulate(BUILD, arguments=["+write_protected"]).port
    assert "write-protected" in run("push", "m.json", "--device", port, status=1).err
    assert "0 steps" in run("pull", "m.json", "--device", port, "-o", "same.json").out
