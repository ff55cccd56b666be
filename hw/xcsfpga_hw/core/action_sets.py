"""The action sets of the steps under way, kept for the passes after the first."""

from typing import Any

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import data, stream

from xcsfpga.formats import PENDING_ENTRIES
from xcsfpga_hw.core.records import Hit, Member, Span, UpdatedMember
from xcsfpga_hw.pipeline import Stage
from xcsfpga_hw.ports import (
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
from xcsfpga_hw.ram import Ram


class ActionSets(Unit):
    """A ring that records sets and plays them back, to two readers. It holds a whole population.

    In: `members`; `oldest`, the first entry that is still needed; and a span `to_share` or
    `to_search`, which is taken when its end is read. Nothing is read during a `pause`.
    Out: `recorded`, whose span holds until the next set starts; `room`, for all the members that
    may be on their way; `shared` and `searched`, the spans' members.
    Latency: 2 cycles, or 3 if pipelined. Throughput: a rule a cycle to each reader. In a lean build
    they have one memory between them, and `to_share` goes first.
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
        if build.pipelined:
            m.d.sync += self.room.eq((stop - self.oldest)[: len(stop)] <= depth - PENDING_ENTRIES)
        else:
            m.d.comb += self.room.eq(1)

        def ring(name: str, fields: dict[str, Any]) -> Ram:
            m.submodules[name] = ram = Ram(build, data.StructLayout(fields), depth)
            m.d.comb += [ram.write.eq(writing), ram.write_address.eq(stop)]
            m.d.comb += [ram.write_data[field].eq(getattr(member, field)) for field in fields]
            return ram

        unstored = ("end", "penalty") if build.pipelined else ("end",)
        stored = {str(n): f.shape for n, f in layout(build, Member) if n not in unstored}
        members = ring("members", stored)
        if build.pipelined:
            sharing, share_at = self._play(m, self.to_share, self.pause)
            in_use = Signal()
            searching, search_at = self._play(m, self.to_search, self.pause | in_use)
        else:
            # The readers take turns, so one player serves both.
            span: Any = stream.Signature(layout(build, Span)).create()
            merge(m, [self.to_share, self.to_search], span)
            played, share_at = self._play(m, span, Const(0))
            search = Stage(m, {}).then(wanted=self.to_search.valid).wanted
            sharing = played.then(False, valid=played.valid & ~search)
            searching = played.then(False, valid=played.valid & search)

        slots = members
        m.d.comb += members.address.eq(share_at)
        if build.lean and build.pipelined:
            m.d.sync += in_use.eq(self.to_share.valid & ~self.to_share.ready)
            m.d.comb += members.address.eq(Mux(in_use, share_at, search_at))
        elif build.pipelined:
            slots = ring("slots", {"slot": stored["slot"]})
            m.d.comb += slots.address.eq(search_at)
        sharing.drive(self.shared, **{"penalty": 0, **fields_of(members.data)})
        searching.drive(self.searched, slot=slots.data.slot)
        return m

    def _play(self, m: Module, span: Sink[Span], stalled: Any) -> tuple[Stage, Signal]:
        """The stage at which a span's entries come out, and the address to read."""
        address, playing = Signal(len(span.payload.first)), Signal()
        reading = wire(m, playing & ~stalled, "reading")
        end = wire(m, address == span.payload.stop, "end")
        m.d.comb += span.ready.eq(reading & end)
        with m.If(~playing):
            m.d.sync += [playing.eq(span.valid), address.eq(span.payload.first)]
        with m.Elif(reading):
            m.d.sync += [playing.eq(~end), address.eq(address + 1)]
        return Stage(m, {"valid": reading, "end": end}).after(self.build.ram_latency), address
