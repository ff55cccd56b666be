"""All units side by side in one design, so that each flavour (a build) is compiled only once."""

from dataclasses import replace
from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from xcsfpga_boards.presets import PRESETS
from xcsfpga_hw.build import Build
from xcsfpga_hw.catalogue import UNITS, wires

FLAVOURS = {
    "shallow": replace(PRESETS["icebreaker"].build, poison_collisions=True),
    "deep": replace(PRESETS["ulx3s-85f"].build, poison_collisions=True, buffer_bytes=256),
}


def unit_names(build: Build) -> list[str]:
    """The command handler and the dispatcher are tested through the simulated board instead."""
    present = {"feeder": build.table_rows, "ensemble": build.ensemble, "agent": build.multi_step}
    return [
        name
        for name in UNITS
        if present.get(name, True) and name not in ("command_handler", "dispatcher")
    ]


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
