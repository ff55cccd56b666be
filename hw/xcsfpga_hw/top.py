"""The whole design, from pin to pin."""

from typing import Any

from amaranth import Cat, Module, Signal

from xcsfpga_hw.link.command_handler import CommandHandler
from xcsfpga_hw.link.deframer import Deframer
from xcsfpga_hw.link.dispatcher import Dispatcher
from xcsfpga_hw.link.framer import Framer
from xcsfpga_hw.link.uart import UartReceiver, UartTransmitter
from xcsfpga_hw.ports import (
    FlagOut,
    LineIn,
    LineOut,
    Unit,
    connect,
    feed,
)


class Top(Unit):
    """The cores behind one UART.

    In: `rx`. Out: `tx`; `busy`, while any request has work left; `learning`, while a core has;
    `fault`, a pulse for each request that is dropped.
    """

    rx: LineIn
    tx: LineOut
    busy: FlagOut
    learning: FlagOut
    fault: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build = self.build
        m.submodules.receiver = receiver = UartReceiver(build)
        m.submodules.deframer = deframer = Deframer(build)
        m.submodules.dispatcher = dispatcher = Dispatcher(build)
        m.submodules.framer = framer = Framer(build)
        m.submodules.transmitter = transmitter = UartTransmitter(build)
        feed(m, receiver.octets, deframer.octets)
        connect(m, deframer.requests, dispatcher.requests)
        connect(m, dispatcher.replies, framer.replies)
        connect(m, framer.octets, transmitter.octets)

        handlers = [CommandHandler(build) for _ in range(build.cores)]
        for number, handler in enumerate(handlers):
            m.submodules[f"handler_{number}"] = handler
            connect(m, dispatcher.to_core[number], handler.requests)
            connect(m, handler.replies, dispatcher.from_core[number])

        m.d.comb += [
            receiver.line.eq(self.rx),
            self.tx.eq(transmitter.line),
            dispatcher.damaged.eq(deframer.damaged),
        ]
        odd_damage = Signal()
        m.d.sync += [
            self.learning.eq(Cat(handler.busy for handler in handlers).any()),
            self.busy.eq(deframer.busy | dispatcher.busy | self.learning),
            odd_damage.eq(deframer.damaged[0]),
            self.fault.eq(odd_damage != deframer.damaged[0]),
        ]
        return m
