"""The time stamps of RUN GA."""

from typing import Annotated, Any

from amaranth import Module
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.core.records import Listed, Stamp, Stamping, Stamps
from xcsfpga_hw.lib.ports import FlagIn, FlowIn, FlowOut, PerShard, Unit, fill


class Stamper(Unit):
    """While `due`, writes the time of `stamps` into the `members` that are not `wrong`.

    In: `played`, a pulse no more than a cycle before the set's last member.
    Out: `stamping`, how far it has come. Throughput: a rule a cycle in each shard.
    """

    due: FlagIn
    stamps: Annotated[Stamps, In, None]
    members: PerShard[FlowIn[Listed]]
    played: FlagIn
    stamp: PerShard[FlowOut[Stamp]]
    stamping: Annotated[Stamping, Out, None]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stamping = self.stamping
        m.d.sync += stamping.done.eq(self.played & self.due)
        m.d.sync += stamping.action.eq(self.stamps.action)
        for shard, (members, stamp) in enumerate(zip(self.members, self.stamp, strict=True)):
            member = members.payload
            m.d.comb += [
                stamp.valid.eq(members.valid & ~member.end & ~member.wrong.any() & self.due),
                *fill(stamp, members, time_stamp=self.stamps.time_stamp),
            ]
            below = stamping.stamped_below.word_select(shard, len(member.slot))
            with m.If(stamping.done):
                m.d.sync += below.eq(0)
            with m.Elif(stamp.valid):
                m.d.sync += below.eq(member.slot + 1)
        return m
