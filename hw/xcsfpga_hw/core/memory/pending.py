"""The children that have yet to join the population."""

from typing import Annotated, Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In

from xcsfpga.formats import PENDING_BITS, PENDING_ENTRIES
from xcsfpga_hw.core.records import Child, PendingEntry, Replacement
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlowIn,
    Input,
    Source,
    Unit,
    fields_of,
    fill,
    fires,
    layout,
    load_csrs,
)
from xcsfpga_hw.lib.ram import Ram


class Pending(Unit):
    """A ring of children, and of the micro-classifiers that they will replace.

    In: `children` and `picks`, in the same order but each in its own time. While `hosted`, `oldest`
    shows the entry at `host_row` instead, and `write_row` replaces it with `row`.
    Out: `oldest`, which is meaningless in the cycle after one is taken or, with single-port
    RAM, written. Latency: 2 cycles. Throughput: an entry every 2 cycles.
    """

    pending_head: Csr
    pending_tail: Csr
    children: FlowIn[Child]
    picks: FlowIn[Replacement]
    oldest: Source[PendingEntry]
    hosted: FlagIn
    host_row: Input
    write_row: FlagIn
    row: Annotated[PendingEntry, In, None]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, head, tail = self.build, self.pending_head.value, self.pending_tail.value
        picked, row, found = Signal.like(tail), fields_of(self.row), dict[str, Any]()
        columns: list[tuple[Any, Any, Signal]] = [
            (Child, self.children, tail),
            (Replacement, self.picks, picked),
        ]
        for record, port, end in columns:
            shape, single_port = layout(build, record), build.has_single_port_ram
            ram = Ram(build, shape, PENDING_ENTRIES, latency=1, single_port=single_port)
            m.submodules[record.__name__.lower()] = ram
            m.d.comb += [
                ram.address.eq(Mux(self.hosted, self.host_row, head)),
                ram.write.eq(port.valid | self.write_row & ~self.host_row[PENDING_BITS:].any()),
                ram.write_address.eq(Mux(self.hosted, self.host_row, end)),
            ]
            for name, value in fields_of(port.payload).items():
                m.d.comb += ram.write_data[name].eq(Mux(self.hosted, row[name], value))
            with m.If(port.valid):
                m.d.sync += end.eq(end + 1)
            found |= fields_of(ram.data)

        m.d.comb += fill(self.oldest, **found)
        m.d.sync += self.oldest.valid.eq(head != tail)
        with m.If(fires(self.oldest)):
            m.d.sync += head.eq(head + 1)
        with m.If(self.pending_tail.load):
            m.d.sync += picked.eq(self.pending_tail.loaded)
        load_csrs(m, self.pending_head, self.pending_tail)
        return m
