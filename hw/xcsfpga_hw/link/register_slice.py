"""A register on a stream."""

from typing import Any

from amaranth import Module
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.ports import Unit, stream


class RegisterSlice(Unit):
    """Registers the data and both handshake wires, so that no timing path crosses it.

    Latency: 1 cycle. Throughput: an item every 2 cycles.
    """

    def __init__(self, build: Build, fields: str) -> None:
        super().__init__(build, source=In(stream(build, fields)), sink=Out(stream(build, fields)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.source.ready.eq(~self.sink.valid)
        with m.If(~self.sink.valid):
            m.d.sync += [
                self.sink.valid.eq(self.source.valid),
                self.sink.payload.eq(self.source.payload),
            ]
        with m.Elif(self.sink.ready):
            m.d.sync += self.sink.valid.eq(0)
        return m
