"""One pass over a saved state."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC

from xcsfpga import protocol
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import CRC_BYTES, HEADER_BYTES, IMAGE_HEADER_FIELDS, Opcode, byte_count
from xcsfpga.state import LearnerState
from xcsfpga_hw.build import Build
from xcsfpga_hw.flash.slots import SlotOctet
from xcsfpga_hw.lib.ports import (
    Flag,
    FlagOut,
    Input,
    Number,
    Output,
    Record,
    Sink,
    Source,
    Unit,
    fill,
)
from xcsfpga_hw.link.records import ReplyOctet, RequestOctet


class Move(enum.IntEnum):
    PEEK = 0  # read the generation alone
    LOAD = 1  # from the flash to the core
    SAVE = 2  # from the core to the flash
    VERIFY = 3  # read it all, for its checksum
    EMPTY = 4  # give the core an empty learner


class Order(Record):
    move: Number
    upper: Flag
    generation: Number


class Part(enum.IntEnum):
    HEADER = 0
    REGISTERS = 1
    ROWS = 2
    CRC = 3


def empty_learner(build: Build) -> LearnerState:
    """What a core holds when its flash has nothing for it."""
    inputs, rules, actions = vars(build.capacity).values()
    parameters = Parameters(population_size=rules, p_hash=max(0.33, round(1 - 8 / inputs, 2)))
    return LearnerState.empty(inputs, actions, parameters, seed=0)


class ImageMover(Unit):
    """Moves an image (a header, the registers, the rows and a CRC) a byte at a time. It reaches the
    core as a host would, through `requests` and `replies`.

    In: `orders`, each taken when it is done; `byte_in`, the answer to `octets`; `rows_in_use`.
    Out, in that cycle: the image's `generation`, and whether it was `blank`, `foreign` or `whole`.
    Throughput: a byte every 38 cycles.
    """

    orders: Sink[Order]
    octets: Source[SlotOctet]
    byte_in: Input
    requests: Source[RequestOctet]
    replies: Sink[ReplyOctet]
    rows_in_use: Input
    generation: Output
    blank: FlagOut
    foreign: FlagOut
    whole: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, order = self.build, self.orders.payload
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        peeking, loading, saving, verifying, emptying = (order.move == move for move in Move)
        empty = empty_learner(build).registers() | {"cuts_tag": protocol.NO_MODEL_TAG}
        registers = protocol.pack(build.register_fields, empty)
        sizes = [*map(byte_count, (IMAGE_HEADER_FIELDS, build.register_fields, build.row_fields))]
        sizes.append(CRC_BYTES)

        part, index, byte = Signal(Part), Signal(range(max(sizes))), Signal(8)
        rows = Signal.like(self.rows_in_use)
        in_core = part.matches(Part.REGISTERS, Part.ROWS)
        # These follow `part` and `index` a cycle late, which keeps their logic off other paths.
        own_byte, last = Signal(8), Signal()
        header = Cat(order.generation, Const(build.layout_crc, 32), rows)
        chain = Const(int.from_bytes(registers, "little"), 8 * len(registers))
        with m.Switch(part):
            for each, source in zip(Part, (header, chain, Const(0, 8), crc.crc), strict=True):
                with m.Case(each):
                    within = index[: (sizes[each] - 1).bit_length()]
                    m.d.sync += own_byte.eq(source.word_select(within, 8))
                    m.d.sync += last.eq(index == sizes[each] - 1)

        closing = peeking | self.foreign | last & (part == Part.CRC)
        m.d.comb += [
            *fill(self.octets, self.orders, byte=byte, writing=saving, last=closing),
            crc.data.eq(byte),
            self.whole.eq(crc.match_detected & ~self.foreign),
        ]

        def request(byte: Any, end: int, following: str) -> None:
            m.d.comb += [self.requests.valid.eq(1), *fill(self.requests, byte=byte, end=end)]
            with m.If(self.requests.ready):
                m.next = following

        with m.FSM():
            with m.State("WAIT"), m.If(self.orders.valid):
                m.d.comb += crc.start.eq(1)
                m.d.sync += [rows.eq(self.rows_in_use), self.blank.eq(1), self.foreign.eq(0)]
                m.d.sync += part.eq(Mux(emptying, Part.REGISTERS, Part.HEADER))
                m.next = "BEGIN_PART"
            with m.State("BEGIN_PART"):
                m.d.sync += index.eq(0)
                m.next = "BEGIN_BYTE"
                with m.If(in_core & ~verifying):
                    m.next = "ASK"
            with m.State("ASK"):
                writes = Mux(part == Part.ROWS, Opcode.WRITE_ROWS, Opcode.WRITE_REGISTERS)
                reads = Mux(part == Part.ROWS, Opcode.READ_ROWS, Opcode.READ_REGISTERS)
                asked = Cat(Mux(saving, reads, writes)[:4], Const(0, 4 + 16), rows)
                request(asked.word_select(index[:3], 8), 0, "ASK")
                with m.If(self.requests.ready):
                    m.d.sync += index.eq(index + 1)
                    with m.If(index == HEADER_BYTES - 2):
                        m.d.sync += index.eq(0)
                        m.next = "BEGIN_BYTE"
            with m.State("BEGIN_BYTE"):
                m.next = "FETCH"
            with m.State("FETCH"):
                with m.If(saving & in_core):
                    m.d.comb += self.replies.ready.eq(1)
                    m.d.sync += byte.eq(self.replies.payload.byte)
                    with m.If(self.replies.valid):
                        m.next = "DELIVER"
                with m.Elif(saving | emptying):
                    m.d.sync += byte.eq(own_byte)
                    m.next = "DELIVER"
                with m.Else():
                    m.next = "READ"
            with m.State("READ"):
                m.d.comb += self.octets.valid.eq(1)
                with m.If(self.octets.ready):
                    m.d.sync += byte.eq(self.byte_in)
                    m.next = "DELIVER"
                    with m.If(self.foreign):
                        m.next = "DONE"
            with m.State("DELIVER"):
                with m.If(saving):
                    m.d.comb += self.octets.valid.eq(1)
                    with m.If(self.octets.ready):
                        m.next = "END_BYTE"
                with m.Elif(in_core & (loading | emptying)):
                    request(byte, 0, "END_BYTE")
                with m.Else():
                    m.next = "END_BYTE"
            with m.State("END_BYTE"):
                m.d.comb += crc.valid.eq(~(saving & (part == Part.CRC)))
                m.d.sync += index.eq(Mux(last, 0, index + 1))
                with m.If(part == Part.HEADER):
                    self._note_header(m, index, byte, own_byte, rows)
                with m.Elif(last & (part == Part.ROWS)):
                    m.d.sync += rows.eq(rows - 1)
                m.next = "BEGIN_BYTE"
                with m.If(peeking):
                    m.next = "DONE"
                with m.Elif(last & ((part != Part.ROWS) | (rows == 1))):
                    m.next = "END_PART"
                    with m.If(in_core & ~verifying):
                        m.next = "END_REQUEST"
            with m.State("END_REQUEST"):
                request(0, 1, "AWAIT_STATUS")
            with m.State("AWAIT_STATUS"):
                m.d.comb += self.replies.ready.eq(1)
                with m.If(self.replies.valid):
                    m.next = "END_PART"
            with m.State("END_PART"):
                m.d.sync += part.eq(part + 1)
                m.next = "BEGIN_PART"
                with m.If((part == Part.HEADER) & self._impossible(rows)):
                    # One more byte closes the read.
                    m.d.sync += self.foreign.eq(~saving)
                    with m.If(~saving):
                        m.next = "READ"
                with m.If(emptying | (part == Part.CRC)):
                    m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += self.orders.ready.eq(1)
                m.next = "WAIT"
        return m

    def _note_header(self, m: Module, index: Any, byte: Any, expected: Any, rows: Signal) -> None:
        with m.If(~byte.all()):
            m.d.sync += self.blank.eq(0)
        with m.Switch(index[:3]):
            with m.Case(0):
                m.d.sync += self.generation.eq(byte)
            with m.Case(5):
                m.d.sync += rows[:8].eq(byte)
            with m.Case(6):
                m.d.sync += rows[8:].eq(byte)
            with m.Default(), m.If(byte != expected):
                m.d.sync += self.foreign.eq(1)

    def _impossible(self, rows: Any) -> Any:
        return (rows == 0) | (rows > self.build.capacity.slots)
