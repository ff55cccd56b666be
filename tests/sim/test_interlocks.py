"""Each interlock is needed: with a bug planted in it, the core no longer equals `cpu`."""

from dataclasses import replace
from pathlib import Path

import pytest
from amaranth import Mux, Signal

from xcsfpga.devices import open_board
from xcsfpga.devices.cpu import Cpu
from xcsfpga.errors import LinkError
from xcsfpga.formats import Capacity
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Multiplexer, TableSource
from xcsfpga.training import Job, train
from xcsfpga_boards.presets import PRESETS
from xcsfpga_hw.core.core import Core
from xcsfpga_hw.core.discovery.commit_offspring import CommitOffspring
from xcsfpga_hw.core.update.update_pass import UpdatePass
from xcsfpga_hw.lib.ports import fires
from xcsfpga_sim.board import SimulatedBoard
from xcsfpga_sim.piped_top import PipedTop
from xcsfpga_sim.simulator import board_program, to_verilog

BUILD = replace(
    PRESETS["ulx3s-85f-wide"].build,
    capacity=Capacity(20, 496, 2),
    table_rows=64,
    ensemble=False,
    multi_step=False,
    roulette=False,
    persistent=False,
    header_baud=0,
    poison_collisions=True,
)
BUSY = Parameters(population_size=200, theta_ga=3, mu=0.1, rehearsals=3, window=64)
# Slow masks keep the last stages far behind the first.
BACKLOG = BUSY.updated({"theta_ga": 0, "p_hash": 0.95, "mu": 0.03})
SMALL = BACKLOG.updated({"population_size": 16})
HUGE_SETS = BACKLOG.updated({"population_size": 496, "p_hash": 0.5, "mu": 0.3})
POINTS = Parameters(learning="points", population_size=200)
MUX20 = Multiplexer(4)
ONE_ROW = TableSource("row", 20, 2, MUX20.draw(1, 1)[0])
# For each interlock, the bug, and a job in which it must show.
BUGS = {
    "scan": (lambda core: core.scanner.retired.eq(fires(core.scanner.scanned)), BACKLOG, MUX20),
    "join": (lambda core: core.commit.windows_read.eq(1), SMALL, MUX20),
    "spacing": (lambda core: core.update_pass.hasty.eq(1), BUSY, MUX20),
    "stamps due": (lambda core: core.update_pass.stamps_are_due.eq(0), BUSY, MUX20),
    "stamps written": (lambda core: core.update_pass.stamping.stamped_below.eq(-1), BUSY, MUX20),
    "room": (lambda core: core.update_pass.room.eq(1), HUGE_SETS, ONE_ROW),
    "windows": (lambda core: core.fitness_pass.windows_read.eq(1), BUSY, MUX20),
    "making way": (lambda core: core.deletion_pass.making_way.eq(1), BUSY, MUX20),
    "forwarding": (lambda core: core.commit.stale.eq(1), BACKLOG, ONE_ROW),
    "correction": (lambda core: core.update_pass.judged.eq(1), POINTS, MUX20),
    "prediction": (lambda core: core.update_pass.drained.eq(1), BUSY, MUX20),
}
# `margin` chooses the bug, so that one simulator serves them all.
NO_BUG = 500
MARGINS = {name: number for number, name in enumerate(BUGS, NO_BUG + 1)}


def write_with_bugs(folder):
    wire, remember = Core._wire_counters, UpdatePass._remember
    up_to_date = CommitOffspring._up_to_date

    def wire_with_bugs(core, m):
        wire(core, m)
        core.update_pass.hasty, core.commit.stale = Signal(), Signal()
        for name, (bug, *_) in BUGS.items():
            with m.If(core._registers["margin"] == MARGINS[name]):
                m.d.comb += bug(core)
                if name == "prediction":
                    # Rehearsal's own wait would hide this one.
                    m.d.sync += core.rehearsal.drained.eq(1)

    def remember_with_bug(unit, m, updated):
        remember(unit, m, updated)
        with m.If(unit.hasty):
            m.d.sync += unit.resting.eq(0)

    def up_to_date_with_bug(unit, m):
        return Mux(unit.stale, unit.counted.payload.numerosity, up_to_date(unit, m))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CommitOffspring, "_up_to_date", up_to_date_with_bug)
        patch.setattr(Core, "_wire_counters", wire_with_bugs)
        patch.setattr(UpdatePass, "_remember", remember_with_bug)
        (folder / "top.v").write_text(to_verilog(PipedTop(BUILD), "top"))
    return ["top.v", "--x-assign", "fast"]


def final_state(device, parameters, source):
    """After steps at full speed, and then a stream."""
    state = next(train([Job.new(source, parameters, 3000)], device)).learner.state()
    learner = device.start(state)
    learner.learn(source.draw(1, 200)[0])
    return learner.state()


def equals_cpu(parameters, source, margin):
    job = parameters.updated({"margin": margin}), source
    program = board_program(write_with_bugs, [Path(__file__)], BUILD)
    with (
        SimulatedBoard(program, BUILD, piped=True) as simulated,
        open_board(simulated.port, timeout=60 if margin == NO_BUG else 2) as board,
    ):
        try:
            return final_state(board, *job) == final_state(Cpu(), *job)
        except LinkError:
            return False


@pytest.mark.parametrize("interlock", BUGS)
def test_a_planted_bug_shows(interlock):
    _, *job = BUGS[interlock]
    assert equals_cpu(*job, NO_BUG)
    assert not equals_cpu(*job, MARGINS[interlock])
