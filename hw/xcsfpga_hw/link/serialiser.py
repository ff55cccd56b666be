"""From forecasts to bytes."""

from typing import Any

from amaranth import Module, Mux

from xcsfpga.protocol import UNMATCHED
from xcsfpga_hw.core.records import Forecast
from xcsfpga_hw.lib.ports import FlagIn, Sink, Source, Unit
from xcsfpga_hw.link.records import Octet


class Serialiser(Unit):
    """Writes each payoff, low byte first, if `with_payoffs`, and a decision after the last.

    In: `forecasts`. Out: `octets`. Latency: 1 cycle. Throughput: a forecast every 3 to 5 cycles,
    or each cycle if nothing of it is written.
    """

    with_payoffs: FlagIn
    forecasts: Sink[Forecast]
    octets: Source[Octet]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        forecast, byte = self.forecasts.payload, self.octets.payload.byte
        with m.FSM():
            with m.State("WAIT"), m.If(self.forecasts.valid):
                with m.If(self.with_payoffs):
                    m.next = "LOW"
                with m.Elif(forecast.last):
                    m.next = "DECISION"
                with m.Else():
                    m.d.comb += self.forecasts.ready.eq(1)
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
