"""Formal proofs, by induction with SymbiYosys: python -m xcsfpga_sim.proofs [NAME...]"""

import os
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import amaranth.back.rtlil as rtlil
from amaranth import Cat, Module, Mux, Signal, hdl
from amaranth.lib import wiring

from xcsfpga.errors import ToolError
from xcsfpga.formats import LAG, Capacity
from xcsfpga.protocol import CRC_BYTES, END, ESCAPE, FlashStatus
from xcsfpga.storage.tools import run_tool
from xcsfpga_boards.presets import PRESETS
from xcsfpga_boards.toolchain import find_tool
from xcsfpga_hw.build import Build, Family
from xcsfpga_hw.catalogue import UNITS
from xcsfpga_hw.core.discovery.commit_offspring import ROOMY_POPULATION, CommitOffspring, span
from xcsfpga_hw.core.feed.action_selector import ActionSelector
from xcsfpga_hw.core.feed.agent import Agent
from xcsfpga_hw.core.feed.feeder import Feeder
from xcsfpga_hw.core.match.scanner import Scanner
from xcsfpga_hw.core.memory.population import read_latency
from xcsfpga_hw.core.update.update_pass import SPACING, UpdatePass
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.ports import Port, Unit, bits_of, fires, wires
from xcsfpga_hw.link.deframer import Deframer
from xcsfpga_hw.link.dispatcher import Dispatcher
from xcsfpga_hw.link.records import RequestOctet
from xcsfpga_hw.link.serialiser import Serialiser

# The stubs wrongly demand a message.
Assert: Any = hdl.Assert
Assume: Any = hdl.Assume
Cover: Any = hdl.Cover
Design = tuple[Module, Unit]

BUILD = replace(
    PRESETS["ulx3s-12f"].build,
    capacity=Capacity(4, 16, 4),
    lanes=4,
    shards=2,
    table_rows=4,
    buffer_bytes=256,
)
IN_TURN = replace(
    BUILD, family=Family.ICE40, shards=1, supervised=False, roulette=False, persistent=False
)
# The covers show that the assumptions leave room for what each proof is about.
INDUCTION_DEPTH = 10
SCRIPT = """
[tasks]
prove
cover
[options]
prove: mode prove
prove: depth {depth}
cover: mode cover
cover: depth 40
[engines]
smtbmc --unroll z3
[script]
read_rtlil design.il
prep -flatten -top top
[files]
design.il
"""


def _past(m: Module, value: Any, cycles: int = 1) -> Any:
    """The value so many cycles ago, and 0 before that."""
    before = Signal(len(value))
    m.d.sync += before.eq(value)
    return before if cycles == 1 else _past(m, before, cycles - 1)


def _stalled(port: Port[Any]) -> Any:
    return port.valid & ~port.ready


def _held(m: Module, port: Port[Any]) -> Any:
    """Whether an item that was stalled a cycle ago is still on offer, unchanged."""
    payload = bits_of(port.payload)
    return ~_past(m, _stalled(port)) | port.valid & (payload == _past(m, payload))


def _streams(unit: Unit, flow: wiring.Flow) -> list[Port[Any]]:
    return [
        port
        for name, member in unit.signature.members.items()
        if member.is_signature and member.flow == flow
        for port in (getattr(unit, name) if member.dimensions else [getattr(unit, name)])
        if isinstance(getattr(port, "ready", None), Signal)
    ]


def _well_fed(unit: Unit) -> Module:
    """A design in which the unit's neighbours keep the stream rules."""
    m = Module()
    m.submodules.unit = unit
    m.d.comb += [Assume(_held(m, port)) for port in _streams(unit, wiring.In)]
    return m


