"""GENERATE PREDICTION ARRAY, and the greedy half of SELECT ACTION."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import FITNESS_BITS, FITNESS_MAX, INITIAL_PREDICTION, PAYOFF_BITS
from xcsfpga_hw.core.records import Forecast, Voter
from xcsfpga_hw.lib.pipeline import pipeline
from xcsfpga_hw.lib.ports import FlowIn, Setting, Source, Unit, wire


class Prediction(Unit):
    """Finds the fitness-weighted mean prediction of each action's set.

    When `supervised`, a payoff of 0 joins in with a whole weight.

    In: `rules`, a set for each action in turn, `last` on the last. A set may start only once the
    one before has left. Out: `forecasts`; the `last` has the best `action`, or else says that no
    rule `matched` and has the `fallback`.
    Latency: 21 cycles from the end of a set, or 22 if pipelined. Throughput: a rule a cycle.
    """

    supervised: Setting
    fallback: Setting
    untried_payoff: Setting
    rules: FlowIn[Voter]
    forecasts: Source[Forecast]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = pipeline(m, self.rules).then(self.build.pipelined)
        stage = stage.then(weight=stage.fitness * stage.numerosity)
        too_heavy = stage.weight[FITNESS_BITS:].any()
        stage = stage.then(weight=Mux(too_heavy, FITNESS_MAX, stage.weight[:FITNESS_BITS] | 1))
        stage = stage.then(weighted=stage.weight * stage.prediction)

        total = Signal(FITNESS_BITS + self.build.capacity.slot_bits)
        weighted = Signal(len(total) + PAYOFF_BITS)
        forecast, empty = self.forecasts.payload, Signal(init=1)
        left, action = Signal(range(PAYOFF_BITS)), Signal(len(forecast.action))
        best = Signal(PAYOFF_BITS)
        untried = self.untried_payoff if self.build.multi_step else INITIAL_PREDICTION

        with m.FSM():
            with m.State("SUM"):
                m.d.sync += [left.eq(PAYOFF_BITS - 1), forecast.last.eq(stage.last)]
                with m.If(stage.ending):
                    m.next = "DIVIDE"
                with m.Elif(stage.valid):
                    m.d.sync += [
                        total.eq(total + stage.weight),
                        weighted.eq(weighted + stage.weighted),
                        empty.eq(0),
                        forecast.matched.eq(1),
                    ]
                with m.Elif(empty & self.build.supervised):
                    m.d.sync += total.eq(self.supervised.replicate(FITNESS_BITS))
            with m.State("DIVIDE"):
                # Long division: the quotient's bits come in at the bottom as the dividend's leave.
                low, high = weighted[: PAYOFF_BITS - 1], weighted[PAYOFF_BITS - 1 :]
                rest = wire(m, high - total, "rest")
                m.d.sync += [
                    weighted.eq(Cat(~rest[-1], low, Mux(rest[-1], high, rest))),
                    left.eq(left - 1),
                ]
                with m.If(left == 0):
                    m.next = "HOLD"
            with m.State("HOLD"):
                m.d.sync += forecast.payoff.eq(Mux(empty & ~self.supervised, untried, weighted))
                m.next = "COMPARE"
            with m.State("COMPARE"):
                with m.If(forecast.payoff > best):
                    m.d.sync += [best.eq(forecast.payoff), forecast.action.eq(action)]
                with m.If(forecast.last & ~forecast.matched):
                    m.d.sync += forecast.action.eq(self.fallback)
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.forecasts.valid.eq(1)
                with m.If(self.forecasts.ready):
                    m.d.sync += [total.eq(0), weighted.eq(0), empty.eq(1), action.eq(action + 1)]
                    with m.If(forecast.last):
                        m.d.sync += Cat(action, best, forecast.action, forecast.matched).eq(0)
                    m.next = "SUM"
        return m
