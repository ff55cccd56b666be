"""Registers and queues on a stream."""

from typing import Any, Generic

from amaranth import Module, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import (
    FlagOut,
    R,
    Receiver,
    Sink,
    Source,
    Unit,
    bits_of,
    connect,
    fires,
    layout,
    wire,
)
from xcsfpga_hw.lib.ram import memory


class Buffer(Unit, Generic[R]):
    """Passes items on in order. `occupied` says that it holds any.

    Depth 0 is wires. Depth 1 is a register slice, which no timing path crosses: its latency is 1
    cycle, and it passes an item every 2. A greater depth is a power of two, and gives a queue in
    LUT RAM with a register after it: its latency is 2 cycles, and it passes an item each cycle.
    """

    taken: Sink[R]
    given: Source[R]
    occupied: FlagOut

    def __init__(self, build: Build, record: type[R], depth: int) -> None:
        self._depth = depth
        signature = stream.Signature(layout(build, record))
        super().__init__(build, taken=In(signature), given=Out(signature))

    def between(self, m: Module, source: Source[R], sink: Receiver[R]) -> None:
        connect(m, source, self.taken)
        connect(m, self.given, sink)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        taken, given = self.taken, self.given
        item, out = bits_of(taken.payload), bits_of(given.payload)
        if self._depth == 0:
            m.d.comb += [given.valid.eq(taken.valid), taken.ready.eq(given.ready), out.eq(item)]
            return m

        held = Signal(len(item), reset_less=True)
        m.d.comb += out.eq(held)
        if self._depth == 1:
            m.d.comb += [taken.ready.eq(~given.valid), self.occupied.eq(given.valid)]
            with m.If(~given.valid):
                m.d.sync += [given.valid.eq(taken.valid), held.eq(item)]
            with m.Elif(given.ready):
                m.d.sync += given.valid.eq(0)
            return m

        m.submodules.cells = cells = memory(len(item), self._depth, "distributed")
        reader, writer = cells.read_port(domain="comb"), cells.write_port()
        head, tail = Signal(range(self._depth)), Signal(range(self._depth))
        queued, full = Signal(), Signal()
        push = wire(m, fires(taken), "push")
        pop = wire(m, queued & (~given.valid | given.ready), "pop")
        m.d.comb += [
            writer.addr.eq(tail),
            writer.data.eq(item),
            writer.en.eq(~full),
            reader.addr.eq(head),
            taken.ready.eq(~full),
            self.occupied.eq(queued | given.valid),
        ]
        with m.If(~given.valid | given.ready):
            m.d.sync += [given.valid.eq(queued), held.eq(reader.data)]
        with m.If(push):
            m.d.sync += tail.eq(tail + 1)
        with m.If(pop):
            m.d.sync += head.eq(head + 1)
        with m.If(push & ~pop):
            m.d.sync += [queued.eq(1), full.eq((tail + 1)[: len(tail)] == head)]
        with m.Elif(pop & ~push):
            m.d.sync += [full.eq(0), queued.eq((head + 1)[: len(head)] != tail)]
        return m
