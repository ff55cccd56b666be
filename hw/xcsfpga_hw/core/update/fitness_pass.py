"""The stage that starts the second pass over an action set."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga_hw.core.records import Span, UpdatedStep
from xcsfpga_hw.lib.ports import (
    FlagIn,
    Sink,
    Source,
    Unit,
    fill,
    fires,
    pass_on,
)


class FitnessPass(Unit):
    """Has a step's set played back, once the step before has its deletion `windows_read`. The
    set of a `safe` step is played as if it were empty.

    Latency: 3 cycles more than the set has rules in its larger shard.
    """

    steps: Sink[UpdatedStep]
    windows_read: FlagIn
    span: Source[Span]
    read: Source[UpdatedStep]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, done = self.steps.payload, Signal()
        pass_on(m, self.steps, self.read, done)
        m.d.comb += [
            self.span.valid.eq(self.steps.valid & self.windows_read & ~done),
            *fill(self.span, self.steps, first=Mux(step.safe.any(), step.stop, step.first)),
        ]
        with m.If(fires(self.span)):
            m.d.sync += done.eq(1)
        with m.If(fires(self.steps)):
            m.d.sync += done.eq(0)
        return m
