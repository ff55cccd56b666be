"""Formal proofs, by induction with SymbiYosys: python -m xcsfpga_sim.proofs [NAME...]"""

import os
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import amaranth.back.rtlil as rtlil
from amaranth import Cat, Module, Signal, hdl
from amaranth.lib import wiring
from xcsfpga_hw.link.register_slice import RegisterSlice

from xcsfpga.errors import ToolError
from xcsfpga.formats import Capacity
from xcsfpga.protocol import CRC_BYTES, END, ESCAPE
from xcsfpga.storage.tools import run_tool
from xcsfpga_boards.presets import PRESETS
from xcsfpga_boards.toolchain import find_tool
from xcsfpga_hw.catalogue import UNITS, wires
from xcsfpga_hw.link.deframer import Deframer
from xcsfpga_hw.ports import Unit, fires

# The stubs wrongly demand a message.
Assert: Any = hdl.Assert
Assume: Any = hdl.Assume
Design = tuple[Module, Unit]

BUILD = replace(
    PRESETS["ulx3s-12f"].build, capacity=Capacity(4, 16, 4), lanes=4, table_rows=4, buffer_bytes=256
)
SCRIPT = """
[options]
mode prove
depth 10
[engines]
smtbmc --unroll z3
[script]
read_rtlil design.il
prep -flatten -top top
[files]
design.il
"""


def _held(m: Module, port: Any) -> Any:
    """Whether an item that was stalled a cycle ago is still on offer, unchanged."""
    stalled, payload = Signal(), Signal(len(port.payload.as_value()))
    m.d.sync += [stalled.eq(port.valid & ~port.ready), payload.eq(port.payload)]
    return ~stalled | port.valid & (port.payload.as_value() == payload)


def handshakes(unit: Unit, passes: str = "", settings: str = "") -> Design:
    """If its neighbours keep the stream rules, it keeps them too.

    Its registers and `settings` stand still, and its other plain inputs do while an item waits.
    A unit that `passes` one port's item on to another offers it only while it is itself offered.
    """
    m = Module()
    m.submodules.unit = unit
    started, waited = Signal(), Signal()
    streams = {
        port: member.flow
        for name, member in unit.signature.members.items()
        if member.is_signature
        for port in (getattr(unit, name) if member.dimensions else [getattr(unit, name)])
        if isinstance(getattr(port, "ready", None), Signal)
    }
    stalls = (port.valid & ~port.ready for port, flow in streams.items() if flow == wiring.Out)
    m.d.sync += [started.eq(1), waited.eq(Cat(stalls).any())]
    for port, flow in streams.items():
        m.d.comb += (Assert if flow == wiring.Out else Assume)(_held(m, port))
    for name, member in unit.signature.members.items():
        if member.is_port and member.flow == wiring.In:
            before = Signal.like(port := getattr(unit, name))
            m.d.sync += before.eq(port)
            steady = started if name in (*unit.reads, *settings.split()) else waited
            m.d.comb += Assume((port == before) | ~steady)
    if passes:
        source, sink = (getattr(unit, name) for name in passes.split())
        m.d.comb += Assert(source.valid | ~sink.valid)
    return m, unit


def search() -> Design:
    """The next set of rules waits until the answer for the last one has left."""
    m, unit = handshakes(UNITS["search"](BUILD))
    owed = Signal()
    with m.If(unit.rules.valid & unit.rules.payload.end):
        m.d.sync += owed.eq(1)
    with m.Elif(fires(unit.merges)):
        m.d.sync += owed.eq(0)
    m.d.comb += [Assume(~(owed & unit.rules.valid)), Assert(owed | ~unit.merges.valid)]
    return m, unit


def answered_late(unit: Unit, ports: Callable[[Unit], tuple[Any, Any]]) -> Design:
    """For a unit that asks another, which does not answer while the question is still on offer."""
    m, unit = handshakes(unit)
    question, answer = ports(unit)
    m.d.comb += Assume(~(question.valid & answer.valid))
    return m, unit


def deserialiser() -> Design:
    m, unit = handshakes(UNITS["deserialiser"](BUILD), settings="enabled labelled")
    # This makes it inductive.
    m.d.comb += Assert(~(unit.samples.valid & unit.octets.ready))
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
        # These make it inductive.
        Assert(spent <= size + slack),
        Assert(unchecked <= stored),
        Assert(spent >= stored + unit.pending),
        Assert(~unit.requests.valid | (unit.tail != unit.checked)),
        Assert(unit.length <= unchecked),
    ]
    return m, unit


def _unit(name: str, **options: str) -> Design:
    return handshakes(UNITS[name](BUILD), **options)


PLAIN_UNITS = "match deletion prediction feeder framer sequencer command_handler"
PROOFS: dict[str, Callable[[], Design]] = {
    "credits": credits,
    "register_slice": lambda: handshakes(RegisterSlice(BUILD, "byte end")),
    "selector": partial(_unit, "selector", passes="samples trials"),
    "serialiser": partial(_unit, "serialiser", passes="forecasts octets", settings="with_payoffs"),
    "deserialiser": deserialiser,
    "covering": partial(_unit, "covering", settings="masks_ready"),
    "agent": lambda: answered_late(UNITS["agent"](BUILD), lambda u: (u.samples, u.forecasts)),
    "dispatcher": lambda: answered_late(
        UNITS["dispatcher"](BUILD), lambda u: (u.to_core[0], u.from_core[0])
    ),
    "search": search,
    **{name: partial(_unit, name) for name in PLAIN_UNITS.split()},
}


def prove(design: Design, folder: Path) -> None:
    m, unit = design
    folder.mkdir(parents=True, exist_ok=True)
    free = [wire for _, flow, wire in wires(unit) if flow == wiring.In]
    (folder / "design.il").write_text(rtlil.convert(m, ports=free))
    (folder / "proof.sby").write_text(SCRIPT)
    tools = [
        "--yosys",
        find_tool("yosys"),
        "--smtbmc",
        find_tool("yosys-smtbmc"),
        "--witness",
        find_tool("yosys-witness"),
    ]
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    run_tool([find_tool("sby"), *tools, "-f", "proof.sby"], folder, {"PATH": path})


if __name__ == "__main__":
    for name in sys.argv[1:] or PROOFS:
        try:
            prove(PROOFS[name](), Path("build/proofs", name))
        except ToolError as error:
            sys.exit(f"{name}: {error}")
        print(f"{name}: proved", flush=True)
