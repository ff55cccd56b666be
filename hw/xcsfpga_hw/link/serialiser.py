"""From forecasts to bytes."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from xcsfpga.protocol import UNMATCHED
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.prediction import FORECAST
from xcsfpga_hw.ports import Unit, stream


class Serialiser(Unit):
    """Writes each payoff, low byte first, if `with_payoffs`, and a decision after the last.

    In: `forecasts`. Out: `octets`. Latency: 1 cycle. Throughput: a forecast every 3 to 5 cycles.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            with_payoffs=In(1),
            forecasts=In(stream(build, FORECAST)),
            octets=Out(stream(build, "byte")),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        forecast, byte = self.forecasts.payload, self.octets.payload.byte
        with m.FSM():
            with m.State("WAIT"), m.If(self.forecasts.valid):
                m.next = "DECISION"
                with m.If(self.with_payoffs):
                    m.next = "LOW"
            for state, part, following in (
                ("LOW", forecast.payoff[:8], "HIGH"),
                ("HIGH", forecast.payoff[8:], "DECISION"),
            ):
                with m.State(state):
                    m.d.comb += [self.octets.valid.eq(1), byte.eq(part)]
                    with m.If(self.octets.ready):
                        m.next = following
            with m.State("DECISION"):
                m.d.comb += self.octets.valid.eq(forecast.last)
                m.d.comb += byte.eq(forecast.action | Mux(forecast.matched, 0, UNMATCHED))
                with m.If(self.octets.ready | ~forecast.last):
                    m.next = "RELEASE"
            with m.State("RELEASE"):
                m.d.comb += self.forecasts.ready.eq(1)
                m.next = "WAIT"
        return m
