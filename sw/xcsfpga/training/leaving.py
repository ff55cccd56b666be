"""Leaving what a board has learned on the board, until somebody asks for it."""

import logging
from functools import partial

from xcsfpga.devices import open_device
from xcsfpga.devices.base import Residence
from xcsfpga.devices.board import Board
from xcsfpga.devices.board_learner import BoardLearner
from xcsfpga.errors import LinkError
from xcsfpga.state import canonical
from xcsfpga.storage import receipts
from xcsfpga.training.deferred import Deferred
from xcsfpga.training.job import Job, Progress, Result
from xcsfpga.training.loop import Run, run

log = logging.getLogger(__name__)


def left_on_board(done: Run, device: str) -> Result:
    """A board that can keep the result is read only when its `progress` is needed."""
    board, residence = done.device, done.learner.residence
    if not (isinstance(board, Board) and board.keeps_backups and residence):
        return done.result
    if not (registers := board.holding(residence)):
        return done.result
    receipts.note_left(canonical(registers))
    fetch = partial(_fetch, done.job, device, residence, done.learner.rng_state())
    return done.result_with(Deferred(fetch))


def _fetch(job: Job, device: str, residence: Residence, sample_rng: int) -> Progress:
    """Every device gives the same result, so `cpu` can make up for a board that has lost it."""
    try:
        with open_device(device) as board:
            if isinstance(board, Board) and board.holding(residence):
                learner = BoardLearner(board, 0, job.state, job.sampler, residence)
                return Progress(learner.state(), sample_rng)
    except LinkError as error:
        log.warning("%s The model is not lost: cpu is learning it again.", error)
    return run(job).progress
