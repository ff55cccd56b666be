"""Sequence numbers, the device's identity, and the choice of a core."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value

from xcsfpga import protocol
from xcsfpga.protocol import IDENTITY_FIELDS, FlashStatus, Opcode, Status
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, Input, Sink, Source, Unit, fill, fires, wire
from xcsfpga_hw.link.records import ReplyOctet, RequestOctet


class Dispatcher(Unit):
    """Passes each request that comes in order to its core, and answers every other itself.

    Each of two UARTs has its own sequence numbers, and the one that sent OPEN last has the cores.

    In: `requests`; `from_core`; `damaged`; `flash_status`; `switched`, a pulse between requests
    when the other UART takes the link. Out: `to_core`, from the opcode on; `replies`; `save` and
    `load`, pulses; `busy`. It passes nothing on while the flash is busy.
    Latency: 3 cycles. Throughput: one request at a time.
    """

    requests: Sink[RequestOctet]
    replies: Source[ReplyOctet]
    to_core: list[Source[RequestOctet]]
    from_core: list[Sink[ReplyOctet]]
    damaged: Input
    flash_status: Input
    switched: FlagIn
    save: FlagOut
    load: FlagOut
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, reply = self.requests.payload, self.replies.payload
        expected, in_order, opened, passed = Signal(8), Signal(), Signal(), Signal()
        core, status = Signal(range(self.build.cores)), Signal(range(len(Status)))
        others_expected, other_opened, taken = Signal(8), Signal(), Signal()
        if self.build.header_baud:
            with m.If(self.switched):
                m.d.sync += [expected.eq(others_expected), others_expected.eq(expected)]
                m.d.sync += [opened.eq(other_opened), other_opened.eq(opened), taken.eq(~taken)]
        identity = wire(m, self._identity(opened, expected), "identity")
        index = Signal(range(len(identity) // 8))
        for port in self.to_core:
            m.d.comb += fill(port, self.requests)

        with m.FSM() as fsm:
            with m.State("ECHO"):
                m.d.comb += [
                    self.replies.valid.eq(self.requests.valid),
                    reply.byte.eq(request.byte),
                    self.requests.ready.eq(self.replies.ready),
                ]
                m.d.sync += [in_order.eq(request.byte == expected), passed.eq(0), index.eq(0)]
                with m.If(fires(self.requests)):
                    m.next = "ROUTE"
            with m.State("ROUTE"), m.If(self.requests.valid):
                opcode, addressee = request.byte[:4], request.byte[4:]
                m.next = "SKIP"
                with m.If(request.byte.matches(Opcode.IDENTIFY, Opcode.OPEN)):
                    m.d.sync += [
                        status.eq(Status.IDENTITY),
                        opened.eq(opened | (opcode == Opcode.OPEN)),
                    ]
                    m.next = "IDENTIFY"
                    if self.build.header_baud:
                        m.d.sync += taken.eq(taken & (opcode != Opcode.OPEN))
                with m.Elif(~opened):
                    m.d.sync += status.eq(Status.NOT_OPEN)
                if self.build.header_baud:
                    with m.Elif(taken):
                        m.d.sync += status.eq(Status.TAKEN)
                with m.Elif(~in_order):
                    m.d.sync += status.eq(Status.OUT_OF_ORDER)
                if self.build.persistent:
                    with m.Elif(self.flash_status == FlashStatus.BUSY):
                        m.d.sync += status.eq(Status.BUSY)
                    with m.Elif(request.byte.matches(Opcode.SAVE, Opcode.LOAD)):
                        m.d.comb += [self.save.eq(~opcode[0]), self.load.eq(opcode[0])]
                        m.d.sync += [status.eq(Status.DONE), expected.eq(expected + 1)]
                with m.Elif(addressee >= self.build.cores):
                    m.d.sync += status.eq(Status.MALFORMED)
                with m.Else():
                    m.d.sync += [core.eq(addressee), expected.eq(expected + 1)]
                    m.next = "FORWARD"
            with m.State("IDENTIFY"):
                m.d.comb += [
                    self.replies.valid.eq(1),
                    reply.byte.eq(identity.word_select(index, 8)),
                ]
                with m.If(self.replies.ready):
                    m.d.sync += index.eq(index + 1)
                    with m.If(index == len(identity) // 8 - 1):
                        m.next = "SKIP"
            with m.State("SKIP"):
                m.d.comb += self.requests.ready.eq(1)
                with m.If(self.requests.valid & request.end):
                    m.next = "STATUS"
            with m.State("STATUS"):
                m.d.comb += [self.replies.valid.eq(1), *fill(self.replies, byte=status, last=1)]
                with m.If(self.replies.ready):
                    m.next = "ECHO"
            with m.State("FORWARD"):
                for number, (down, up) in enumerate(zip(self.to_core, self.from_core, strict=True)):
                    with m.If(core == number):
                        m.d.comb += [
                            down.valid.eq(self.requests.valid & ~passed),
                            self.requests.ready.eq(down.ready & ~passed),
                            self.replies.valid.eq(up.valid),
                            *fill(self.replies, up),
                            up.ready.eq(self.replies.ready),
                        ]
                with m.If(fires(self.requests) & request.end):
                    m.d.sync += passed.eq(1)
                with m.If(fires(self.replies) & reply.last):
                    m.next = "ECHO"
        m.d.comb += self.busy.eq(~fsm.ongoing("ECHO"))
        return m

    def _identity(self, opened: Value, expected: Value) -> Any:
        build = self.build
        values = {
            **vars(build),
            **vars(build.capacity),
            "magic": protocol.MAGIC,
            "version": protocol.VERSION,
            "opened": opened,
            "next_sequence": expected,
            "damaged_frames": self.damaged,
            "flash": Cat(self.flash_status, Const(0, 4)),
        }
        return Cat(
            values[name] if isinstance(values[name], Value) else Const(int(values[name]), bits)
            for name, bits, _ in IDENTITY_FIELDS
        )
