"""All units side by side in one design, so that each flavour (a build) is compiled only once."""

from dataclasses import replace
from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from xcsfpga.formats import Capacity
from xcsfpga_boards.presets import PRESETS
from xcsfpga_hw import catalogue
from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import wires
from xcsfpga_sim.monitor import MonitoredCore

FLAVOURS = {
    "ice40": replace(PRESETS["icebreaker"].build, poison_collisions=True),
    "ecp5": replace(PRESETS["ulx3s-85f"].build, poison_collisions=True, buffer_bytes=256),
    # Small, so that its action sets can fill their ring, and narrow, so that a scan can stall.
    "lean": replace(
        PRESETS["ulx3s-85f-x6"].build,
        capacity=Capacity(20, 240, 2),
        lanes=8,
        poison_collisions=True,
    ),
    "lean_supervised": replace(
        PRESETS["ulx3s-85f-wide"].build,
        capacity=Capacity(20, 240, 8),
        table_rows=64,
        lanes=8,
        poison_collisions=True,
    ),
}
UNITS = catalogue.UNITS | {"core": MonitoredCore}
# These depend on their neighbours' timing, so they are tested within the core or the board.
NOT_ALONE = (
    "scanner join set_reader summary fitness_reader window_reader breeder variation insertion "
    "pending micro_table population command_handler dispatcher storage rehearsal line_switch "
    "stamp_sets stamper"
)


def unit_names(build: Build) -> list[str]:
    if build.lean:
        return ["core"]
    present = {
        "feeder": build.table_rows,
        "ensemble": build.ensemble,
        "agent": build.multi_step,
        "scorer": build.supervised,
    }
    return [name for name in UNITS if present.get(name, True) and name not in NOT_ALONE.split()]


class BenchTop(wiring.Component):
    """Each unit's wire `a.b` is the port `unit__a__b`."""

    def __init__(self, build: Build) -> None:
        self.units = {name: UNITS[name](build) for name in unit_names(build)}
        self.wires = {
            f"{name}__{path}": (flow, wire)
            for name, unit in self.units.items()
            for path, flow, wire in wires(unit)
        }
        super().__init__({name: flow(len(wire)) for name, (flow, wire) in self.wires.items()})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, unit in self.units.items():
            m.submodules[name] = unit
        for name, (flow, wire) in self.wires.items():
            port = getattr(self, name)
            m.d.comb += wire.eq(port) if flow == wiring.In else port.eq(wire)
        return m
