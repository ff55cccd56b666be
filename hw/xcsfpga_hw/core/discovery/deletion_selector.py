"""DELETION VOTE, and the roulette of DELETE FROM POPULATION."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga.formats import FITNESS_BITS, LOG_ONE, SET_SIZE_FRACTION
from xcsfpga_hw.core.records import Replacement, Vote
from xcsfpga_hw.lib.arithmetic import draw, log2, noise, normalise
from xcsfpga_hw.lib.pipeline import pipeline
from xcsfpga_hw.lib.ports import Csr, FlowIn, FlowOut, Setting, Unit


class DeletionSelector(Unit):
    """Picks a micro-classifier from each window by roulette, or the first if there is still room.
    With `points` there is no draw, and it picks the rule whose points are nearest to 0.

    In: `rules`, the rule of each micro-classifier in a window. Out: `picks`.
    Latency: 3 cycles from the window's last, or 5 if pipelined. Throughput: a rule a cycle.
    """

    delta_penalty: Setting
    points: Setting
    deletion_rng: Csr
    rules: FlowIn[Vote]
    picks: FlowOut[Replacement]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipelined = self.build.pipelined
        stage = pipeline(m, self.rules)
        sign, rest = stage.fitness[-1], stage.fitness[:-1]
        stage = stage.then(False, lightness=rest ^ (~sign).replicate(len(rest)))
        stage = stage.then(
            set_size=normalise(m, stage.set_size), fitness=normalise(m, stage.fitness)
        )
        weakness = (FITNESS_BITS + SET_SIZE_FRACTION) * LOG_ONE - log2(stage.fitness)
        stage = stage.then(pipelined, crowding=log2(stage.set_size), weakness=weakness[:10])
        draw(m, self.deletion_rng, stage.valid & stage.full & ~self.points)
        weak = stage.experienced & (stage.weakness > stage.crowding + self.delta_penalty)
        stage = stage.then(
            vote=Mux(weak, stage.weakness, stage.crowding), noise=noise(self.deletion_rng.value)
        )
        score = stage.vote + stage.noise
        if self.build.supervised:
            score = Mux(self.points, stage.lightness, score)
        stage = stage.then(pipelined, score=score)

        highest, first = Signal(len(stage.score), reset_less=True), Signal(init=1)
        m.d.sync += self.picks.valid.eq(stage.valid & stage.last)
        with m.If(stage.valid):
            m.d.sync += first.eq(stage.last)
            with m.If(first | stage.full & (stage.score > highest)):
                m.d.sync += [highest.eq(stage.score), self.picks.payload.replaces.eq(stage.index)]
        return m
