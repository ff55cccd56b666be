"""The first half of UPDATE FITNESS."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from xcsfpga.formats import ACCURACY_SUM_POINT, LOG_FRACTION, LOG_ONE, PENALTY_BITS, PENALTY_LIMIT
from xcsfpga_hw.core.records import Accuracy, Totals
from xcsfpga_hw.lib.arithmetic import log2, mantissa, normalise
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlowIn, FlowOut, Input, Unit, wire


class AccuracySum(Unit):
    """Adds up κ times numerosity in floating point.

    In: `accuracies`, a set; its `set_size`. Out: `totals`, which hold until the next set starts.
    Latency: 3 cycles from the end of the set, or 6 if pipelined. Throughput: a rule a cycle.
    """

    accuracies: FlowIn[Accuracy]
    set_size: Input
    totals: FlowOut[Totals]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipelined = self.build.pipelined
        stage = pipeline(m, self.accuracies)
        first = Signal(init=1)
        with m.If(stage.valid):
            m.d.sync += first.eq(stage.end)
        term = (PENALTY_LIMIT + stage.log_numerosity - stage.penalty)[: PENALTY_BITS + 1]
        stage = stage.then(term=term, first=first)

        scale = stage.term[LOG_FRACTION:]
        exponent = Signal(len(scale))
        rise, drop = wire(m, scale - exponent, "rise"), wire(m, exponent - scale, "drop")
        leads = wire(m, stage.first | drop[-1], "leads")
        with m.If(stage.member & leads):
            m.d.sync += exponent.eq(scale)
        stage = stage.then(
            rise=Mux(stage.first, 31, Mux(leads, _saturate(rise, 5), 0)),
            drop=Mux(leads, 0, _saturate(drop, 4)),
            mantissa=mantissa(stage.term),
        )

        addend = Cat(Const(0, ACCURACY_SUM_POINT - LOG_FRACTION), stage.mantissa) >> stage.drop
        stage = stage.then(pipelined, addend=addend)

        total = Signal(len(addend) + self.build.capacity.slot_bits, reset_less=True)
        with m.If(stage.member):
            m.d.sync += total.eq((total >> stage.rise) + stage.addend)

        result = Stage(m, {}).then(pipelined, total=normalise(m, total))
        result = result.then(pipelined, log=log2(result.total))
        result = result.then(log_sum=result.log + (exponent - ACCURACY_SUM_POINT) * LOG_ONE)
        summed = Stage(m, {"valid": stage.ending}).then(pipelined).then(pipelined).then()
        result.drive(self.totals, valid=summed.valid, set_size=self.set_size)
        return m


def _saturate(shift: Any, bits: int) -> Any:
    return shift[:bits] | shift[bits:].any().replicate(bits)
