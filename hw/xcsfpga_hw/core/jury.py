"""Predictions in which one rule speaks for a whole group."""

from functools import reduce
from operator import add
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import DECISIVE, PAYOFF_BITS
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.prediction import FORECAST
from xcsfpga_hw.pipeline import Stage, pipeline
from xcsfpga_hw.ports import Unit, flow, stream, wire

EVIDENCE = "end care value action prediction fitness experience"
COUNTED_TOGETHER = 8


class Jury(Unit):
    """Lets each juror's best rule vote. `xcsfpga.reference.jury` says how.

    In: `rules`, one set for all actions; `situation`, taken while `listening`.
    Out: `forecasts`, each action's votes, as `Prediction` gives them.
    Latency: 6 cycles from the end of the set, and 3 for each action. Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "last_action",
            situation=In(build.capacity.inputs),
            listening=In(1),
            rules=In(flow(build, EVIDENCE)),
            forecasts=Out(stream(build, FORECAST)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ballot, forecast = self._ballots(m), self.forecasts.payload
        votes = Array(
            Signal(PAYOFF_BITS, name=f"votes_{n}") for n in range(1 << len(forecast.action))
        )
        turn, best, has_voted = Signal.like(self.last_action), Signal(PAYOFF_BITS), Signal()
        tally = wire(m, votes[Mux(ballot.valid, ballot.action, turn)], "tally")
        with m.If(ballot.valid & ~forecast.matched):
            m.d.sync += [
                votes[ballot.action].eq(tally + ballot.weight),
                forecast.matched.eq(ballot.decisive & ~has_voted),
                has_voted.eq(1),
            ]
        with m.FSM():
            with m.State("VOTE"), m.If(ballot.closing):
                m.next = "COUNT"
            with m.State("COUNT"):
                m.d.sync += [forecast.payoff.eq(tally), forecast.last.eq(turn == self.last_action)]
                m.next = "COMPARE"
            with m.State("COMPARE"):
                with m.If(forecast.payoff > best):
                    m.d.sync += [best.eq(forecast.payoff), forecast.action.eq(turn)]
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.forecasts.valid.eq(1)
                with m.If(self.forecasts.ready & forecast.last):
                    m.d.sync += Cat(
                        *votes, turn, best, has_voted, forecast.action, forecast.matched
                    ).eq(0)
                    m.next = "VOTE"
                with m.Elif(self.forecasts.ready):
                    m.d.sync += turn.eq(turn + 1)
                    m.next = "COUNT"
        return m

    def _ballots(self, m: Module) -> Stage:
        situation = Signal(len(self.situation), reset_less=True)
        with m.If(self.listening):
            m.d.sync += situation.eq(self.situation)
        stage = pipeline(m, self.rules)
        wrong = wire(m, (situation ^ stage.value) & stage.care, "wrong")
        counts = {
            f"count_{low}": reduce(add, wrong[low : low + COUNTED_TOGETHER])[:4]
            for low in range(0, len(wrong), COUNTED_TOGETHER)
        }
        stage = stage.then(**counts)
        stage = stage.then(
            distance=reduce(add, (getattr(stage, name) for name in counts))[
                : len(wrong).bit_length()
            ]
        )
        stage = stage.then(score=stage.prediction - stage.distance)

        juror, score, action, weight = (
            Signal(getattr(stage, name).shape(), name=f"leading_{name}", reset_less=True)
            for name in ("experience", "score", "action", "fitness")
        )
        seated = Signal()
        changing = wire(m, ~seated | stage.end | (stage.experience != juror), "changing")
        with m.If(stage.valid):
            m.d.sync += [seated.eq(~stage.end), juror.eq(stage.experience)]
            with m.If(changing | (stage.score > score)):
                m.d.sync += [
                    score.eq(stage.score),
                    action.eq(stage.action),
                    weight.eq(stage.fitness),
                ]
        return stage.then(
            valid=stage.valid & seated & changing,
            closing=stage.ending,
            action=action,
            weight=weight,
            decisive=score >= DECISIVE,
        )
