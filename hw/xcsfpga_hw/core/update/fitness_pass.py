"""The stage that starts the second pass over an action set."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga_hw.core.records import Member, Span, Stamp, UpdatedStep
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    Output,
    Setting,
    Sink,
    Source,
    Unit,
    fill,
    fires,
    pass_on,
)


class FitnessPass(Unit):
    """Has a step's set played back, once the step before has its deletion `windows_read`. If the
    GA is due, it stamps the `members`, unless they have `points`. The set of a `safe` step is
    played as if it were empty.

    Out: `stamping` while that is still to finish, and the slots that are `stamped_below`.
    Latency: 3 cycles more than the set has rules.
    """

    points: Setting
    steps: Sink[UpdatedStep]
    windows_read: FlagIn
    span: Source[Span]
    members: FlowIn[Member]
    stamp: FlowOut[Stamp]
    stamping: FlagOut
    stamped_below: Output
    read: Source[UpdatedStep]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, member, done = self.steps.payload, self.members.payload, Signal()
        stamps = step.due & ~self.points
        pass_on(m, self.steps, self.read, done)
        m.d.comb += [
            self.span.valid.eq(self.steps.valid & self.windows_read & ~done),
            *fill(self.span, self.steps, first=Mux(step.safe.any(), step.stop, step.first)),
            self.stamp.valid.eq(self.members.valid & ~member.end & ~member.wrong.any() & stamps),
            *fill(self.stamp, self.members, self.steps),
        ]
        with m.If(fires(self.span)):
            m.d.sync += done.eq(1)
        with m.If(fires(self.steps)):
            m.d.sync += done.eq(0)

        if self.build.overlapped:
            m.d.comb += self.stamping.eq(self.steps.valid & stamps)
            with m.If(~self.steps.valid):
                m.d.sync += self.stamped_below.eq(0)
            with m.Elif(self.stamp.valid):
                m.d.sync += self.stamped_below.eq(member.slot)
        return m
