"""A copy of the action sets, so that their time stamps need not wait for the second pass."""

from typing import Annotated, Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import Out

from xcsfpga_hw.core.memory.rings import count_members, play, positions, record
from xcsfpga_hw.core.records import Listed, RuleToUpdate, SetToStamp, Stamps
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.pipeline import pipeline
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    Input,
    PerShard,
    Unit,
    fill,
    fires,
)
from xcsfpga_hw.lib.shards import slot_at


class StampSets(Unit):
    """Records each set, and plays it back if its GA is `due`. `GaTrigger` gives that flag 3 cycles
    after the end of the set.

    A set is played back before its second pass, so these rings cannot fill before `ActionSets` do.
    `UpdatePass` lets at most two sets wait for their stamps.

    In: `rules`, the action set; at its end, the step's `action` and `time_stamp`; `pause`.
    Out: `members`, `stamps` and `played`, for `Stamper`.
    Latency: 8 cycles from the end of the set. Throughput: a rule a cycle in each shard.
    """

    rules: PerShard[FlowIn[RuleToUpdate]]
    action: Input
    time_stamp: Input
    due: FlagIn
    pause: FlagIn
    members: PerShard[FlowOut[Listed]]
    stamps: Annotated[Stamps, Out, None]
    played: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, step = self.build, {"action": self.action, "time_stamp": self.time_stamp}
        sets = [
            stage.then(valid=stage.valid & ~stage.searched_only & ~stage.wrong.any(), **step)
            for stage in (pipeline(m, port) for port in self.rules)
        ]
        stops, addresses = count_members(m, build, sets), positions(build, "at")
        rings = record(m, build, sets, stops, ["slot"], 1 << build.ring_bits)

        m.submodules.queue = queue = Buffer(build, SetToStamp, 2)
        judged, first = sets[0].after(2), Signal(len(Cat(stops)))
        with m.If(judged.ending):
            m.d.sync += first.eq(Cat(stops))
        span = {"first": first, "stop": Cat(stops)}
        m.d.comb += [
            queue.taken.valid.eq(judged.ending & self.due),
            *fill(queue.taken, **span, action=judged.action, time_stamp=judged.time_stamp),
        ]

        for shard, played in enumerate(play(m, build, queue.given, addresses, self.pause)):
            m.d.comb += rings[shard].address.eq(addresses[shard])
            slot = slot_at(build, shard, rings[shard].data.slot)
            played.drive(self.members[shard], slot=slot, wrong=0)
        # The last members come out a cycle after their set has left the queue.
        playing = queue.given.payload
        m.d.sync += self.stamps.action.eq(playing.action)
        m.d.sync += self.stamps.time_stamp.eq(playing.time_stamp)
        m.d.comb += self.played.eq(fires(queue.given))
        return m
