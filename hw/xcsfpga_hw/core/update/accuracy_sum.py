"""The first half of UPDATE FITNESS."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from xcsfpga.formats import BIN_ORDERS, BIN_SHIFT, LOG_FRACTION, PENALTY_BITS, PENALTY_LIMIT
from xcsfpga_hw.core.records import Accuracy, Totals
from xcsfpga_hw.lib.arithmetic import log2, mantissa, normalise
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlowIn, FlowOut, Input, PerShard, Unit, wire


class AccuracySum(Unit):
    """Adds up κ times numerosity. Only the terms of the top two bins count, so no order matters.

    In: `accuracies`, a set; its `set_size`, at its end. Out: `totals`, which hold until the next.
    Latency: 3 cycles from the end of the set, or 6 if pipelined.
    Throughput: a rule a cycle in each shard, and a set every 6 cycles.
    """

    accuracies: PerShard[FlowIn[Accuracy]]
    set_size: Input
    totals: FlowOut[Totals]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipelined, totals = self.build.pipelined, self.totals.payload
        shards = [self._binned(m, pipeline(m, port)) for port in self.accuracies]
        parts = [each.low + Cat(Const(0, BIN_ORDERS), each.high) for each in shards]
        top = shards[0].top
        if len(shards) > 1:
            lead = wire(m, shards[0].top - shards[1].top, "lead")
            top = Mux(lead[-1], shards[1].top, top)
            parts = [
                Mux(lead[-1], Mux(lead == -1, shards[0].high, 0), parts[0]),
                Mux(lead > 0, Mux(lead == 1, shards[1].high, 0), parts[1]),
            ]
        named = {f"part_{shard}": part for shard, part in enumerate(parts)}
        stage = shards[0].then(pipelined, valid=shards[0].ending, top=top, **named)
        total: Any = sum(getattr(stage, name) for name in named)
        stage = stage.then(
            pipelined, total=total[BIN_ORDERS:][: len(shards[0].high) + len(parts) - 1]
        )
        stage = stage.then(pipelined, total=normalise(m, stage.total))
        log = wire(m, log2(stage.total), "log")
        orders = log[LOG_FRACTION:] + (stage.top * BIN_ORDERS - LOG_FRACTION)
        m.d.sync += self.totals.valid.eq(stage.valid)
        with m.If(stage.valid):
            m.d.sync += totals.log_sum.eq(Cat(log[:LOG_FRACTION], orders))
        if self.build.overlapped:
            with m.If(self.accuracies[0].valid & self.accuracies[0].payload.end):
                m.d.sync += totals.set_size.eq(self.set_size)
        else:
            m.d.comb += totals.set_size.eq(self.set_size)
        return m

    def _binned(self, m: Module, stage: Stage) -> Stage:
        """At a set's end, a shard's `top` bin, its sum `high`, and `low` for the bin below."""
        term = (PENALTY_LIMIT + stage.log_numerosity - stage.penalty)[: PENALTY_BITS + 1]
        stage = stage.then(term=term)
        own, top = stage.term[BIN_SHIFT:], Signal(len(term) - BIN_SHIFT)
        rise = wire(m, own - top, "rise")
        with m.If(stage.valid & (stage.end | ~rise[-1])):
            m.d.sync += top.eq(Mux(stage.end, 0, own))
        stage = stage.then(
            top=top,
            leads=~rise[-1],
            rises=~rise[-1] & rise.any(),
            rises_by_one=rise == 1,
            trails_by_one=rise == -1,
            addend=mantissa(stage.term) << stage.term[LOG_FRACTION:BIN_SHIFT],
        )

        bits = len(stage.addend) + (self.build.shard_slots - 1).bit_length()
        high, low = Signal(bits), Signal(bits)
        with m.If(stage.ending):
            m.d.sync += [high.eq(0), low.eq(0)]
        with m.Elif(stage.valid & stage.leads):
            m.d.sync += high.eq(Mux(stage.rises, stage.addend, high + stage.addend))
            with m.If(stage.rises):
                m.d.sync += low.eq(Mux(stage.rises_by_one, high, 0))
        with m.Elif(stage.valid & stage.trails_by_one):
            m.d.sync += low.eq(low + stage.addend)
        return stage.then(False, high=high, low=low)
