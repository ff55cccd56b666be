"""GENERATE ACTION SET."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.fifo import SyncFIFO, SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.match_index import EDIT, PAGES_IN_FLIGHT, QUERY, MatchIndex
from xcsfpga_hw.ports import Unit, join, stream, wire


class Match(Unit):
    """Lists the rules that match a situation and propose an action.

    In: `query` and `edit`, as for `MatchIndex`. Out: `hits`, the set in slot order, however large.
    The scan runs ahead into a queue while `hits` is held up.
    Latency: 7 cycles. Throughput: a page and a hit each cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "slots_used",
            query=In(stream(build, QUERY)),
            edit=In(stream(build, EDIT)),
            hits=Out(stream(build, "slot end")),
            busy=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.index = index = MatchIndex(self.build)
        join(m, self.query, index.query)
        join(m, self.edit, index.edit)
        m.d.comb += [index.slots_used.eq(self.slots_used), self.busy.eq(index.busy)]

        # Pipelined builds are for the ECP5, which has LUT RAM. The iCE40 must use block RAM.
        entry = Cat(index.bits, index.page, index.last)
        kind, depth = (SyncFIFO, 16) if self.build.pipelined else (SyncFIFOBuffered, 33)
        queue: Any = kind(width=len(entry), depth=depth)
        m.submodules.queue = queue
        m.d.comb += [
            queue.w_data.eq(entry),
            queue.w_en.eq(index.found & (index.bits.any() | index.last)),
        ]
        m.d.sync += index.room.eq(queue.level < depth - PAGES_IN_FLIGHT - 1)

        bits, page = Signal(len(index.bits), reset_less=True), Signal.like(index.page)
        last, holding = Signal(), Signal()
        some, several, lowest = _priority_encode(m, bits)
        advancing = wire(m, ~self.hits.valid | self.hits.ready, "advancing")
        with m.If(advancing):
            m.d.sync += [
                self.hits.valid.eq(holding),
                self.hits.payload.slot.eq(Cat(lowest, page)),
                self.hits.payload.end.eq(~some),
                bits.eq(bits & (bits - 1)),
            ]
        with m.If(~holding | advancing & Mux(last, ~some, ~several)):
            m.d.comb += queue.r_en.eq(1)
            m.d.sync += [Cat(bits, page, last).eq(queue.r_data), holding.eq(queue.r_rdy)]
        return m


def _priority_encode(m: Module, bits: Any) -> tuple[Any, Any, Any]:
    """Whether any bit is set, whether several are, and the lowest one's position."""
    if len(bits) == 1:
        return bits, Const(0), Const(0, 0)
    low, several_low, lowest_low = _priority_encode(m, bits[: len(bits) // 2])
    high, several_high, lowest_high = _priority_encode(m, bits[len(bits) // 2 :])
    some = wire(m, low | high, "some")
    return (
        some,
        several_low | several_high | low & high,
        Cat(Mux(low, lowest_low, lowest_high), ~low),
    )
