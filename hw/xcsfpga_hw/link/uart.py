"""The UART: 8 data bits, no parity, 1 stop bit."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.cdc import FFSynchronizer

from xcsfpga_hw.lib.ports import FlowOut, LineIn, LineOut, Sink, Unit, fires
from xcsfpga_hw.link.records import Octet

FRAME_BITS = 10


class UartReceiver(Unit):
    """In: `line`. Out: `octets`, in the middle of the stop bit. Throughput: the line's.

    A start bit must still be low at its middle. A byte with no stop bit is dropped.
    """

    line: LineIn
    octets: FlowOut[Octet]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, byte = Signal(init=1), self.octets.payload.byte
        m.submodules.synchroniser = FFSynchronizer(self.line, line, init=1)
        timer, left = Signal(range(self.build.bit_cycles)), Signal(range(FRAME_BITS + 1))
        m.d.sync += [timer.eq(timer - 1), self.octets.valid.eq(0)]
        with m.If(left == 0):
            with m.If(~line):
                m.d.sync += [timer.eq(self.build.bit_cycles // 2 - 1), left.eq(FRAME_BITS)]
        with m.Elif(timer == 0):
            m.d.sync += [timer.eq(self.build.bit_cycles - 1), left.eq(left - 1)]
            with m.If(left == 1):
                m.d.sync += self.octets.valid.eq(line)
            with m.Elif((left == FRAME_BITS) & line):
                m.d.sync += left.eq(0)
            with m.Else():
                m.d.sync += byte.eq(Cat(byte[1:], line))
        return m


class UartTransmitter(Unit):
    """In: `octets`. Out: `line`. Latency: 1 cycle. Throughput: a byte in 10 bits and a cycle."""

    octets: Sink[Octet]
    line: LineOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer, left = Signal(range(self.build.bit_cycles)), Signal(range(FRAME_BITS + 1))
        byte = Signal(8, reset_less=True)
        m.d.comb += self.octets.ready.eq(left == 0)
        m.d.sync += timer.eq(timer - 1)
        with m.If(fires(self.octets)):
            m.d.sync += [self.line.eq(0), byte.eq(self.octets.payload.byte), left.eq(FRAME_BITS)]
            m.d.sync += timer.eq(self.build.bit_cycles - 1)
        with m.Elif((left != 0) & (timer == 0)):
            m.d.sync += [Cat(self.line, byte).eq(Cat(byte, 1)), left.eq(left - 1)]
            m.d.sync += timer.eq(self.build.bit_cycles - 1)
        return m