def handshakes(unit: Unit, steady: Sequence[Signal] = ()) -> Design:
    """If its neighbours keep the stream rules, it keeps them too.

    Its other inputs may change at any time, except that the `steady` ones do not while an item
    waits. Those must be inputs that the host sets, which it does only when the core is idle.
    """
    m, sources = _well_fed(unit), _streams(unit, wiring.Out)
    waited = _past(m, Cat(map(_stalled, sources)).any())
    m.d.comb += [Assume(~waited | (signal == _past(m, signal))) for signal in steady]
    for port in sources:
        m.d.comb += [Assert(_held(m, port)), Cover(fires(port) & _past(m, _stalled(port)))]
    return m, unit


def selector() -> Design:
    unit = ActionSelector(BUILD)
    return handshakes(
        unit, steady=[unit.last_action, unit.by_vote, unit.supervised, unit.points, unit.frozen]
    )


def feeder() -> Design:
    """Rehearsal recalls a row only between runs, and so never while a run's sample waits."""
    unit = Feeder(BUILD)
    return handshakes(unit, steady=[unit.recall.valid])


def serialiser() -> Design:
    unit = Serialiser(BUILD)
    m, _ = handshakes(unit)
    m.d.comb += Assert(unit.forecasts.valid | ~unit.octets.valid)
    return m, unit


def agent() -> Design:
    """Its prediction is not answered while it is still on offer."""
    unit = Agent(BUILD)
    m, _ = handshakes(unit)
    m.d.comb += Assume(~(unit.samples.valid & unit.forecasts.valid))
    return m, unit


def dispatcher() -> Design:
    """It keeps the stream rules, except that an identity's byte may follow `damaged` or the
    flash while it waits. That does no harm, since a receiver looks at a byte only as it takes it.
    """
    unit = Dispatcher(BUILD)
    m, down, up = _well_fed(unit), unit.to_core[0], unit.from_core[0]
    reported = Cat(unit.damaged, unit.flash_status)
    counted = reported != _past(m, reported)
    m.d.comb += [
        Assume(~(down.valid & up.valid)),
        Assume(~unit.switched | ~unit.busy),
        Assert(_held(m, down)),
        Assert(_held(m, unit.replies) | counted & unit.replies.valid),
        Assert(~((unit.save | unit.load) & (unit.flash_status == FlashStatus.BUSY))),
        Cover(fires(up) & _past(m, _stalled(up))),
    ]
    return m, unit


def scanner() -> Design:
    """No step is scanned until the one LAG before it has retired."""
    unit = Scanner(BUILD)
    m, _ = handshakes(unit)
    learning = ~unit.steps.payload.predict
    unretired, first_query = Signal(range(2 * LAG)), fires(unit.query) & ~unit.asked_once
    m.d.sync += unretired.eq(unretired + (first_query & learning) - unit.retired)
    m.d.comb += [
        Assume(~unit.retired | (unit.under_way > 0)),
        Assert(~first_query | (unretired < Mux(unit.steps.payload.directed, 1, LAG))),
        Cover(unretired == LAG),
        # These make it inductive.
        Assert(unretired <= LAG),
        Assert(unretired == unit.under_way + (unit.scanned.valid & learning)),
        Assert(unit.asked_once | ~(unit.asked | unit.passed)),
        Assert(unit.steps.valid | ~unit.asked_once),
    ]
    return m, unit


