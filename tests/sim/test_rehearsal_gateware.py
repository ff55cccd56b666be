"""A board rehearses as `cpu` does."""

from dataclasses import replace

import numpy as np
import pytest

from xcsfpga.devices import open_board
from xcsfpga.devices.cpu import Cpu
from xcsfpga.devices.serial.requests import sample_requests
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import FlashStatus, Opcode
from xcsfpga.sources import Multiplexer, Samples, TableSource
from xcsfpga.state import LearnerState
from xcsfpga.training import Job, train
from xcsfpga_boards.presets import PRESETS

BUILD = PRESETS["ulx3s-12f"].build
ROWS, DRIFT = 1400, 1150


def stream(actions):
    """Class 0 is the commonest. Near the end the concept changes."""
    situations = Multiplexer(2).draw(1, ROWS)[0].situations
    bits = situations[:, 0].astype(np.int32) & 7 ^ 7 * (np.arange(ROWS) >= DRIFT)
    labels = np.maximum(bits - 8 + actions, 0) if actions > 1 else bits * PAYOFF_MAX // 7
    return Samples(situations, labels.astype(np.int32))


def start(learning="supervised", actions=3, rehearsals=2, window=1024, **weights):
    how = Parameters(
        learning=learning, population_size=100, max_tests=3, rehearsals=rehearsals, window=window
    )
    return LearnerState.empty(6, actions, how, 0).with_class_weights(**weights)


def after(device, state, rows):
    learner = device.start(state)
    learner.learn(rows)
    return learner.state()


@pytest.fixture
def board(simulate):
    with open_board(simulate(BUILD).port, timeout=100) as board:
        yield board


@pytest.mark.parametrize(
    "state",
    [
        start("supervised", imbalance=3),
        start("reinforcement", window=300, fixed=(2.5, 0, 1)),
        start("points", actions=5, window=129, imbalance=1),
        start("reinforcement", actions=1, window=1000),
        start("points", actions=1, window=200),
        start(window=1, imbalance=2),
        start(rehearsals=0, window=2000),
    ],
    ids=lambda state: f"{state.parameters.learning}-{state.actions}-{state.parameters.window}",
)
def test_it_ends_in_the_same_state(board, state):
    rows, lengths = stream(state.actions), []
    for part in slice(70), slice(70, DRIFT), slice(DRIFT, DRIFT + 60), slice(DRIFT + 60, ROWS):
        expected = after(Cpu(), state, rows.take(part))
        assert after(board, state, rows.take(part)) == expected
        state = expected
        lengths.append(len(state.window.labels))
    if state.parameters.rehearsals and state.parameters.window > 1:
        assert lengths[2] < lengths[1]


def test_a_table_is_fitted_without_rehearsal_and_a_borrowed_window_comes_back(board):
    rows = stream(3)
    state = after(Cpu(), start(), rows.take(slice(1000)))
    job = Job.new(TableSource("rows", 6, 3, rows.take(slice(-900, None))), state.parameters, 50)
    job = replace(job, state=state, last_step=state.steps + 50)
    learner = board.start(state)
    learner.learn(rows.take(slice(1000, 1100)))
    with board.borrowed([0]):
        fitted = next(train([job], board)).progress()
    assert fitted == next(train([job], Cpu())).progress()
    assert fitted.state.window == state.window
    learner.learn(rows.take(slice(1100, None)))
    assert learner.state() == after(Cpu(), start(), rows)


def test_a_save_keeps_the_window_and_a_power_cycle_empties_it(simulate, tmp_path):
    rows, origin = stream(3), start(imbalance=1)
    origin = after(Cpu(), origin, rows.take(slice(100)))
    saved = after(Cpu(), origin, rows.take(slice(100, 120)))
    with open_board(simulate(BUILD, flash=tmp_path / "flash").port, timeout=100) as board:
        board.push(origin, save_every=20)
        feed(board, origin, rows.take(slice(100, 119)))
        assert board.held_state(origin).window.rows_seen == 119
        feed(board, origin, rows.take(slice(119, 120)))
        assert board.held_state(origin) == saved
    emptied = replace(saved, window=saved.window.latest(0))
    with open_board(simulate(BUILD, flash=tmp_path / "flash").port, timeout=100) as board:
        assert board.flash_status == FlashStatus.LOADED
        assert board.held_state(origin) == emptied
        feed(board, origin, rows.take(slice(120, 130)))
        assert board.held_state(origin) == after(Cpu(), emptied, rows.take(slice(120, 130)))


def feed(board, state, rows):
    board.link.call(*sample_requests(Opcode.LEARN, 0, state, *rows))
