"""The test that opens RUN GA."""

from typing import Annotated, Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib.wiring import Out

from xcsfpga.formats import SET_SIZE_FRACTION, SET_SIZE_MAX, TIME_STAMP_BITS
from xcsfpga_hw.core.records import RuleToUpdate, Verdict
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlagOut, FlowIn, Input, PerShard, Setting, Unit, smaller


class GaTrigger(Unit):
    """Says whether the mean time since a set's last GA is above θ_GA, and how big the set is.
    With `points` the size is given as 0, which is the fraction of a point that children start with.

    In: `rules`, the action set; the step's `time_stamp`.
    Out: `verdict`, held until the next; `falling_due`, a pulse in the cycle before a `due` one.
    Latency: 3 cycles from the end of the set. Throughput: a rule a cycle in each shard.
    """

    theta_ga: Setting
    ga_off: Setting
    points: Setting
    rules: PerShard[FlowIn[RuleToUpdate]]
    time_stamp: Input
    verdict: Annotated[Verdict, Out, None]
    falling_due: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        first, *others = (self._sums(m, shard) for shard in range(self.build.shards))
        overdue = sum((each.overdue for each in others), first.overdue)
        size = sum((each.size for each in others), first.size)
        size = Stage(m, {}).then(bool(others), size=size).size
        m.d.comb += self.falling_due.eq(first.ending & (overdue >= 0) & ~self.ga_off)
        with m.If(first.ending):
            m.d.sync += [
                self.verdict.due.eq(self.falling_due),
                self.verdict.covering.eq(size == 0),
                self.verdict.set_size.eq(
                    Mux(self.points, 0, smaller(size, SET_SIZE_MAX)) << SET_SIZE_FRACTION
                ),
            ]
        return m

    def _sums(self, m: Module, shard: int) -> Stage:
        """At a set's end, the shard's `size` and how `overdue` it is."""
        stage = pipeline(m, self.rules[shard])
        stage = stage.then(False, valid=stage.valid & ~stage.searched_only & ~stage.wrong.any())
        size = Signal(len(stage.numerosity))
        with m.If(stage.member):
            m.d.sync += size.eq(size + stage.numerosity)

        age = (self.time_stamp - stage.time_stamp)[:TIME_STAMP_BITS]
        stage = stage.then(lateness=age - self.theta_ga)
        stage = stage.then(weighted=stage.lateness * stage.numerosity)

        # The sum starts at -1, so that the test "sum > 0" needs only the sign bit.
        overdue = Signal(signed(len(stage.weighted)), init=0 if shard else -1)
        with m.If(stage.ending):
            m.d.sync += [overdue.eq(overdue.init), size.eq(0)]
        with m.Elif(stage.valid):
            m.d.sync += overdue.eq(overdue + stage.weighted)
        return stage.then(False, size=size, overdue=overdue)