def commit(build: Build) -> Design:
    """Every write moves a numerosity by one from its latest value. Once it offers a step it reads
    none, and a cycle later it writes none. With `update_pass`, the two never meet at that bank."""
    unit = CommitOffspring(replace(build, capacity=Capacity(4, ROOMY_POPULATION, 4)))
    m, start = _well_fed(unit), unit.children.ready
    read, write, latency = unit.read_numerosity, unit.write_numerosity, read_latency(build)
    lately = Cat(_past(m, start, cycles) for cycles in range(1, span(build) + 1))

    # The bank's word at one slot, which may be any.
    slot, stored = Signal.like(read.payload.slot), Signal.like(write.payload.numerosity)
    m.d.sync += slot.eq(slot)
    writing = write.valid & (write.payload.slot == slot)
    with m.If(writing):
        m.d.sync += stored.eq(write.payload.numerosity)
    counted, change = unit.counted.payload, (write.payload.numerosity - stored)[: len(stored)]
    m.d.comb += [
        Assume(counted.slot == _past(m, read.payload.slot, latency)),
        Assume((counted.slot != slot) | (counted.numerosity == _past(m, stored, latency))),
        Assert(~writing | (change == 1) | change.all()),
        Assert(~(start & lately[: 1 if build.pipelined else None].any())),
        Assert(~(unit.committed.valid & read.valid)),
        Assert(~(_past(m, unit.committed.valid) & write.valid)),
        Assert(~start | unit.windows_read | _past(m, unit.population_size >= ROOMY_POPULATION)),
        Cover(fires(unit.committed) & (unit.committed.payload.freed == 2)),
        Cover(writing & _past(m, writing) & _past(m, writing, 2 if build.pipelined else 3)),
        # These make it inductive.
        Assert(unit.steps.valid | ~lately[:-1].any()),
        Assert(~unit.done | unit.all_taken & ~lately[:-1].any() & unit.steps.valid),
        Assert(~(unit.all_taken & unit.read_micro.valid)),
    ]
    # `UpdatePass` takes no step in the cycle in which it is first offered.
    m.d.comb += Assume(~unit.committed.ready | _past(m, _stalled(unit.committed)))
    return m, unit


def update_pass() -> Design:
    """It reads only while it holds a step, only once the steps before have made way, and never
    ahead of the time stamps that a step of its action is still to write."""
    unit = UpdatePass(BUILD)
    m, _ = handshakes(unit, steady=[unit.points])
    step, stamping, first = unit.steps.payload, unit.stamping, unit.to_update[0]
    updating = Cat(port.valid for port in unit.to_update).any() & ~step.predict
    reads = Cat(port.valid for port in (*unit.to_update, unit.to_predict)).any()
    ended = updating & first.valid & first.payload.end & ~first.payload.searched_only
    lately = Cat(_past(m, ended, cycles) for cycles in range(1, SPACING))

    may_start, unjudged, owing, parity = Signal(), Signal(), Signal(2), Signal()
    with m.If(fires(unit.steps)):
        m.d.sync += may_start.eq(0)
    with m.Elif(unit.steps.valid & Mux(step.predict, unit.drained, ~lately[:-1].any() & ~unjudged)):
        m.d.sync += may_start.eq(1)
    m.d.sync += unjudged.eq(Mux(ended, unit.points, unjudged & ~unit.judged))
    m.d.sync += parity.eq(Mux(ended, step.action[0], parity))
    for own in range(2):
        with m.If(unit.stamps_are_due & ~unit.points & (parity == own)):
            m.d.sync += owing[own].eq(1)
        with m.Elif(stamping.done & (stamping.action[0] == own)):
            m.d.sync += owing[own].eq(0)
    behind = owing.bit_select(step.action[0], 1)
    for shard, port in enumerate(unit.to_update):
        below = stamping.stamped_below.word_select(shard, len(port.payload.slot))
        safe = (stamping.action[0] == step.action[0]) & (port.payload.slot < below)
        earlier = Signal.like(below)
        m.d.sync += earlier.eq(Mux(stamping.done, 0, below))
        m.d.comb += Assume(below >= earlier)
        m.d.comb += Assert(~unit.stamped[shard] | (unit.heads[shard].payload.slot < earlier))
        m.d.comb += Assert(~(port.valid & behind) | ~port.payload.end & safe)
        m.d.comb += Assert((port.valid & port.payload.end) == (first.valid & first.payload.end))
    m.d.comb += [
        Assume(~unit.answered | unit.started & step.predict & ~unit.reading & ~unit.done),
        Assert(~reads | unit.steps.valid & may_start),
        Assert(~updating | ~lately.any() & ~unjudged),
        Cover(updating & behind),
        Cover(updating & owing.any() & ~behind & _past(m, lately[-1])),
        # These make it inductive.
        Assert(unit.started == may_start),
        Assert((unit.resting == lately[:-1]) & (unit.summing == unjudged)),
        Assert((unit.unstamped == owing) & (unit.parity == parity)),
        Assert(~(unit.reading & ~step.predict) | ~lately.any() & ~unjudged),
        Assert(unit.steps.valid | ~unit.started),
        Assert(unit.started | ~(unit.reading | unit.done)),
        Assert(~(unit.reading & unit.done)),
    ]
    return m, unit


