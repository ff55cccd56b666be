"""The cores on a Wishbone bus. docs/embedding.md has the register map."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga import protocol
from xcsfpga_hw.build import Build
from xcsfpga_hw.flash.spi import FlashPins
from xcsfpga_hw.learners import Learners
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, connect, fill, fires, wire
from xcsfpga_hw.lib.ram import memory
from xcsfpga_hw.link.records import RequestOctet

# It holds a row of the widest build.
MAILBOX_BYTES = 512
ADDRESS_BITS = 9


class Register(enum.IntEnum):
    """Offsets in bytes."""

    ID = 0x000
    STATUS = 0x004
    IRQ_ENABLE = 0x008
    REQUEST_LENGTH = 0x00C
    REPLY_LENGTH = 0x010
    REQUEST = MAILBOX_BYTES
    REPLY = 2 * MAILBOX_BYTES


class StatusBit(enum.IntEnum):
    DONE = 0
    REFUSED = 1
    TRUNCATED = 2
    PENDING = 3
    LEARNING = 4
    IDLE = 5


class WishboneTop(FlashPins):
    """A Wishbone B4 classic slave: 32 bits wide, with byte selects and word addresses.

    The host fills one memory with a request and writes its length. The reply appears in another.
    No read changes anything, and a host that restarts leaves no half request behind.

    In and out: the bus. Out: `irq`, a level. Latency: every access is acknowledged after 1 cycle.
    """

    wb_cyc: FlagIn
    wb_stb: FlagIn
    wb_we: FlagIn
    wb_ack: FlagOut
    irq: FlagOut
    wb_adr: Signal
    wb_sel: Signal
    wb_dat_w: Signal
    wb_dat_r: Signal

    def __init__(self, build: Build) -> None:
        super().__init__(
            build, wb_adr=In(ADDRESS_BITS), wb_sel=In(4), wb_dat_w=In(32), wb_dat_r=Out(32)
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.learners = learners = Learners(self.build)
        m.submodules.inbox = inbox = Buffer(self.build, RequestOctet, 1)
        m.submodules.request = request = memory(32, MAILBOX_BYTES // 4, "block")
        m.submodules.reply = reply = memory(32, MAILBOX_BYTES // 4, "block")
        self.pass_pins(m, learners)
        connect(m, inbox.given, learners.requests)

        status, irq_enable = Signal(len(StatusBit)), Signal(len(StatusBit))
        done, refused, truncated, pending, learning, idle = (status[bit] for bit in StatusBit)
        request_length, reply_length = (Signal(range(MAILBOX_BYTES + 1)) for _ in range(2))
        sent, sending, fetched = Signal.like(request_length), Signal(), Signal()
        m.d.sync += [learning.eq(learners.learning), idle.eq(~learners.busy & ~pending)]
        m.d.comb += self.irq.eq((status & irq_enable).any())

        # The bus.
        addressed, answering = wire(m, self.wb_cyc & self.wb_stb, "addressed"), Signal()
        writing = wire(m, addressed & ~answering & self.wb_we, "writing")
        written = Cat(
            self.wb_dat_w.word_select(n, 8) & self.wb_sel[n].replicate(8) for n in range(4)
        )
        offset = Cat(Const(0, 2), self.wb_adr)
        window = self.wb_adr[(MAILBOX_BYTES // 4 - 1).bit_length() :]
        m.d.sync += answering.eq(addressed & ~answering)
        m.d.comb += self.wb_ack.eq(answering & addressed)

        readable = {
            Register.ID: protocol.MAGIC | protocol.VERSION << 24,
            Register.STATUS: status,
            Register.IRQ_ENABLE: irq_enable,
            Register.REQUEST_LENGTH: request_length,
            Register.REPLY_LENGTH: reply_length,
        }
        reader, register, in_reply = reply.read_port(), Signal(32), Signal()
        m.d.sync += [register.eq(0), in_reply.eq(window == Register.REPLY // MAILBOX_BYTES)]
        for address, value in readable.items():
            with m.If(offset == address):
                m.d.sync += register.eq(value)
        m.d.comb += [
            reader.addr.eq(self.wb_adr),
            self.wb_dat_r.eq(Mux(in_reply, reader.data, register)),
        ]

        writer = request.write_port(granularity=8)
        m.d.comb += [writer.addr.eq(self.wb_adr), writer.data.eq(self.wb_dat_w)]
        with m.If(writing & (window == Register.REQUEST // MAILBOX_BYTES)):
            with m.If(pending):
                m.d.sync += refused.eq(1)
            with m.Else():
                m.d.comb += writer.en.eq(self.wb_sel)
        with m.If(writing & self.wb_sel[0]), m.Switch(offset):
            with m.Case(Register.STATUS):
                events = Cat(done, refused, truncated)
                m.d.sync += events.eq(events & ~written)
            with m.Case(Register.IRQ_ENABLE):
                m.d.sync += irq_enable.eq(written)
            with m.Case(Register.REQUEST_LENGTH):
                with m.If(pending):
                    m.d.sync += refused.eq(1)
                with m.Else():
                    # The cores would wait for ever for the rest of a header.
                    whole = (written >= protocol.HEADER_BYTES) & (written <= MAILBOX_BYTES)
                    m.d.sync += [
                        Cat(done, refused).eq((~whole).replicate(2)),
                        Cat(pending, sending).eq(whole.replicate(2)),
                        Cat(truncated, idle, sent, reply_length).eq(0),
                        request_length.eq(written),
                        learners.damaged.eq(learners.damaged + ~whole),
                    ]

        # The request, to the cores.
        reader, octets = request.read_port(), inbox.taken
        m.d.comb += [
            reader.addr.eq(sent[2:]),
            octets.valid.eq(fetched),
            *fill(octets, byte=reader.data.word_select(sent[:2], 8), end=sent == request_length),
        ]
        m.d.sync += fetched.eq(sending)
        with m.If(fires(octets)):
            m.d.sync += [sent.eq(sent + 1), fetched.eq(0), sending.eq(~octets.payload.end)]

        # Their reply.
        writer, replies = reply.write_port(granularity=8), learners.replies
        m.d.comb += [
            replies.ready.eq(1),
            writer.addr.eq(reply_length[2:]),
            writer.data.eq(replies.payload.byte.replicate(4)),
        ]
        with m.If(replies.valid):
            with m.If(reply_length == MAILBOX_BYTES):
                m.d.sync += truncated.eq(1)
            with m.Else():
                m.d.comb += writer.en.eq(1 << reply_length[:2])
                m.d.sync += reply_length.eq(reply_length + 1)
            with m.If(replies.payload.last):
                m.d.sync += [pending.eq(0), done.eq(1)]
        return m
