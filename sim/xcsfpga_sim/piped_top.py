"""The whole design, with a short cut past its UART."""

from typing import Any

from amaranth import Module

from xcsfpga_hw.lib.ports import FlagIn, Sink, Source, merge
from xcsfpga_hw.link.records import Octet
from xcsfpga_hw.top import Top


class PipedTop(Top):
    """While `piped`, USB's bytes come from `pipe_in` and go to `pipe_out`, not by the pins.

    `overdue` ends USB's hold on the link, whose half a second would take minutes to simulate.
    """

    piped: FlagIn
    overdue: FlagIn
    pipe_in: Sink[Octet]
    pipe_out: Source[Octet]

    def elaborate(self, platform: Any) -> Module:
        m = super().elaborate(platform)
        taken, given = m.submodules.deframer.octets, m.submodules.framer.octets
        if self.build.header_baud:
            switch = m.submodules.switch
            taken, given = switch.from_usb, switch.to_usb
            m.d.comb += switch.overdue.eq(self.overdue)
        with m.If(self.piped):
            merge(m, [self.pipe_in], taken)
            merge(m, [given], self.pipe_out)
        return m
