"""SELECT OFFSPRING."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import FITNESS_BITS, NOISE_BITS
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.arithmetic import draw, noise
from xcsfpga_hw.core.update_fitness import CANDIDATE
from xcsfpga_hw.pipeline import pipeline
from xcsfpga_hw.ports import Unit, csr, flow, wire

PARENTS = "parent_0 parent_1"


class Tournament(Unit):
    """Holds two tournaments at once. The fittest entrant wins, and the lowest slot wins a tie.

    In: `candidates`, a set. Out: `parents`, whose fields hold until the next set.
    Latency: none from the end of the set, or 1 cycle if pipelined. Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "tournament_bar",
            selection_rng=csr(build, "selection_rng"),
            candidates=In(flow(build, CANDIDATE)),
            parents=Out(flow(build, PARENTS)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = pipeline(m, self.candidates)
        draw(m, self.selection_rng, stage.member)
        bar = wire(m, self.tournament_bar - stage.log_numerosity, "bar")
        draws = (self.selection_rng.value[side * NOISE_BITS :] for side in range(2))
        stage = stage.then(self.build.pipelined, enters=Cat(noise(bits) >= bar for bits in draws))

        first = Signal(init=1)
        with m.If(stage.valid):
            m.d.sync += first.eq(stage.end)
        for side in range(2):
            best = Signal(FITNESS_BITS, name=f"best_{side}", reset_less=True)
            entered, enters = Signal(name=f"entered_{side}"), stage.enters[side]
            outranks = Mux(enters == entered, stage.fitness > best, enters)
            with m.If(stage.member & (first | outranks)):
                m.d.sync += [best.eq(stage.fitness), entered.eq(enters)]
                m.d.sync += self.parents.payload[f"parent_{side}"].eq(stage.slot)
        m.d.comb += self.parents.valid.eq(stage.ending)
        return m
