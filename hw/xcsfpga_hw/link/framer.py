"""From replies to the line's bytes."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC

from xcsfpga.protocol import CRC_BYTES, END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE
from xcsfpga_hw.lib.ports import Sink, Source, Unit, wire
from xcsfpga_hw.link.records import Octet, ReplyOctet


class Framer(Unit):
    """Adds the CRC and SLIP. In: `replies`, with `last` on a frame's last byte. Out: `octets`.

    Latency: 9 cycles. Throughput: a byte every 11 cycles.
    """

    replies: Sink[ReplyOctet]
    octets: Source[Octet]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=1).create()
        byte, last, index, sent = Signal(8), Signal(), Signal(3), self.octets.payload.byte
        special = wire(m, (byte == END) | (byte == ESCAPE), "special")
        m.d.comb += crc.data.eq(byte)
        with m.FSM():
            with m.State("TAKE"):
                m.d.comb += self.replies.ready.eq(1)
                m.d.sync += [byte.eq(self.replies.payload.byte), last.eq(self.replies.payload.last)]
                with m.If(self.replies.valid):
                    m.next = "CHECK"
            with m.State("CHECK"):
                m.d.comb += crc.valid.eq(1)
                m.d.sync += [byte.eq(byte.rotate_right(1)), index.eq(index + 1)]
                with m.If(index.all()):
                    m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += [self.octets.valid.eq(1), sent.eq(Mux(special, ESCAPE, byte))]
                with m.If(self.octets.ready):
                    m.next = "SEND_ESCAPED"
            with m.State("SEND_ESCAPED"):
                m.d.comb += self.octets.valid.eq(special)
                m.d.comb += sent.eq(Mux(byte == END, ESCAPED_END, ESCAPED_ESCAPE))
                with m.If(self.octets.ready | ~special):
                    with m.If(~last):
                        m.next = "TAKE"
                    with m.Elif(index == CRC_BYTES):
                        m.next = "CLOSE"
                    with m.Else():
                        m.d.sync += [
                            byte.eq(crc.crc.word_select(index[:2], 8)),
                            index.eq(index + 1),
                        ]
                        m.next = "SEND"
            with m.State("CLOSE"):
                m.d.comb += [self.octets.valid.eq(1), sent.eq(END), crc.start.eq(1)]
                m.d.sync += index.eq(0)
                with m.If(self.octets.ready):
                    m.next = "TAKE"
        return m
