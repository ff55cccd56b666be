"""GENERATE MATCH SET, a page of rules at a time."""

from functools import reduce
from operator import and_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.pipeline import Stage
from xcsfpga_hw.ports import Unit, fires, stream, wire
from xcsfpga_hw.ram import Ram

QUERY = "situation action"
EDIT = "slot care value action any_action alive fresh"
# Pages that may still come out after `room` falls.
PAGES_IN_FLIGHT = 4


def page_bits(build: Build) -> int:
    return build.capacity.slot_bits - (build.lanes - 1).bit_length()


class MatchIndex(Unit):
    """Holds every rule's condition and action, transposed.

    A query's situation and action are cut into chunks, each with a memory. The word at (page,
    chunk's value) has a bit for each rule of that page that accepts the value, so the AND of the
    words is the page's part of the action set.

    In: `query`; `edit`, which writes or removes one rule. A `fresh` slot is above all that are in
    use: the first of a page clears the page, so the memories never need erasing.
    A rule written with `any_action` is found whatever the query's action.
    Out: `found`, `bits`, `page` and `last` for each page in use, paused while there is no `room`.
    Latency: 3 cycles, or 4 if pipelined. Throughput: a page a cycle. An edit takes
    2^chunk_bits + 1 cycles.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "slots_used",
            query=In(stream(build, QUERY)),
            edit=In(stream(build, EDIT)),
            room=In(1),
            found=Out(1),
            bits=Out(build.lanes),
            page=Out(page_bits(build)),
            last=Out(1),
            busy=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, edit = self.build, self.edit.payload
        size, lane_bits = build.chunk_bits, (build.lanes - 1).bit_length()
        chunks = -(-len(self.query.payload.as_value()) // size)
        pages = -(-build.capacity.rules // build.lanes)
        rams = [Ram(build, build.lanes, pages << size, latency=1) for _ in range(chunks)]
        m.submodules += rams

        # `key` addresses the memories. It holds the query, or during an edit counts through
        # every value of a chunk.
        key, page = Signal(chunks * size, reset_less=True), Signal.like(self.page)
        scanning, editing = Signal(), Signal()
        row = key[:size]
        last_page, populated = Signal.like(page), Signal()
        m.d.sync += [
            last_page.eq((self.slots_used - 1) >> lane_bits),
            populated.eq(self.slots_used.any()),
        ]
        last = wire(m, (page == last_page) | ~populated, "last")
        m.d.comb += [
            self.query.ready.eq(~scanning & ~self.edit.valid),
            self.edit.ready.eq(editing & row.all()),
            self.busy.eq(scanning | self.edit.valid),
        ]
        with m.If(scanning):
            with m.If(self.room):
                m.d.sync += [page.eq(page + 1), scanning.eq(~last)]
        with m.Elif(editing):
            m.d.sync += [key.eq((row + 1)[:size].replicate(chunks)), editing.eq(~row.all())]
        with m.Elif(self.edit.valid):
            m.d.sync += [key.eq(0), page.eq(edit.slot[lane_bits:]), editing.eq(1)]
        with m.Else():
            m.d.sync += [key.eq(self.query.payload), page.eq(0), scanning.eq(fires(self.query))]
        for chunk, ram in enumerate(rams):
            m.d.comb += ram.address.eq(Cat(key.word_select(chunk, size), page))

        self._write_back(m, rams, Stage(m, {"valid": editing, "address": Cat(row, page)}), row)

        stage = Stage(m, {"valid": scanning & self.room, "page": page, "last": last}).then()
        groups = {
            f"group_{first}": reduce(and_, (ram.data for ram in rams[first : first + 4]))
            for first in range(0, chunks, 4)
        }
        stage = stage.then(build.pipelined, **groups)
        bits = reduce(and_, (getattr(stage, name) for name in groups))
        stage = stage.then(bits=Mux(populated, bits, 0))
        m.d.comb += [
            self.found.eq(stage.valid),
            self.bits.eq(stage.bits),
            self.page.eq(stage.page),
            self.last.eq(stage.last),
        ]
        return m

    def _write_back(self, m: Module, rams: list[Ram], stage: Stage, row: Any) -> None:
        """Block RAM has no write enable for each bit, so change the word that was just read."""
        edit, size = self.edit.payload, self.build.chunk_bits
        lane = edit.slot[: (self.build.lanes - 1).bit_length()]
        care = Cat(edit.care, (~edit.any_action).replicate(len(edit.action)), Const(0, size))
        value = Cat(edit.value, edit.action, Const(0, size))
        accepts = [
            ((row ^ value.word_select(chunk, size)) & care.word_select(chunk, size)) == 0
            for chunk in range(len(rams))
        ]
        # The words are ANDed, so clearing a rule's bits in one memory is enough to remove it.
        accepts[0] &= edit.alive
        stage = stage.then(
            accepts=Cat(accepts),
            lane=(Const(1) << lane)[: self.build.lanes],
            wipe=edit.fresh & (lane == 0),
        )
        for chunk, ram in enumerate(rams):
            others = ram.data & ~stage.lane
            if chunk == 0:
                others = Mux(stage.wipe, 0, others)
            m.d.comb += [
                ram.write.eq(stage.valid),
                ram.write_address.eq(stage.address),
                ram.write_data.eq(others | Mux(stage.accepts[chunk], stage.lane, 0)),
            ]
