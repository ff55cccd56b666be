"""SELECT OFFSPRING."""

from typing import Annotated, Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import Out

from xcsfpga.formats import CHILD_FITNESS_SHIFT
from xcsfpga_hw.core.records import Candidate, Parents
from xcsfpga_hw.ports import FlowIn, Unit, copy, register


class Tournament(Unit):
    """Holds two tournaments at once. The fittest entrant wins, and the lowest slot wins a tie.

    In: `candidates`, a set. Out: `parents`, with what their children inherit, until the next set.
    Latency: 1 cycle from the end of the set. Throughput: a rule a cycle.
    """

    candidates: FlowIn[Candidate]
    parents: Annotated[Parents, Out, None]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rule, parents, first = self.candidates.payload, self.parents, Signal(init=1)
        with m.If(self.candidates.valid):
            m.d.sync += first.eq(rule.end)
        one, other = (register(self.build, Candidate, f"leader_{side}") for side in range(2))
        for side, leader in enumerate((one, other)):
            enters = rule.enters[side]
            outranks = Mux(enters == leader.enters[side], rule.fitness > leader.fitness, enters)
            with m.If(self.candidates.valid & ~rule.end & (first | outranks)):
                m.d.sync += copy(rule, leader)
        m.d.comb += [
            parents.parent_0.eq(one.slot),
            parents.parent_1.eq(other.slot),
            parents.could_subsume_0.eq(one.could_subsume),
            parents.could_subsume_1.eq(other.could_subsume),
            parents.experienced_0.eq(one.experienced),
            parents.experienced_1.eq(other.experienced),
        ]
        m.d.sync += [
            parents.fitness.eq(one.fitness + other.fitness >> 1 + CHILD_FITNESS_SHIFT),
            parents.log_error.eq(one.log_error + other.log_error >> 1),
        ]
        return m
