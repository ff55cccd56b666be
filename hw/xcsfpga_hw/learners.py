"""The cores, behind one stream of requests."""

from typing import Any

from amaranth import Cat, Module, Signal

from xcsfpga_hw.flash.save_timer import SaveTimer
from xcsfpga_hw.flash.spi import FlashPins
from xcsfpga_hw.flash.storage import Storage
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, Input, Sink, Source, connect, merge
from xcsfpga_hw.link.command_handler import CommandHandler
from xcsfpga_hw.link.dispatcher import Dispatcher
from xcsfpga_hw.link.records import ReplyOctet, RequestOctet


class Learners(FlashPins):
    """Carries out requests, whatever link they come by. A persistent build also runs the flash.

    In: `requests`, a frame's body and then an `end`; `damaged`, a count for the identity;
    `switched`, a pulse when the other UART takes the link. Out: `replies`; `busy`, while anything
    has work left; `learning`, while a core has; `answering`, while a request is in hand.
    """

    requests: Sink[RequestOctet]
    replies: Source[ReplyOctet]
    damaged: Input
    switched: FlagIn
    answering: FlagOut
    busy: FlagOut
    learning: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.dispatcher = dispatcher = Dispatcher(self.build)
        merge(m, [self.requests], dispatcher.requests)
        merge(m, [dispatcher.replies], self.replies)
        m.d.comb += [dispatcher.damaged.eq(self.damaged), self.answering.eq(dispatcher.busy)]
        m.d.sync += dispatcher.switched.eq(self.switched)

        handlers = [CommandHandler(self.build) for _ in range(self.build.cores)]
        for number, handler in enumerate(handlers):
            m.submodules[f"handler_{number}"] = handler
            connect(m, dispatcher.to_core[number], handler.requests)
            connect(m, handler.replies, dispatcher.from_core[number])
        storing = self._add_storage(m, dispatcher, handlers[0]) if self.build.persistent else 0
        m.d.sync += self.learning.eq(Cat(handler.busy for handler in handlers).any())
        m.d.comb += self.busy.eq(dispatcher.busy | self.learning | storing)
        return m

    def _add_storage(self, m: Module, dispatcher: Dispatcher, handler: CommandHandler) -> Signal:
        m.submodules.storage = storage = Storage(self.build)
        m.submodules.timer = timer = SaveTimer(self.build)
        self.pass_pins(m, storage)
        # The two may lie far apart, and the dispatcher takes no request for three cycles.
        asked = Signal()
        m.d.sync += [asked.eq(dispatcher.save), storage.load.eq(dispatcher.load)]
        m.d.sync += handler.from_flash.eq(storage.busy)
        m.d.sync += [timer.restart.eq(storage.busy), timer.postpone.eq(handler.replacing)]
        m.d.comb += [
            timer.save_every.eq(handler.save_every),
            timer.stepped.eq(handler.stepped),
            storage.save.eq(asked | timer.due & ~dispatcher.busy),
            storage.rows_in_use.eq(handler.rows_in_use),
            dispatcher.flash_status.eq(storage.flash_status),
        ]
        with m.If(storage.busy):
            connect(m, storage.requests, handler.requests)
            connect(m, handler.replies, storage.replies)
        return storage.busy
