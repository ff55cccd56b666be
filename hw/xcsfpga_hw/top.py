"""The whole design, from pin to pin."""

from dataclasses import replace
from typing import Any

from amaranth import Module, Signal

from xcsfpga_hw.flash.spi import FlashPins
from xcsfpga_hw.learners import Learners
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.ports import FlagOut, LineIn, LineOut, connect, feed
from xcsfpga_hw.link.deframer import Deframer
from xcsfpga_hw.link.framer import Framer
from xcsfpga_hw.link.line_switch import LineSwitch
from xcsfpga_hw.link.records import ReplyOctet, RequestOctet
from xcsfpga_hw.link.uart import UartReceiver, UartTransmitter


class Top(FlashPins):
    """The cores behind one UART or, with a `header_baud`, behind two that take turns.

    In: `rx` and `header_rx`. Out: `tx` and `header_tx`; `busy`, while any request has work left;
    `learning`, while a core has; `fault`, a pulse for each request that is dropped.
    """

    rx: LineIn
    tx: LineOut
    header_rx: LineIn
    header_tx: LineOut
    busy: FlagOut
    learning: FlagOut
    fault: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build = self.build
        m.submodules.receiver = receiver = UartReceiver(build)
        m.submodules.deframer = deframer = Deframer(build)
        m.submodules.learners = learners = Learners(build)
        m.submodules.framer = framer = Framer(build)
        m.submodules.transmitter = transmitter = UartTransmitter(build)
        # On a large chip the deframer's memory may be far from the cores.
        m.submodules.inbox = inbox = Buffer(build, RequestOctet, build.pipelined)
        m.submodules.outbox = outbox = Buffer(build, ReplyOctet, build.pipelined)
        inbox.between(m, deframer.requests, learners.requests)
        outbox.between(m, learners.replies, framer.replies)
        if build.header_baud:
            switch = self._add_header(m, deframer, learners, framer)
            feed(m, receiver.octets, switch.from_usb)
            connect(m, switch.to_usb, transmitter.octets)
        else:
            feed(m, receiver.octets, deframer.octets)
            connect(m, framer.octets, transmitter.octets)
            m.d.comb += self.header_tx.eq(1)
        self.pass_pins(m, learners)

        m.d.comb += [
            receiver.line.eq(self.rx),
            self.tx.eq(transmitter.line),
            self.learning.eq(learners.learning),
            learners.damaged.eq(deframer.damaged),
        ]
        odd_damage = Signal()
        m.d.sync += [
            self.busy.eq(deframer.busy | learners.busy),
            odd_damage.eq(deframer.damaged[0]),
            self.fault.eq(odd_damage != deframer.damaged[0]),
        ]
        return m

    def _add_header(
        self, m: Module, deframer: Deframer, learners: Learners, framer: Framer
    ) -> LineSwitch:
        slower = replace(self.build, baud=self.build.header_baud)
        m.submodules.header_receiver = receiver = UartReceiver(slower)
        m.submodules.header_transmitter = transmitter = UartTransmitter(slower)
        m.submodules.switch = switch = LineSwitch(self.build)
        feed(m, receiver.octets, switch.from_header)
        feed(m, switch.received, deframer.octets)
        connect(m, framer.octets, switch.replies)
        connect(m, switch.to_header, transmitter.octets)
        m.d.comb += [
            receiver.line.eq(self.header_rx),
            self.header_tx.eq(transmitter.line),
            deframer.switched.eq(switch.switched),
            learners.switched.eq(switch.switched),
        ]
        m.d.sync += switch.answering.eq(deframer.busy | learners.answering | framer.octets.valid)
        return switch
