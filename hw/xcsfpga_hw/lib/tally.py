"""A running total for each action, with one adder for them all."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import wire
from xcsfpga_hw.lib.ram import memory


def tally(m: Module, build: Build, stage: Stage, bits: int, moving: Any = 1) -> Stage:
    """Give each item its `action`'s total plus its `addend`, as its `total`, 2 cycles later.

    That total is kept if the item is `valid`. If it is `starting`, all totals are 0 before it.
    `moving` is the stage's enable, if it has one.
    """
    actions = 1 << len(stage.action)
    # The memory is never cleared. A total that has not been touched since the start counts as 0.
    touched = Signal(actions)
    with m.If(moving):
        newly = (stage.valid << stage.action)[:actions]
        m.d.sync += touched.eq(Mux(stage.starting, 0, touched) | newly)
    stage = stage.then(known=touched.bit_select(stage.action, 1) & ~stage.starting)

    m.submodules.totals = totals = memory(
        bits, actions, "distributed" if build.has_lut_ram else "logic"
    )
    reader, writer = totals.read_port(domain="comb"), totals.write_port()
    total = wire(m, (Mux(stage.known, reader.data, 0) + stage.addend)[:bits], "total")
    m.d.comb += [reader.addr.eq(stage.action), writer.addr.eq(stage.action)]
    m.d.comb += [writer.data.eq(total), writer.en.eq(stage.valid & moving)]
    return stage.then(total=total)
