"""A board's health check. It puts back whatever the board held."""

import random
import time
from collections.abc import Callable, Generator
from typing import NamedTuple

from xcsfpga.devices.base import Feed
from xcsfpga.devices.board import FLASH_STATES, Board
from xcsfpga.devices.cpu import Cpu, CpuLearner
from xcsfpga.errors import XcsfpgaError
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import FlashStatus
from xcsfpga.reference.random_states import first_difference, random_state
from xcsfpga.sources import Multiplexer, Parity, Source
from xcsfpga.state import LearnerState
from xcsfpga.training import Job, train

ROUND_TRIPS = 20
STEPS = 4000


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def run_selftest(board: Board, flash: bool = False) -> Generator[Check, None, None]:
    checks: dict[str, Callable[[Board], tuple[bool, str]]] = {
        "identify": _identify,
        "memory": _memory,
        "learning": _learning,
        **({"flash": _flash} if flash else {}),
        "link": _link,
    }
    with board.borrowed(range(board.cores)):
        for name, check in checks.items():
            try:
                yield Check(name, *check(board))
            except XcsfpgaError as error:
                yield Check(name, False, str(error))
                return


def _identify(board: Board) -> tuple[bool, str]:
    identity = board.link.identity
    return True, (
        f"protocol {identity['version']}; {board.cores} x ({board.features.capacity}); "
        f"{identity['lanes']} lanes; {identity['clock_hz'] / 1e6:g} MHz; "
        f"{board.link.port.baud} baud; {FLASH_STATES[board.flash_status]}"
    )


def _memory(board: Board) -> tuple[bool, str]:
    """Fill every slot, read it back, and match against it."""
    room, rng = board.features.capacity, random.Random(0)
    empty = LearnerState.empty(room.inputs, room.actions, Parameters(population_size=room.rules), 0)
    situations = Parity(room.inputs).draw(1, 8)[0].situations
    for core in range(board.cores):
        state = random_state(rng, empty, size=room.rules, slots=room.rules, free=room.rules // 50)
        learner = board.start(state, core=core)
        if difference := first_difference(learner.state(), state):
            return False, f"core {core}: {difference}"
        expected = CpuLearner(state).predict(situations, with_payoffs=True).payoffs
        if (learner.predict(situations, with_payoffs=True).payoffs != expected).any():
            return False, f"core {core}: the rules read back well, but predict wrongly"
    return True, f"{board.cores * room.rules:,} rows written, read back and matched"


def _learning(board: Board) -> tuple[bool, str]:
    room = board.features.capacity
    source: Source = Multiplexer(2) if room.inputs >= 6 else Parity(room.inputs)
    parameters = Parameters(population_size=min(400, room.rules))
    rates: dict[Feed, str] = {}
    for feed in board.feeds_for(source):
        jobs = [Job.new(source, parameters, STEPS, core, feed) for core in range(board.cores)]
        expected = {run.index: run.learner.state() for run in train(jobs, Cpu())}
        for run in train(jobs, board):
            if difference := first_difference(run.learner.state(), expected[run.index]):
                return False, f"core {run.index}, feed {feed}: {difference}"
            cycles = run.counters["cycles"] / STEPS
            rates[feed] = (
                f"{feed} {cycles:.1f} cycles a step, {STEPS / run.seconds:,.0f} "
                "steps/s by the wall clock"
            )
    return True, f"{source.name} equals the reference; " + "; ".join(rates.values())


def _flash(board: Board) -> tuple[bool, str]:
    """Copy the state that the flash holds into its other slot, and start from the copy."""
    if (found := board.reload()) == FlashStatus.FOREIGN:
        return (
            False,
            "it holds foreign data, which this test would overwrite",
        )
    held = board.dump(0)
    board.save()
    same = board.reload() == FlashStatus.LOADED and board.dump(0).registers == held.registers
    kept = "its model is unchanged" if found == FlashStatus.LOADED else "it still holds no model"
    return same, f"a slot was written and read back; {kept}" if same else "it read back wrongly"


def _link(board: Board) -> tuple[bool, str]:
    """Count damaged frames. This check comes last, so it covers the other checks' traffic too."""
    started = time.perf_counter()
    latest = [board.link.identify() for _ in range(ROUND_TRIPS)][-1]
    milliseconds = 1000 * (time.perf_counter() - started) / ROUND_TRIPS
    dropped = (latest["damaged_frames"] - board.link.identity["damaged_frames"]) % 256
    clean = not dropped and not board.link.damaged_replies
    return clean, (
        f"{dropped} requests and {board.link.damaged_replies} replies damaged; "
        f"a round trip takes {milliseconds:.1f} ms"
        + ("" if clean else ". Try another cable or USB port")
    )
