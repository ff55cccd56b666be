"""Prediction by weighted vote, for the rules of the learners other than XCS."""

from functools import reduce
from operator import add
from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import EARLY_EXIT_SCORE, PAYOFF_BITS, Voting
from xcsfpga_hw.core.records import Forecast, Voter
from xcsfpga_hw.lib.arithmetic import mask_below
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlowIn, Input, Setting, Source, Unit, fires, wire
from xcsfpga_hw.lib.tally import tally

COUNTED_TOGETHER = 8


class EnsembleVote(Unit):
    """Lets each voter's best rule vote. `xcsfpga.reference.ensemble` says how.

    In: `rules`, one set for all actions; the `situation`, which holds until it is answered.
    Its inputs that are not in use may hold anything.
    Out: `forecasts`, each action's votes, as `Prediction` gives them.
    Latency: 8 cycles from the end of the set, or 9 past 64 inputs, and 3 for each action.
    Throughput: a rule a cycle.
    """

    inputs: Setting
    last_action: Setting
    voting: Setting
    situation: Input
    rules: FlowIn[Voter]
    forecasts: Source[Forecast]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ballot, forecast = self._ballots(m), self.forecasts.payload
        turn, best, has_voted = Signal.like(self.last_action), Signal(PAYOFF_BITS), Signal()
        voting, answered = wire(m, ballot.valid & ~forecast.matched, "voting"), Signal()
        with m.If(voting):
            m.d.sync += [
                forecast.matched.eq(ballot.early_exit & ~has_voted),
                has_voted.eq(1),
            ]
        # Between ballots it shows the votes of the action whose `turn` it is.
        counted = Stage(m, {"starting": answered, "valid": voting}).then(
            False, action=Mux(voting, ballot.action, turn), addend=Mux(voting, ballot.weight, 0)
        )
        [counted] = tally(m, self.build, [counted], PAYOFF_BITS)
        m.d.sync += answered.eq(fires(self.forecasts) & forecast.last)
        with m.FSM():
            with m.State("VOTE"), m.If(Stage(m, {"valid": ballot.closing}).after(2).valid):
                m.next = "COUNT"
            with m.State("COUNT"):
                m.d.sync += [
                    forecast.payoff.eq(counted.total),
                    forecast.last.eq(turn == self.last_action),
                    turn.eq(turn + 1),
                ]
                m.next = "COMPARE"
            with m.State("COMPARE"):
                with m.If(forecast.payoff > best):
                    m.d.sync += [best.eq(forecast.payoff), forecast.action.eq(counted.action)]
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.forecasts.valid.eq(1)
                with m.If(self.forecasts.ready & forecast.last):
                    m.d.sync += Cat(turn, best, has_voted, forecast.action, forecast.matched).eq(0)
                    m.next = "VOTE"
                with m.Elif(self.forecasts.ready):
                    m.next = "COUNT"
        return m

    def _ballots(self, m: Module) -> Stage:
        situation = Signal(len(self.situation), reset_less=True)
        m.d.sync += situation.eq(self.situation)
        stage = pipeline(m, self.rules)
        # With NEAREST a rule's `care` holds its value. Otherwise only rules that match come here.
        measured = Stage(m, {}).then(inputs=Mux(self.voting == Voting.NEAREST, self.inputs, 0))
        measured = measured.then(mask=mask_below(measured.inputs, len(situation)))
        wrong = wire(m, (situation ^ stage.care[: len(situation)]) & measured.mask, "wrong")
        terms = list(wrong)
        while len(terms) > 1:
            sums = {
                f"count_{low}": reduce(add, terms[low : low + COUNTED_TOGETHER])[
                    : len(terms[0]) + 3
                ]
                for low in range(0, len(terms), COUNTED_TOGETHER)
            }
            stage = stage.then(**sums)
            terms = [getattr(stage, name) for name in sums]
        stage = stage.then(False, distance=terms[0][: len(wrong).bit_length()])
        stage = stage.then(score=stage.prediction - stage.distance)

        voter, score, action, weight = (
            Signal(getattr(stage, name).shape(), name=f"leading_{name}", reset_less=True)
            for name in ("experience", "score", "action", "fitness")
        )
        in_voter = Signal()
        changing = wire(m, ~in_voter | stage.end | (stage.experience != voter), "changing")
        with m.If(stage.valid):
            m.d.sync += [in_voter.eq(~stage.end), voter.eq(stage.experience)]
            with m.If(changing | (stage.score > score)):
                m.d.sync += [
                    score.eq(stage.score),
                    action.eq(stage.action),
                    weight.eq(stage.fitness),
                ]
        return stage.then(
            valid=stage.valid & in_voter & changing,
            closing=stage.ending,
            action=action,
            weight=weight,
            early_exit=score >= EARLY_EXIT_SCORE,
        )
