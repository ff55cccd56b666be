"""GENERATE MATCH SET, a page of rules at a time."""

from functools import reduce
from operator import and_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.records import Edit, Page, Query
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, FlowOut, Output, Setting, Sink, Unit, wire
from xcsfpga_hw.lib.ram import Ram

# Pages that may still come out after `room` falls.
PAGES_IN_FLIGHT = 6
FULL_BLOCK_DEPTHS = (512, 1024, 2048)


class MatchIndex(Unit):
    """Holds the condition and action of every rule of one shard, transposed.

    A query's situation and action are cut into chunks, each with a memory. The word at (page,
    chunk's value) has a bit for each rule of that page that accepts the value, so the AND of the
    words is the page's part of the action set.

    In: `query`; `edit`, which writes or removes one rule, and may interrupt a scan. The first
    `fresh` slot of a page clears the page, so the memories never need erasing. A rule written with
    `any_action` is found whatever the query's action. While `recall` is high and there is no edit,
    a lean build reads the `recalled_value` of the rule in the edit's slot, over and over.
    Out: `pages`, each that is in use, paused while there is no `room`.
    Latency: 3 cycles, or 6 if pipelined.
    Throughput: a page a cycle. An edit takes 2^chunk_bits cycles from the scan, and up to 2 more.
    """

    slots_used: Setting
    query: Sink[Query]
    edit: Sink[Edit]
    recall: FlagIn
    room: FlagIn
    pages: FlowOut[Page]
    recalled_value: Output
    busy: FlagOut

    def __init__(self, build: Build, shard: int = 0) -> None:
        self._shard, self._lanes = shard, build.lanes // build.shards
        super().__init__(build)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, query = self.build, self.query.payload
        size, lane_bits = build.chunk_bits, (build.lanes - 1).bit_length()
        chunks = -(-(len(query.situation) + len(query.action)) // size)
        pages = -(-build.capacity.slots // build.lanes)
        # If one page would double the blocks, it is kept apart, with only the lanes that it needs.
        overflows = (pages - 1 << size) in FULL_BLOCK_DEPTHS and build.lean
        tail = build.shard_slots % self._lanes * overflows
        rams = [Ram(build, self._lanes, pages << size, tail_bits=tail) for _ in range(chunks)]
        latency = build.ram_latency
        m.submodules += rams

        # An edit sweeps `row` through every value of a chunk. Just after it the last words
        # are written back, so a scan waits if either of its next two pages could be that one.
        row, sweeping, swept, editing = Signal(size), Signal(), Signal(), Signal()
        m.d.sync += row.eq(row + sweeping)
        m.d.comb += self.edit.ready.eq(editing & row.all())
        with m.If(~sweeping):
            m.d.sync += sweeping.eq(self.edit.valid | self.recall & build.lean)
            m.d.sync += editing.eq(self.edit.valid)
        with m.Elif(row.all()):
            m.d.sync += [sweeping.eq(0), editing.eq(0)]

        key, page = Signal(chunks * size, reset_less=True), Signal(len(self.pages.payload.page))
        scanning, last_page, populated = Signal(), Signal.like(page), Signal()
        m.d.sync += [
            last_page.eq((self.slots_used - 1 - self._shard) >> lane_bits),
            populated.eq(self.slots_used[self._shard :].any()),
        ]
        last = wire(m, (page == last_page) | ~populated, "last")
        reading = wire(m, scanning & self.room & ~sweeping & ~swept, "reading")
        m.d.comb += [
            self.query.ready.eq(~scanning | reading & last & build.overlapped),
            self.busy.eq(reading | editing),
        ]
        edited = self.edit.payload.slot[lane_bits:]
        elsewhere = scanning & ~last & (edited - page)[1:].any() & build.overlapped
        before = Stage(m, {}).then(sweeping=sweeping & build.pipelined, elsewhere=elsewhere)
        m.d.sync += swept.eq(Mux(sweeping, ~before.elsewhere, swept & before.sweeping))
        with m.If(self.query.ready):
            m.d.sync += [key.eq(Cat(query.situation, query.action)), page.eq(0)]
            m.d.sync += scanning.eq(self.query.valid)
        with m.Elif(reading):
            m.d.sync += [page.eq(page + 1), scanning.eq(~last)]

        stage = Stage(m, {"last": last, "populated": populated}).then(
            build.pipelined,
            valid=reading,
            page=Mux(sweeping, edited, page),
            key=Mux(sweeping, row.replicate(chunks), key),
        )
        for chunk, ram in enumerate(rams):
            m.d.comb += ram.address.eq(Cat(stage.key.word_select(chunk, size), stage.page))
        sweep = self._write_back(m, rams, editing, row)
        if build.lean:
            self._recall(m, rams, sweep, Stage(m, {"valid": sweeping}).after(1 + latency))

        stage = stage.after(latency)
        groups = {
            f"group_{first}": reduce(and_, (ram.data for ram in rams[first : first + 4]))
            for first in range(0, chunks, 4)
        }
        stage = stage.then(build.pipelined, **groups)
        lanes = reduce(and_, (getattr(stage, name) for name in groups))
        if tail:
            lanes = Mux(stage.page == pages - 1, lanes[:tail], lanes)
        stage.then(lanes=Mux(stage.populated, lanes, 0)).drive(self.pages)
        return m

    def _write_back(self, m: Module, rams: list[Ram], editing: Any, row: Any) -> Stage:
        """Block RAM has no write enable for each bit, so change the word that was just read."""
        build, edit, size = self.build, self.edit.payload, self.build.chunk_bits
        lane_bits = (build.lanes - 1).bit_length()
        tested = edit.care[: len(edit.value)]
        care = Cat(tested, (~edit.any_action).replicate(len(edit.action)), Const(0, size))
        value = Cat(edit.value, edit.action, Const(0, size))
        accepts = [
            ((row ^ value.word_select(chunk, size)) & care.word_select(chunk, size)) == 0
            for chunk in range(len(rams))
        ]
        # The words are ANDed, so clearing a rule's bits in one memory is enough to remove it.
        accepts[0] &= edit.occupied
        stage = Stage(m, {}).then(
            build.pipelined,
            valid=editing,
            address=Cat(row, edit.slot[lane_bits:]),
            accepts=Cat(accepts),
            lane=edit.slot[build.shard_bits : lane_bits],
            fresh=edit.fresh,
        )
        stage = stage.after(rams[0].latency - 1)
        stage = stage.then(
            lane=(Const(1) << stage.lane)[: self._lanes], wipe=stage.fresh & (stage.lane == 0)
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
        return stage

    def _recall(self, m: Module, rams: list[Ram], sweep: Stage, reading: Stage) -> None:
        """A rule's value is 0 where it does not care, so it is the lowest row that it accepts."""
        size = self.build.chunk_bits
        parts = {
            f"parts_{chunk}": Cat(
                (ram.data & sweep.lane)[low : low + 8].any() for low in range(0, len(ram.data), 8)
            )
            for chunk, ram in enumerate(rams)
        }
        stage = reading.then(row=sweep.address[:size], **parts)
        stage = stage.then(accepts=Cat(getattr(stage, name).any() for name in parts))
        lowest = Signal(len(rams) * size)
        with m.If(stage.valid):
            accepted = (Mux(accepts, stage.row, (1 << size) - 1) for accepts in stage.accepts)
            m.d.sync += lowest.eq(lowest & Cat(accepted))
        with m.Else():
            m.d.sync += lowest.eq(-1)
        with m.If(stage.then().valid & ~stage.valid):
            m.d.sync += self.recalled_value.eq(lowest)
