"""Which slot is loaded, and which is written."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga.protocol import FlashStatus
from xcsfpga_hw.flash.image_mover import ImageMover, Move
from xcsfpga_hw.flash.slots import Slots
from xcsfpga_hw.flash.spi import FlashPins
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, Input, Output, Sink, Source, connect, fill, merge
from xcsfpga_hw.link.records import ReplyOctet, RequestOctet


class Storage(FlashPins):
    """Loads the core after reset and on `load`: from the newer slot, the older, or else empty.

    On `save` it writes the slot that does not hold the last good state, and reads it back. So
    whenever the power goes, one slot is whole.

    In: `save`; `load`; `replies`; `rows_in_use`. Out: `requests`, while `busy`; `flash_status`.
    """

    save: FlagIn
    load: FlagIn
    requests: Source[RequestOctet]
    replies: Sink[ReplyOctet]
    rows_in_use: Input
    flash_status: Output
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.slots = slots = Slots(self.build)
        m.submodules.mover = mover = ImageMover(self.build)
        self.pass_pins(m, slots)
        connect(m, mover.octets, slots.octets)
        merge(m, [mover.requests], self.requests)
        merge(m, [self.replies], mover.replies)
        # `upper` and `generation` are those of the slot in hand, and at rest of the next to write.
        upper, generation, second_try = Signal(), Signal(8), Signal()
        move, done, idle = Signal(Move), mover.orders.ready, Signal()
        outcome = Signal(FlashStatus, init=FlashStatus.BLANK)
        m.d.comb += [
            mover.byte_in.eq(slots.byte_in),
            mover.rows_in_use.eq(self.rows_in_use),
            mover.orders.valid.eq(~idle),
            *fill(mover.orders, move=move, upper=upper, generation=generation),
            self.busy.eq(~idle),
            self.flash_status.eq(Mux(idle, outcome, FlashStatus.BUSY)),
        ]

        def succeed(status: FlashStatus) -> None:
            m.d.sync += [outcome.eq(status), idle.eq(1)]
            m.d.sync += [upper.eq(~upper), generation.eq(mover.generation + 1)]

        with m.If(idle & self.save):
            m.d.sync += [idle.eq(0), move.eq(Move.SAVE)]
        with m.If(idle & self.load):
            m.d.sync += [idle.eq(0), move.eq(Move.PEEK), outcome.eq(FlashStatus.BLANK)]
            m.d.sync += [upper.eq(0), second_try.eq(0)]
        with m.If(done), m.Switch(move):
            with m.Case(Move.PEEK):
                m.d.sync += [upper.eq(1), generation.eq(mover.generation + 1)]
                with m.If(upper):
                    m.d.sync += [upper.eq(mover.generation == generation), move.eq(Move.LOAD)]
            with m.Case(Move.LOAD):
                with m.If(mover.whole):
                    succeed(FlashStatus.LOADED)
                with m.Else():
                    m.d.sync += [upper.eq(~upper), second_try.eq(1)]
                    with m.If(~mover.foreign):
                        m.d.sync += outcome.eq(FlashStatus.DAMAGED)
                    with m.Elif(~mover.blank & (outcome == FlashStatus.BLANK)):
                        m.d.sync += outcome.eq(FlashStatus.FOREIGN)
                    with m.If(second_try):
                        m.d.sync += move.eq(Move.EMPTY)
            with m.Case(Move.EMPTY):
                m.d.sync += idle.eq(1)
            with m.Case(Move.SAVE):
                m.d.sync += move.eq(Move.VERIFY)
            with m.Case(Move.VERIFY):
                # A flash that ignored the write still holds a whole image, but an older one.
                with m.If(mover.whole & (mover.generation == generation)):
                    succeed(FlashStatus.SAVED)
                with m.Else():
                    m.d.sync += [outcome.eq(FlashStatus.FAILED), idle.eq(1)]
        return m
