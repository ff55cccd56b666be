"""The second half of UPDATE FITNESS."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import FITNESS_BITS, FITNESS_MAX, LOG_FRACTION, LOG_ONE, PENALTY_LIMIT
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.arithmetic import approach, log2, mantissa, normalise
from xcsfpga_hw.core.population import answer, change
from xcsfpga_hw.pipeline import pipeline
from xcsfpga_hw.ports import Unit, flow, widths

CANDIDATE = "slot end fitness log_numerosity"


class UpdateFitness(Unit):
    """Moves each fitness towards the rule's share of the accuracy, and its set size estimate.

    In: `rules`, the action set again; `log_sum` and `set_size` of the whole set.
    Out: `updated`, and the same rules as `candidates` for parenthood.
    Latency: 3 cycles, or 5 if pipelined. Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "beta",
            rules=In(answer(build, "fitness")),
            log_sum=In(widths(build)["log_sum"]),
            set_size=In(widths(build)["set_size"]),
            updated=Out(change(build, "fitness")),
            candidates=Out(flow(build, CANDIDATE)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = pipeline(m, self.rules)

        whole = PENALTY_LIMIT + FITNESS_BITS * LOG_ONE
        stage = stage.then(
            self.build.pipelined,
            log_share=whole - self.log_sum - stage.penalty,
            numerosity=normalise(m, stage.numerosity),
        )

        scale = stage.log_share[LOG_FRACTION:]
        share = (mantissa(stage.log_share) << scale[:4])[LOG_FRACTION:][:FITNESS_BITS]
        stage = stage.then(
            share=Mux(scale[-1], 0, Mux(scale >= FITNESS_BITS, FITNESS_MAX, share)),
            log_numerosity=log2(stage.numerosity),
        )

        stage = approach(
            stage,
            self.build.pipelined,
            fitness=(stage.share, self.beta),
            set_size=(self.set_size, self.beta),
        )
        stage.drive(self.updated, valid=stage.member)
        stage.drive(self.candidates)
        return m
