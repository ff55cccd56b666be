"""GENERATE COVERING CLASSIFIER."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga import formats
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.insertion import OFFSPRING
from xcsfpga_hw.core.masks import MASKS
from xcsfpga_hw.ports import Unit, fires, layout, stream


class Covering(Unit):
    """Makes one rule for a situation whose action set is empty.

    In: `start`, a pulse in the cycle in which the masks are ordered; `masks` and `masks_ready`.
    Out: `offspring`. Latency: that of the masks.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            start=In(1),
            masks=In(layout(build, MASKS)),
            masks_ready=In(1),
            offspring=Out(stream(build, OFFSPRING)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rule, wanted = self.offspring.payload, Signal()
        with m.If(self.start):
            m.d.sync += wanted.eq(1)
        m.d.sync += self.offspring.valid.eq(wanted & self.masks_ready)
        with m.If(fires(self.offspring)):
            m.d.sync += [wanted.eq(0), self.offspring.valid.eq(0)]
        m.d.comb += [
            rule.single.eq(1),
            rule.care_0.eq(self.masks.mask_0),
            rule.action.eq(self.masks.action),
            rule.prediction.eq(formats.INITIAL_PREDICTION),
            rule.error.eq(formats.INITIAL_ERROR),
            rule.fitness.eq(formats.INITIAL_FITNESS),
            rule.set_size.eq(1 << formats.SET_SIZE_FRACTION),
        ]
        return m
