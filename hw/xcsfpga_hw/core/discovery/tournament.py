"""SELECT OFFSPRING."""

from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import Out

from xcsfpga.formats import CHILD_FITNESS_SHIFT, NOISE_BITS, POINTS_MAX
from xcsfpga_hw.core.records import Candidate, Parents
from xcsfpga_hw.lib.arithmetic import log2, noise, normalise
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlagIn, FlagOut, FlowIn, Setting, Unit, fields_of, register


class Tournament(Unit):
    """Chooses two parents at once. The highest rank wins, and the lowest slot wins a tie.

    In a tournament the fittest entrant ranks highest. With `roulette`, a rank is the logarithm of
    fitness times numerosity, plus noise. With `points`, the entrant with the most ranks highest, or
    that with the fewest if the sum is `falling`, and the children get none.

    In: `candidates`, a set. Out: `parents`, with what their children inherit, until the next set;
    `drawing`, which must advance `selection_rng`.
    Latency: 1 cycle from the end of the set, or 4 if the build has roulette.
    Throughput: a rule a cycle.
    """

    roulette: Setting
    selection_rng: Setting
    points: Setting
    falling: FlagIn
    candidates: FlowIn[Candidate]
    drawing: FlagOut
    parents: Annotated[Parents, Out, None]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage, parents, first = self._ranked(m), self.parents, Signal(init=1)
        with m.If(stage.valid):
            m.d.sync += first.eq(stage.end)
        one, other = (register(self.build, Candidate, f"leader_{side}") for side in range(2))
        for side, leader in enumerate((one, other)):
            rank = getattr(stage, f"rank_{side}")
            highest = Signal(len(rank), reset_less=True)
            with m.If(stage.member & (first | (rank > highest))):
                m.d.sync += highest.eq(rank)
                m.d.sync += [field.eq(getattr(stage, n)) for n, field in fields_of(leader).items()]
        m.d.comb += [
            parents.parent_0.eq(one.slot),
            parents.parent_1.eq(other.slot),
            parents.could_subsume_0.eq(one.could_subsume),
            parents.could_subsume_1.eq(other.could_subsume),
            parents.experienced_0.eq(one.experienced),
            parents.experienced_1.eq(other.experienced),
        ]
        m.d.sync += [
            parents.fitness.eq(
                Mux(self.points, 0, one.fitness + other.fitness >> 1 + CHILD_FITNESS_SHIFT)
            ),
            parents.log_error.eq(one.log_error + other.log_error >> 1),
        ]
        return m

    def _ranked(self, m: Module) -> Stage:
        stage, spins = pipeline(m, self.candidates), self.build.roulette
        flipped = Mux(self.points, Mux(self.falling, POINTS_MAX, POINTS_MAX + 1), 0)
        stage = stage.then(False, merit=stage.fitness ^ flipped)
        if spins:
            m.d.comb += self.drawing.eq(stage.member)
            draws = {f"draw_{n}": self.selection_rng.word_select(n, NOISE_BITS) for n in range(2)}
            stage = stage.then(normalised=normalise(m, stage.fitness), **draws)
            stage = stage.then(
                weight=log2(stage.normalised) + stage.enters,
                noise_0=noise(stage.draw_0),
                noise_1=noise(stage.draw_1),
            )
        ranks = {}
        for side in range(2):
            rank: Any = Cat(stage.merit, stage.enters[side])
            if spins:
                rank = Mux(self.roulette, stage.weight + getattr(stage, f"noise_{side}"), rank)
            ranks[f"rank_{side}"] = rank
        return stage.then(spins, **ranks)
