"""The action sets of the steps under way, kept for the passes after the first."""

from typing import Any

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import data, stream

from xcsfpga.formats import PENDING_ENTRIES
from xcsfpga_hw.core.records import Hit, Member, Span, UpdatedMember
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    Input,
    Sink,
    Unit,
    fields_of,
    fill,
    layout,
    merge,
    wire,
)
from xcsfpga_hw.lib.ram import Ram

# The entries of which a lean build keeps a second copy: in LUTs, or for the far larger sets of
# supervised learning in one block.
RECENT_IN_LUTS, RECENT_IN_A_BLOCK = 256, 1024


class ActionSets(Unit):
    """A ring that records sets and plays them back, to two readers. It holds a whole population.

    In: `members`; `oldest`, the first entry that is still needed; and a span `to_share` or
    `to_search`, which is taken when its end is read. Nothing is read during a `pause`.
    Out: `recorded`, whose span holds until the next set starts; `room`, for all the members that
    may be on their way; `shared` and `searched`, the spans' members. A search leaves out the
    `wrong` ones.
    Latency: 2 cycles, or 3 if pipelined. Throughput: a rule a cycle to each reader. In a lean build
    `to_search` has a memory of its own for only the recent entries, and for others waits its turn.
    """

    members: FlowIn[UpdatedMember]
    recorded: FlowOut[Span]
    oldest: Input
    room: FlagOut
    pause: FlagIn
    to_share: Sink[Span]
    shared: FlowOut[Member]
    to_search: Sink[Span]
    searched: FlowOut[Hit]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, member = self.build, self.members.payload
        depth = 1 << build.capacity.slot_bits
        stop, first, between_sets = Signal(range(depth)), Signal(range(depth)), Signal(init=1)
        writing = wire(m, self.members.valid & ~member.end, "writing")
        with m.If(writing):
            m.d.sync += stop.eq(stop + 1)
        with m.If(self.members.valid):
            m.d.sync += between_sets.eq(member.end)
            with m.If(between_sets):
                m.d.sync += first.eq(stop)
        m.d.comb += [
            self.recorded.valid.eq(self.members.valid & member.end & ~member.searched_only),
            *fill(self.recorded, first=first, stop=stop),
        ]
        if build.overlapped:
            m.d.sync += self.room.eq((stop - self.oldest)[: len(stop)] <= depth - PENDING_ENTRIES)
        else:
            m.d.comb += self.room.eq(1)

        def ring(name: str, fields: dict[str, Any], depth: int, lut_bits: int = 0) -> Ram:
            ram = Ram(build, data.StructLayout(fields), depth, lut_bits=lut_bits)
            m.submodules[name] = ram
            m.d.comb += [ram.write.eq(writing), ram.write_address.eq(stop)]
            m.d.comb += [ram.write_data[field].eq(getattr(member, field)) for field in fields]
            return ram

        unstored = ("end", "penalty") if build.has_spare_multipliers else ("end",)
        stored = {str(n): f.shape for n, f in layout(build, Member) if n not in unstored}
        members, searchable = (
            ring("members", stored, depth),
            {name: stored[name] for name in ("slot", "wrong")},
        )
        share_at, search_at = Signal(range(depth)), Signal(range(depth))
        m.d.comb += members.address.eq(share_at)
        if not build.overlapped:
            # The readers take turns, so one player serves both.
            span: Any = stream.Signature(layout(build, Span)).create()
            merge(m, [self.to_share, self.to_search], span)
            played = self._play(m, span, share_at, Const(0))
            search = Stage(m, {}).then(wanted=self.to_search.valid).wanted
            played.drive(self.shared, **fields_of(members.data), valid=played.valid & ~search)
            played.drive(self.searched, slot=members.data.slot, valid=played.valid & search)
            return m

        sharing = self._play(m, self.to_share, share_at, self.pause)
        sharing.drive(self.shared, **fields_of(members.data), penalty=0)
        if build.lean:
            kept = min(RECENT_IN_A_BLOCK if build.supervised else RECENT_IN_LUTS, depth // 2)
            slots = ring("slots", searchable, kept, lut_bits=0 if build.supervised else len(stop))
            recent = wire(m, (stop - search_at)[: len(stop)] < kept, "recent")
            in_use = Signal()
            m.d.sync += in_use.eq(self.to_share.valid & ~self.to_share.ready)
            m.d.comb += members.address.eq(Mux(in_use, share_at, search_at))
            stalled = self.pause | in_use & ~recent
            was_recent = Stage(m, {"recent": recent}).after(slots.latency).recent
            slot, wrong = (Mux(was_recent, slots.data[n], members.data[n]) for n in searchable)
        else:
            slots = ring("slots", searchable, depth)
            stalled, slot, wrong = self.pause, slots.data.slot, slots.data.wrong
        m.d.comb += slots.address.eq(search_at)
        found = self._play(m, self.to_search, search_at, stalled)
        found.drive(self.searched, slot=slot, valid=found.valid & (found.end | ~wrong.any()))
        return m

    def _play(self, m: Module, span: Sink[Span], address: Signal, stalled: Any) -> Stage:
        """Step `address` through a span. Give the stage at which its entries come out."""
        playing = Signal()
        reading = wire(m, playing & ~stalled, "reading")
        end = wire(m, address == span.payload.stop, "end")
        m.d.comb += span.ready.eq(reading & end)
        with m.If(~playing):
            m.d.sync += [playing.eq(span.valid), address.eq(span.payload.first)]
        with m.Elif(reading):
            m.d.sync += [playing.eq(~end), address.eq(address + 1)]
        return Stage(m, {"valid": reading, "end": end}).after(self.build.ram_latency)
