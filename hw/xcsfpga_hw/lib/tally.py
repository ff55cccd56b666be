"""A running total for each action, with one adder for them all."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ram import memory


def tally(
    m: Module, build: Build, stages: Sequence[Stage], bits: int, moving: Any = 1
) -> list[Stage]:
    """Give each item its `action`'s total plus its `addend`, as its `total`, 2 cycles later.

    That total is kept if the item is `valid`. If it is `starting`, all totals are 0 before it.
    `moving` is the stages' enable, if they have one. With two stages side by side, each keeps a
    part of every total, and it takes a cycle more to add the other's.
    """
    actions, style = 1 << len(stages[0].action), "distributed" if build.has_lut_ram else "logic"
    # The memories are never cleared. A part that has not been touched since the start counts as 0.
    touched = [Signal(actions, name="touched") for _ in stages]
    parts = [memory(bits, actions, style) for _ in stages]
    m.submodules += parts
    summed = []
    for own, stage in enumerate(stages):
        with m.If(moving):
            newly = (stage.valid << stage.action)[:actions]
            m.d.sync += touched[own].eq(Mux(stage.starting, 0, touched[own]) | newly)
        known = {
            f"known_{number}": each.bit_select(stage.action, 1) & ~stage.starting
            for number, each in enumerate(touched)
        }
        stage, found = stage.then(**known), []
        for name, part in zip(known, parts, strict=True):
            reader = part.read_port(domain="comb")
            m.d.comb += reader.addr.eq(stage.action)
            found.append(Mux(getattr(stage, name), reader.data, 0))
        stage = stage.then(False, total=(found[own] + stage.addend)[:bits], others=found[~own])
        writer = parts[own].write_port()
        m.d.comb += [writer.addr.eq(stage.action), writer.data.eq(stage.total)]
        m.d.comb += writer.en.eq(stage.valid & moving)
        summed.append(stage)
    if len(summed) == 1:
        return [summed[0].then()]
    together = summed[0].valid & summed[1].valid & (summed[0].action == summed[1].action)
    summed = [stage.then(together=together) for stage in summed]
    return [
        stage.then(total=(stage.total + Mux(stage.together, other.total, stage.others))[:bits])
        for stage, other in zip(summed, reversed(summed), strict=True)
    ]
