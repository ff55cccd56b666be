"""GENERATE ACTION SET."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.fifo import SyncFIFO, SyncFIFOBuffered

from xcsfpga_hw.core.match.match_index import PAGES_IN_FLIGHT, MatchIndex
from xcsfpga_hw.core.records import Edit, Hit, Query
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    Output,
    PerShard,
    Setting,
    Sink,
    Source,
    Unit,
    connect,
    fill,
    wire,
)
from xcsfpga_hw.lib.shards import is_in, of_shard, slot_at

# A wider priority encoder would limit the clock.
ENCODER_LANES = 64


class Match(Unit):
    """Lists the rules that match a situation and propose an action.

    In: `query`, `edit` and `recall`, as for `MatchIndex`. Out: `hits`, each shard's part of the set
    in slot order, however large. The scan runs ahead into a queue while `hits` is held up. An edit
    holds up only its own shard's scan, so one shard may be a query ahead of the other.
    Latency: 7 cycles, or 10 if pipelined, or 11 with 2 shards.
    Throughput: a page a cycle, and a hit a cycle in each shard.
    """

    slots_used: Setting
    query: Sink[Query]
    edit: Sink[Edit]
    recall: FlagIn
    hits: PerShard[Source[Hit]]
    recalled_value: Output
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, slot = self.build, self.edit.payload.slot
        indexes = [MatchIndex(build, shard) for shard in range(build.shards)]
        queries = [Buffer(build, Query, build.shards - 1) for _ in indexes]
        for shard, (index, query) in enumerate(zip(indexes, queries, strict=True)):
            m.submodules[f"index_{shard}"], m.submodules[f"query_{shard}"] = index, query
            others = [each.taken.ready for each in queries if each is not query]
            connect(m, query.given, index.query)
            m.d.comb += [
                query.taken.valid.eq(Cat(self.query.valid, *others).all()),
                *fill(query.taken, self.query),
                index.edit.valid.eq(self.edit.valid & is_in(build, shard, slot)),
                *fill(index.edit, self.edit),
                index.slots_used.eq(self.slots_used),
                index.recall.eq(self.recall),
            ]
            self._list_hits(m, index, shard)
        m.d.comb += [
            self.query.ready.eq(Cat(each.taken.ready for each in queries).all()),
            self.edit.ready.eq(Cat(each.edit.ready for each in indexes).any()),
            self.recalled_value.eq(of_shard(slot, [each.recalled_value for each in indexes])),
            self.busy.eq(indexes[0].busy),
        ]
        return m

    def _list_hits(self, m: Module, index: MatchIndex, shard: int) -> None:
        hits = self.hits[shard]
        found = index.pages.payload
        lanes = len(found.lanes)
        entry: Any = Cat(found.lanes, found.page, found.last)
        # LUT RAM is slow to read, so a page's hits are counted on their way in, if that can be.
        counted = self.build.pipelined and lanes <= ENCODER_LANES
        if counted:
            entry = Cat(entry, _at_least(m, found.lanes, 2))
        kind, depth = (SyncFIFO, 16) if self.build.has_lut_ram else (SyncFIFOBuffered, 33)
        queue: Any = kind(width=len(entry), depth=depth)
        m.submodules[f"queue_{shard}"] = queue
        wanted = index.pages.valid & (found.lanes.any() | found.last)
        queued = Stage(m, {}).then(self.build.pipelined, valid=wanted, entry=entry)
        m.d.comb += [queue.w_data.eq(queued.entry), queue.w_en.eq(queued.valid)]
        m.d.sync += index.room.eq(queue.level < depth - PAGES_IN_FLIGHT - 2)

        waiting, entry, take = queue.r_rdy, queue.r_data[: len(entry) - 2 * counted], queue.r_en
        while lanes > ENCODER_LANES:
            waiting, entry, take = _halve(m, waiting, entry, take, lanes)
            lanes //= 2

        bits, page = Signal(lanes, reset_less=True), Signal(len(entry) - lanes - 1)
        # Whether `bits` has any left, or several, is worked out a cycle ahead.
        last, holding, some, several = Signal(), Signal(), Signal(), Signal()
        advancing = wire(m, ~hits.valid | hits.ready, "advancing")
        with m.If(advancing):
            m.d.sync += [
                hits.valid.eq(holding),
                hits.payload.slot.eq(slot_at(self.build, shard, Cat(_lowest(m, bits)[1], page))),
                hits.payload.end.eq(~some),
                bits.eq(bits & (bits - 1)),
                Cat(some, several).eq(Cat(several, _at_least(m, bits, 3)[2])),
            ]
        with m.If(~holding | advancing & Mux(last, ~some, ~several)):
            m.d.comb += take.eq(1)
            m.d.sync += [Cat(bits, page, last).eq(entry), holding.eq(waiting)]
            count = queue.r_data[-2:] if counted else _at_least(m, entry[:lanes], 2)
            m.d.sync += Cat(some, several).eq(count)


def _halve(m: Module, waiting: Any, entry: Any, take: Any, lanes: int) -> tuple[Any, Any, Any]:
    """Pass on each page as two of half the lanes, and leave out a half that has nothing to say.

    It takes a cycle more for each page, which keeps the queue off the encoder's timing paths.
    """
    held, owed, taken = Signal(len(entry), reset_less=True), Signal(2), Signal()
    half, upper = lanes // 2, ~owed[0]
    with m.If(~owed.any()):
        m.d.comb += take.eq(1)
        wanted = Cat(entry[:half].any(), entry[half:lanes].any() | entry[-1])
        m.d.sync += [held.eq(entry), owed.eq(Mux(waiting, wanted, 0))]
    with m.Elif(taken):
        m.d.sync += owed.eq(Mux(upper, 0, owed & 2))
    bits = Mux(upper, held[half:lanes], held[:half])
    return owed.any(), Cat(bits, upper, held[lanes:-1], held[-1] & upper), taken


def _at_least(m: Module, bits: Any, most: int) -> Any:
    """Bit n says that more than n of the bits are set."""
    if len(bits) == 1:
        return Cat(bits, Const(0, most - 1))
    half = len(bits) // 2
    low, high = (Cat(1, _at_least(m, part, most)) for part in (bits[:half], bits[half:]))
    ways = (Cat(low[k] & high[n - k] for k in range(n + 1)).any() for n in range(1, most + 1))
    return wire(m, Cat(ways), "at_least")


def _lowest(m: Module, bits: Any) -> tuple[Any, Any]:
    """Whether any bit is set, and the lowest one's position."""
    if len(bits) == 1:
        return bits, Const(0, 0)
    low, lowest_low = _lowest(m, bits[: len(bits) // 2])
    high, lowest_high = _lowest(m, bits[len(bits) // 2 :])
    return wire(m, low | high, "some"), Cat(Mux(low, lowest_low, lowest_high), ~low)