def credits(slack: int = 0) -> Design:
    """A host within its credit never finds the buffer full, whatever bytes it sends.

    Credit comes back here as soon as the room does. A real host hears later, so it sends less.
    """
    m = Module()
    m.submodules.unit = unit = Deframer(BUILD)
    size, byte = BUILD.buffer_bytes, unit.octets.payload.byte
    spent = Signal(range(4 * size))
    sending = unit.octets.valid & (byte != END) & (byte != ESCAPE)
    unchecked, stored = (
        (unit.head - unit.checked)[: len(unit.head)],
        (unit.head - unit.tail)[: len(unit.head)],
    )
    refund = unit.accepting * (CRC_BYTES - 1) + unit.dropping * unchecked + fires(unit.requests)
    m.d.sync += spent.eq(spent + sending - refund)
    m.d.comb += [
        Assume(~sending | (spent < size + slack)),
        Assert(~unit.overflowed),
        Assert(_held(m, unit.requests)),
        Cover(unit.dropping & (spent > CRC_BYTES)),
        # These make it inductive.
        Assert(spent <= size + slack),
        Assert(unchecked <= stored),
        Assert(spent >= stored + unit.pending),
        Assert(~unit.requests.valid | (unit.tail != unit.checked)),
        Assert(unit.length <= unchecked),
    ]
    return m, unit


def _unit(name: str) -> Design:
    return handshakes(UNITS[name](BUILD))


PLAIN_UNITS = "match prediction deserialiser framer command_handler"
PROOFS: dict[str, Callable[[], Design]] = {
    "credits": credits,
    "register_slice": lambda: handshakes(Buffer(BUILD, RequestOctet, 1)),
    "queue": lambda: handshakes(Buffer(BUILD, RequestOctet, 4)),
    "selector": selector,
    "scanner": scanner,
    "commit": partial(commit, BUILD),
    "commit_in_turn": partial(commit, IN_TURN),
    "update_pass": update_pass,
    "serialiser": serialiser,
    "feeder": feeder,
    "agent": agent,
    "dispatcher": dispatcher,
    **{name: partial(_unit, name) for name in PLAIN_UNITS.split()},
}


def prove(design: Design, folder: Path, depth: int = INDUCTION_DEPTH) -> None:
    """A proof holds for all time at any `depth`. Too small a one only fails to find it."""
    m, unit = design
    folder.mkdir(parents=True, exist_ok=True)
    free = [wire for _, flow, wire in wires(unit) if flow == wiring.In]
    (folder / "design.il").write_text(rtlil.convert(m, ports=free))
    (folder / "proof.sby").write_text(SCRIPT.format(depth=depth))
    tools = [
        "--yosys",
        find_tool("yosys"),
        "--smtbmc",
        find_tool("yosys-smtbmc"),
        "--witness",
        find_tool("yosys-witness"),
    ]
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    for task in "prove", "cover":
        run_tool([find_tool("sby"), *tools, "-f", "proof.sby", task], folder, {"PATH": path})


if __name__ == "__main__":
    for name in sys.argv[1:] or PROOFS:
        try:
            prove(PROOFS[name](), Path("build/proofs", name))
        except ToolError as error:
            sys.exit(f"{name}: {error}")
        print(f"{name}: proved", flush=True)
