"""The whole design, with a short cut past its UART."""

from typing import Any

from amaranth import Module

from xcsfpga_hw.lib.ports import FlagIn, Sink, Source, merge
from xcsfpga_hw.link.records import Octet
from xcsfpga_hw.top import Top


class PipedTop(Top):
    """While `piped`, the line's bytes come from `pipe_in` and go to `pipe_out`, not by the pins."""

    piped: FlagIn
    pipe_in: Sink[Octet]
    pipe_out: Source[Octet]

    def elaborate(self, platform: Any) -> Module:
        m = super().elaborate(platform)
        with m.If(self.piped):
            merge(m, [self.pipe_in], m.submodules.deframer.octets)
            merge(m, [m.submodules.framer.octets], self.pipe_out)
        return m
