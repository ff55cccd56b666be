"""The stage that starts the second pass over an action set."""

from typing import Annotated, Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import Out

from xcsfpga_hw.core.records import Member, Span, Stamp, Stamping, UpdatedStep
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlowIn,
    FlowOut,
    PerShard,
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

    Out: `stamping`, how far that has come.
    Latency: 3 cycles more than the set has rules in its larger shard.
    """

    points: Setting
    steps: Sink[UpdatedStep]
    windows_read: FlagIn
    span: Source[Span]
    members: PerShard[FlowIn[Member]]
    stamp: PerShard[FlowOut[Stamp]]
    stamping: Annotated[Stamping, Out, None]
    read: Source[UpdatedStep]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, done = self.steps.payload, Signal()
        stamps = step.due & ~self.points
        pass_on(m, self.steps, self.read, done)
        m.d.comb += [
            self.span.valid.eq(self.steps.valid & self.windows_read & ~done),
            *fill(self.span, self.steps, first=Mux(step.safe.any(), step.stop, step.first)),
        ]
        with m.If(fires(self.span)):
            m.d.sync += done.eq(1)
        with m.If(fires(self.steps)):
            m.d.sync += done.eq(0)

        stamping = self.stamping
        m.d.sync += [stamping.done.eq(fires(self.span) & stamps), stamping.action.eq(step.action)]
        for shard, (members, stamp) in enumerate(zip(self.members, self.stamp, strict=True)):
            member = members.payload
            m.d.comb += [
                stamp.valid.eq(members.valid & ~member.end & ~member.wrong.any() & stamps),
                *fill(stamp, members, self.steps),
            ]
            below = stamping.stamped_below.word_select(shard, len(member.slot))
            with m.If(stamping.done):
                m.d.sync += below.eq(0)
            with m.Elif(stamp.valid):
                m.d.sync += below.eq(member.slot + 1)
        return m
