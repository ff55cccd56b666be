"""One unit alone, for its area and Fmax."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amaranth import Cat, Elaboratable, Module, Signal, Value
from amaranth.lib import io, wiring

from xcsfpga.errors import InputError
from xcsfpga_boards.clocking import add_clock
from xcsfpga_boards.platforms import open_platform
from xcsfpga_boards.presets import Preset
from xcsfpga_boards.toolchain import NAME, Toolchain
from xcsfpga_hw.catalogue import UNITS
from xcsfpga_hw.lib.ports import wires


@dataclass(frozen=True)
class UnitReport:
    fmax_mhz: float
    cells: dict[str, int]  # of the unit alone

    @property
    def luts(self) -> int:
        """An ECP5's carry cell holds two."""
        return sum(self.cells.get(name, 0) for name in ("SB_LUT4", "LUT4", "CCU2C", "CCU2C"))


class TimingWrapper(Elaboratable):
    """A register on every wire of a unit, chained to two pins so that none is optimised away."""

    def __init__(self, unit: wiring.Component, clock_hz: int) -> None:
        self.unit, self.clock_hz = unit, clock_hz

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        add_clock(m, platform, self.clock_hz)
        uart = platform.request("uart", 0, dir="-")
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, uart.rx)
        m.submodules.tx = tx = io.Buffer(io.Direction.Output, uart.tx)
        m.submodules.unit = self.unit
        inputs: Value = Cat(wire for _, flow, wire in wires(self.unit) if flow == wiring.In)
        outputs: Value = Cat(wire for _, flow, wire in wires(self.unit) if flow == wiring.Out)
        driven, caught, folded = (
            Signal(len(each), reset_less=True) for each in (inputs, outputs, outputs)
        )
        m.d.sync += [
            driven.eq(Cat(rx.i, driven)),
            caught.eq(outputs),
            folded.eq(caught ^ folded << 1),
        ]
        m.d.comb += [inputs.eq(driven), tx.o.eq(folded[-1])]
        return m


def named_unit(name: str, preset: Preset) -> wiring.Component:
    if name not in UNITS:
        raise InputError(f"There is no unit {name!r}. Choose from {', '.join(UNITS)}.")
    return UNITS[name](preset.build)


def synthesise_unit(
    design: wiring.Component, preset: Preset, folder: Path, system_tools: bool = False
) -> UnitReport:
    tools = Toolchain(open_platform(preset.platform), folder, system_tools)
    tools.prepare(TimingWrapper(design, preset.build.clock_hz))
    tools.synthesise(first=f"setattr -mod -set keep_hierarchy 1 {NAME}.unit")
    unit = json.loads((folder / f"{NAME}.json").read_text())["modules"][f"{NAME}.unit"]
    cells = Counter(cell["type"] for cell in unit["cells"].values() if cell["type"] != "$scopeinfo")
    return UnitReport(
        tools.route(preset.build.clock_hz, seed=1).fmax_mhz, dict(sorted(cells.items()))
    )
