"""DELETION VOTE, and the roulette of DELETE FROM POPULATION."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import DELETION_WINDOW, FITNESS_BITS, LOG_ONE, SET_SIZE_FRACTION
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.arithmetic import draw, log2, noise, normalise
from xcsfpga_hw.core.population import answer
from xcsfpga_hw.pipeline import pipeline
from xcsfpga_hw.ports import Unit, csr, fill, fires, flow, layout, load_csrs, stream


class DeletionSelector(Unit):
    """Picks a micro-classifier to delete, by roulette among the next few after the cursor.

    In: `order`, for two picks, or one if `single`; `rules`, the rule of each micro-classifier that
    `read` asks for. Out: `deletions`. A second pick waits until the first is taken.
    Latency: about 12 cycles, or 18 if pipelined. Throughput: a micro-classifier a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "population_size theta_del delta_penalty",
            cursor=csr(build, "cursor"),
            deletion_rng=csr(build, "deletion_rng"),
            order=In(flow(build, "single")),
            read=Out(flow(build, "index last")),
            rules=In(answer(build, "vote")),
            deletions=Out(stream(build, "index slot")),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipelined, cursor = self.build.pipelined, self.cursor.value
        left = Signal(range(2 * DELETION_WINDOW))
        m.d.comb += [
            self.read.payload.index.eq(cursor),
            self.read.payload.last.eq(left % DELETION_WINDOW == 0),
        ]
        with m.If(self.order.valid):
            windows = Mux(self.order.payload.single, DELETION_WINDOW - 1, 2 * DELETION_WINDOW - 1)
            m.d.sync += [left.eq(windows), self.read.valid.eq(1)]
        with m.Elif(self.read.valid):
            m.d.sync += [
                left.eq(left - 1),
                self.read.valid.eq(left != 0),
                cursor.eq(Mux(cursor + 1 == self.population_size, 0, cursor + 1)),
            ]
        load_csrs(m, self.cursor)

        stage = pipeline(m, self.rules)
        stage = stage.then(
            set_size=normalise(m, stage.set_size),
            fitness=normalise(m, stage.fitness),
            experienced=stage.experience > self.theta_del,
        )
        weakness = (FITNESS_BITS + SET_SIZE_FRACTION) * LOG_ONE - log2(stage.fitness)
        stage = stage.then(pipelined, crowding=log2(stage.set_size), weakness=weakness[:10])
        draw(m, self.deletion_rng, stage.valid)
        weak = stage.experienced & (stage.weakness > stage.crowding + self.delta_penalty)
        stage = stage.then(
            vote=Mux(weak, stage.weakness, stage.crowding), noise=noise(self.deletion_rng.value)
        )
        stage = stage.then(pipelined, score=stage.vote + stage.noise)

        leader: Any = Signal(layout(self.build, "index slot"), reset_less=True)
        highest = Signal(len(stage.score), reset_less=True)
        first, decided = Signal(init=1), Signal()
        with m.If(fires(self.deletions)):
            m.d.sync += self.deletions.valid.eq(0)
        with m.If(decided & ~self.deletions.valid):
            m.d.sync += fill(self.deletions, index=leader.index, slot=leader.slot)
            m.d.sync += [self.deletions.valid.eq(1), decided.eq(0)]
        with m.If(stage.valid):
            m.d.sync += [first.eq(stage.last), decided.eq(stage.last)]
            with m.If(first | (stage.score > highest)):
                m.d.sync += highest.eq(stage.score)
                m.d.sync += [leader.index.eq(stage.index), leader.slot.eq(stage.slot)]
        return m
