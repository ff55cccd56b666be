"""The multi-step parts of RUN EXPERIMENT and SELECT ACTION."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import CHANCE_BITS, PAYOFF_BITS, PAYOFF_MAX, RATE_BITS, Phase
from xcsfpga_hw.core.records import Forecast, Observation, Sample
from xcsfpga_hw.lib.arithmetic import draw, mask_up_to
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlagOut,
    FlowIn,
    Output,
    Setting,
    Sink,
    Source,
    Unit,
    fill,
    wire,
)


class Agent(Unit):
    """Rewards the previous action with its reward plus γ × the best payoff, and picks the next.

    In: `observations`; `forecasts`, which answer its own query while it is `predicting`;
    `forget`, which clears the previous situation and action.
    Out: `samples`; `action`, which is valid once it is no longer `busy`.
    Latency: a prediction and about 9 cycles. The learning step goes on after that.
    """

    last_action: Setting
    gamma: Setting
    p_explore: Setting
    explore_rng: Csr
    observations: Sink[Observation]
    samples: Source[Sample]
    forecasts: FlowIn[Forecast]
    forget: FlagIn
    predicting: FlagOut
    action: Output
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        seen, forecast, bits = (
            self.observations.payload,
            self.forecasts.payload,
            self.explore_rng.value,
        )
        previous, greedy = Signal(len(seen.situation), reset_less=True), Signal.like(self.action)
        best, drawing = Signal(PAYOFF_BITS), Signal()
        draw(m, self.explore_rng, drawing)
        discounted = Stage(m, {}).then(product=best * self.gamma).product[RATE_BITS:]
        total = (
            Stage(m, {}).then(total=Cat(seen.reward, seen.negative).as_signed() + discounted).total
        )

        def send(**values: Any) -> None:
            m.d.sync += [
                self.samples.valid.eq(1),
                *fill(self.samples, label=self.action, directed=1, **values),
            ]

        with m.If(self.samples.ready):
            m.d.sync += self.samples.valid.eq(0)
        with m.FSM() as fsm:
            with m.State("WAIT"), m.If(self.observations.valid & ~self.samples.valid):
                m.d.sync += best.eq(0)
                m.next = "DISCOUNT"
                with m.If(seen.phase != Phase.TERMINATE):
                    send(situation=seen.situation, predict=1, reward=0)
                    m.d.sync += self.predicting.eq(1)
                    m.next = "PREDICT"
            with m.State("PREDICT"), m.If(self.forecasts.valid):
                with m.If(forecast.payoff > best):
                    m.d.sync += best.eq(forecast.payoff)
                with m.If(forecast.last):
                    m.d.sync += [greedy.eq(forecast.action), self.predicting.eq(0)]
                    m.next = "DISCOUNT"
            with m.State("DISCOUNT"):
                m.next = "ADD"
            with m.State("ADD"):
                m.next = "PAY"
            with m.State("PAY"):
                with m.If(seen.phase != Phase.BEGIN):
                    send(
                        situation=previous,
                        predict=0,
                        reward=Mux(total[-1], 0, Mux(total[PAYOFF_BITS], PAYOFF_MAX, total)),
                    )
                m.d.sync += previous.eq(seen.situation)
                m.next = "RELEASE"
                with m.If(seen.phase.matches(Phase.BEGIN, Phase.CONTINUE)):
                    m.next = "CHOOSE"
            with m.State("CHOOSE"):
                m.d.comb += drawing.eq(1)
                m.d.sync += self.action.eq(greedy)
                m.next = "RELEASE"
                with m.If(bits[:CHANCE_BITS] < self.p_explore):
                    m.next = "EXPLORE"
            with m.State("EXPLORE"):
                choice = wire(m, bits[: len(self.action)] & mask_up_to(self.last_action), "choice")
                m.d.comb += drawing.eq(1)
                m.d.sync += self.action.eq(choice)
                with m.If(choice <= self.last_action):
                    m.next = "RELEASE"
            with m.State("RELEASE"):
                m.d.comb += self.observations.ready.eq(1)
                m.next = "WAIT"
        with m.If(self.forget):
            m.d.sync += [previous.eq(0), self.action.eq(0)]
        m.d.comb += self.busy.eq(~fsm.ongoing("WAIT"))
        return m
