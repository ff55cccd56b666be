"""Two UARTs that take turns at one link."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga.protocol import END, HOLD_SECONDS
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, FlowIn, FlowOut, Sink, Source, Unit, fill, wire
from xcsfpga_hw.link.records import Octet

# On its way through the link, a request shows no activity for fewer cycles than 2 to this power.
SETTLING_BITS = 5


class LineSwitch(Unit):
    """Joins the link to the USB bridge's UART or to the header's. USB has priority.

    A byte from USB takes the link once the header's requests have been answered. A byte from the
    header takes it once USB has been silent for the hold time, and until then is answered with an
    END. The byte that takes the link is not passed on.

    In: `from_usb` and `from_header`; `replies`; `answering`, while the link has a request;
    `overdue`, with which a simulation cuts the hold time short.
    Out: `received`; `to_usb` and `to_header`; `switched`, a pulse. Latency: 1 cycle in, none out.
    """

    from_usb: FlowIn[Octet]
    from_header: FlowIn[Octet]
    received: FlowOut[Octet]
    replies: Sink[Octet]
    to_usb: Source[Octet]
    to_header: Source[Octet]
    answering: FlagIn
    overdue: FlagIn
    switched: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        usb, header, replies = self.from_usb, self.from_header, self.replies
        on_header, wanted, refusing = Signal(), Signal(), Signal()
        silence = Signal(int(self.build.clock_hz * HOLD_SECONDS).bit_length() + 1)
        settled, expired = Signal(init=1), Signal(init=1)
        heard = wire(m, Mux(on_header, header.valid & ~wanted, usb.valid), "heard")
        free = Mux(on_header, wanted & settled, header.valid & expired & ~usb.valid)
        switching = wire(m, free, "switching")

        m.d.sync += [
            self.received.valid.eq(heard),
            self.received.payload.byte.eq(Mux(on_header, header.payload.byte, usb.payload.byte)),
            self.switched.eq(switching),
            on_header.eq(on_header ^ switching),
            wanted.eq(on_header & (wanted | usb.valid) & ~switching),
            refusing.eq(Mux(refusing, ~self.to_header.ready, header.valid & ~on_header & ~expired)),
            silence.eq(silence + 1),
            settled.eq(settled | silence[SETTLING_BITS]),
            expired.eq(expired | silence[-1] | settled & self.overdue),
        ]
        with m.If(heard | switching | self.answering):
            m.d.sync += [silence.eq(0), settled.eq(0), expired.eq(0)]

        m.d.comb += [
            self.to_usb.valid.eq(replies.valid & ~on_header),
            *fill(self.to_usb, replies),
            self.to_header.valid.eq(refusing | replies.valid & on_header),
            self.to_header.payload.byte.eq(Mux(refusing, END, replies.payload.byte)),
            replies.ready.eq(Mux(on_header, self.to_header.ready & ~refusing, self.to_usb.ready)),
        ]
        return m
