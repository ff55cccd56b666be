"""From the line's bytes to whole, checked requests."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC

from xcsfpga.protocol import CRC_BYTES, END, ESCAPE, ESCAPED_END, HEADER_BYTES
from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, FlowIn, Output, Source, Unit, copy, fires, layout
from xcsfpga_hw.lib.ram import Ram
from xcsfpga_hw.link.records import Octet, RequestOctet

SHORTEST = HEADER_BYTES + CRC_BYTES


class Deframer(Unit):
    """Undoes SLIP and buffers each frame. It drops one that is damaged, short or too big.

    In: `octets`, at least 12 cycles apart; in place of one, `switched` forgets a half frame.
    Out: `requests`, a frame's bytes without the CRC and then an `end`; `damaged`, a count; `busy`.
    Latency: a frame leaves once it is all in. Throughput: a byte every 3 cycles.
    """

    octets: FlowIn[Octet]
    switched: FlagIn
    requests: Source[RequestOctet]
    damaged: Output
    busy: FlagOut

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        # The proof of the credit rule looks at these.
        self.head, self.checked, self.tail = (
            Signal(range(2 * build.buffer_bytes), name=name) for name in ("head", "checked", "tail")
        )
        self.length, self.overflowed = Signal(range(SHORTEST + 1)), Signal()
        self.accepting, self.dropping, self.pending = Signal(), Signal(), Signal()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        size = self.build.buffer_bytes
        m.submodules.ring = ring = Ram(self.build, layout(self.build, RequestOctet), size)
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=1).create()
        head, checked, tail = self.head, self.checked, self.tail
        length, overflowed = self.length, self.overflowed
        byte, bit, escaped, arrived = Signal(8), Signal(3), Signal(), self.octets.payload.byte
        m.d.comb += [ring.write_address.eq(head), ring.write_data.byte.eq(byte), crc.data.eq(byte)]

        with m.FSM():
            with m.State("LISTEN"):
                with m.If(self.octets.valid):
                    m.d.sync += [
                        escaped.eq(arrived == ESCAPE),
                        byte.eq(Mux(escaped, Mux(arrived == ESCAPED_END, END, ESCAPE), arrived)),
                    ]
                    with m.If(arrived == END):
                        m.next = "JUDGE"
                    with m.Elif(arrived != ESCAPE):
                        m.next = "STORE"
                if self.build.header_baud:
                    with m.If(self.switched):
                        m.d.sync += [length.eq(0), escaped.eq(0)]
                        m.next = "JUDGE"
            with m.State("STORE"):
                m.d.comb += self.pending.eq(1)
                with m.If((head ^ tail) == size):
                    m.d.sync += overflowed.eq(1)
                with m.Else():
                    m.d.comb += ring.write.eq(1)
                    m.d.sync += head.eq(head + 1)
                m.d.sync += length.eq(length + (length != SHORTEST))
                m.next = "CHECK"
            with m.State("CHECK"):
                m.d.comb += crc.valid.eq(1)
                m.d.sync += [byte.eq(byte >> 1), bit.eq(bit + 1)]
                with m.If(bit.all()):
                    m.next = "LISTEN"
            with m.State("JUDGE"):
                m.d.comb += crc.start.eq(1)
                m.d.sync += [length.eq(0), overflowed.eq(0)]
                with m.If(crc.match_detected & (length == SHORTEST) & ~overflowed):
                    m.d.comb += self.accepting.eq(1)
                    m.d.sync += head.eq(head - CRC_BYTES)
                    m.next = "MARK"
                with m.Else():
                    m.d.comb += self.dropping.eq(1)
                    m.d.sync += [head.eq(checked), self.damaged.eq(self.damaged + (length != 0))]
                    m.next = "LISTEN"
            with m.State("MARK"):
                m.d.comb += [ring.write.eq(1), ring.write_data.end.eq(1), self.pending.eq(1)]
                m.d.sync += [head.eq(head + 1), checked.eq(head + 1)]
                m.next = "LISTEN"

        fetching = Signal(ring.latency)
        m.d.comb += [
            self.busy.eq(tail != checked),
            ring.address.eq(tail),
            copy(ring.data, self.requests.payload),
            self.requests.valid.eq(fetching[-1]),
        ]
        m.d.sync += fetching.eq(Cat(self.busy, fetching))
        with m.If(fires(self.requests)):
            m.d.sync += [tail.eq(tail + 1), fetching.eq(0)]
        return m
