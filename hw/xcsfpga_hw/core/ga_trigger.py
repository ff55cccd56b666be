"""The test that opens RUN GA."""

from typing import Any

from amaranth import Module, Signal, signed
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import SET_SIZE_FRACTION, SET_SIZE_MAX, TIME_STAMP_BITS
from xcsfpga_hw.build import Build
from xcsfpga_hw.pipeline import pipeline
from xcsfpga_hw.ports import Unit, flow, smaller


class GaTrigger(Unit):
    """Says whether the mean time since a set's last GA is above θ_GA, and how big the set is.

    In: `rules`, the action set. Out: `verdict`, whose fields hold until the next one.
    Latency: 3 cycles from the end of the set. Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "time theta_ga",
            rules=In(flow(build, "end numerosity time_stamp")),
            verdict=Out(flow(build, "due set_size")),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = pipeline(m, self.rules)
        size = Signal(len(stage.numerosity))
        with m.If(stage.member):
            m.d.sync += size.eq(size + stage.numerosity)

        age = (self.time - stage.time_stamp)[:TIME_STAMP_BITS]
        stage = stage.then(lateness=age - self.theta_ga)
        stage = stage.then(weighted=stage.lateness * stage.numerosity)

        # The sum starts at -1, so that the test "sum > 0" needs only the sign bit.
        overdue = Signal(signed(len(stage.weighted)), init=-1)
        m.d.sync += self.verdict.valid.eq(stage.ending)
        with m.If(stage.ending):
            m.d.sync += [
                self.verdict.payload.due.eq(overdue >= 0),
                self.verdict.payload.set_size.eq(smaller(size, SET_SIZE_MAX) << SET_SIZE_FRACTION),
                overdue.eq(overdue.init),
                size.eq(0),
            ]
        with m.Elif(stage.valid):
            m.d.sync += overdue.eq(overdue + stage.weighted)
        return m
