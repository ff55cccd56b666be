"""The action sets of the steps under way, kept for the passes after the first."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream

from xcsfpga.formats import PENDING_ENTRIES
from xcsfpga_hw.core.memory.rings import count_members, play, positions, record
from xcsfpga_hw.core.records import Hit, Member, Span, UpdatedMember
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    Input,
    PerShard,
    Sink,
    Unit,
    fields_of,
    fill,
    layout,
    merge,
    wire,
)
from xcsfpga_hw.lib.shards import slot_at

# The entries of which a lean build keeps a second copy: in LUTs, or for the far larger sets of
# supervised learning in one block.
RECENT_IN_LUTS, RECENT_IN_A_BLOCK = 256, 1024


class ActionSets(Unit):
    """A ring for each shard, which records sets and plays them back to two readers. It holds a
    whole population.

    In: `members`; `oldest`, the first entries that are still needed; and a span `to_share` or
    `to_search`, which is taken when its end is read. Nothing is read during a `pause`.
    Out: `recorded`, whose span holds until the next set starts; `room`, for all the members that
    may be on their way; `shared` and `searched`, the spans' members. A search leaves out the
    `wrong` ones.
    Latency: 2 cycles, or 3 if pipelined. Throughput: a rule a cycle from each shard to each reader.
    In a lean build `to_search` has a memory of its own for only the recent entries, and for others
    waits its turn.
    """

    members: PerShard[FlowIn[UpdatedMember]]
    recorded: FlowOut[Span]
    oldest: Input
    room: FlagOut
    pause: FlagIn
    to_share: Sink[Span]
    shared: PerShard[FlowOut[Member]]
    to_search: Sink[Span]
    searched: PerShard[FlowOut[Hit]]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, depth = self.build, 1 << self.build.ring_bits
        sets = [pipeline(m, port) for port in self.members]
        stops = count_members(m, build, sets)
        share_at, search_at = positions(build, "share"), positions(build, "search")
        self._find_span(m, stops)
        used = [(stop - self.oldest.word_select(n, len(stop)))[:-1] for n, stop in enumerate(stops)]
        if build.overlapped:
            m.d.sync += self.room.eq(Cat(each <= depth - PENDING_ENTRIES for each in used).all())
        else:
            m.d.comb += self.room.eq(1)

        unstored = ("end", "penalty") if build.has_spare_multipliers else ("end",)
        stored = [str(name) for name, _ in layout(build, Member) if name not in unstored]
        rings = record(m, build, sets, stops, stored, depth)
        m.d.comb += [ring.address.eq(at) for ring, at in zip(rings, share_at, strict=True)]
        if not build.overlapped:
            # The readers take turns, so one player serves both.
            span: Any = stream.Signature(layout(build, Span)).create()
            merge(m, [self.to_share, self.to_search], span)
            [played], entry = play(m, build, span, share_at, Const(0)), rings[0].data
            search = Stage(m, {}).then(wanted=self.to_search.valid).wanted
            played.drive(self.shared[0], **fields_of(entry), valid=played.valid & ~search)
            played.drive(self.searched[0], slot=entry.slot, valid=played.valid & search)
            return m

        for shard, played in enumerate(play(m, build, self.to_share, share_at, self.pause)):
            entry = fields_of(rings[shard].data)
            entry["slot"] = slot_at(build, shard, entry["slot"])
            played.drive(self.shared[shard], **entry, penalty=0)

        kept = min(RECENT_IN_A_BLOCK if build.supervised else RECENT_IN_LUTS, depth // 2)
        in_luts = build.lean and not build.supervised
        copies = record(
            m, build, sets, stops, ["slot", "wrong"], kept if build.lean else depth, in_luts
        )
        m.d.comb += [copy.address.eq(at) for copy, at in zip(copies, search_at, strict=True)]
        recent, in_use = [Const(1)] * build.shards, Signal()
        if build.lean:
            behind = ((stop - at)[:-1] for stop, at in zip(stops, search_at, strict=True))
            recent = [wire(m, each < kept, "recent") for each in behind]
            m.d.sync += in_use.eq(self.to_share.valid & ~self.to_share.ready)
            for ring, sharing, searching in zip(rings, share_at, search_at, strict=True):
                m.d.comb += ring.address.eq(Mux(in_use, sharing, searching))
        stalled = self.pause | in_use & ~Cat(recent).all()
        for shard, found in enumerate(play(m, build, self.to_search, search_at, stalled)):
            slot, wrong = copies[shard].data.slot, copies[shard].data.wrong
            if build.lean:
                copied = Stage(m, {"recent": recent[shard]}).after(build.ram_latency).recent
                slot = Mux(copied, slot, rings[shard].data.slot)
                wrong = Mux(copied, wrong, rings[shard].data.wrong)
            valid = found.valid & (found.end | ~wrong.any())
            found.drive(self.searched[shard], slot=slot_at(build, shard, slot), valid=valid)
        return m

    def _find_span(self, m: Module, stops: list[Signal]) -> None:
        first, between_sets = Signal.like(self.oldest), Signal(init=1)
        ending = self.members[0].valid & self.members[0].payload.end
        with m.If(Cat(members.valid for members in self.members).any()):
            m.d.sync += between_sets.eq(ending)
            with m.If(between_sets):
                m.d.sync += first.eq(Cat(stops))
        # An empty set ends as it starts.
        start = Mux(between_sets & ending & self.build.overlapped, Cat(stops), first)
        m.d.comb += [
            self.recorded.valid.eq(ending & ~self.members[0].payload.searched_only),
            *fill(self.recorded, first=start, stop=Cat(stops)),
        ]
