"""The stage that starts each step's scan."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga.formats import LAG
from xcsfpga_hw.core.records import Query, Step
from xcsfpga_hw.ports import FlagIn, Sink, Source, Unit, fill, fires, pass_on, wire


class Scanner(Unit):
    """Asks `Match` for a step's action set: first, if it is `mutated`, for the children's action.

    A step sees the children of the step LAG before it, so it waits until that one has `retired`.
    Latency and throughput: 2 cycles, once `Match` takes the query.
    """

    steps: Sink[Step]
    query: Source[Query]
    retired: FlagIn
    scanned: Source[Step]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, asked, asked_once = self.steps.payload, Signal(), Signal()
        for_children = wire(m, step.mutated & ~asked_once, "for_children")
        pass_on(m, self.steps, self.scanned, asked)
        m.d.comb += [
            self.query.valid.eq(self.steps.valid & ~asked & self._credit(m)),
            *fill(self.query, self.steps, action=Mux(for_children, step.child_action, step.action)),
        ]
        with m.If(fires(self.query)):
            m.d.sync += [asked_once.eq(1), asked.eq(~for_children)]
        with m.If(fires(self.scanned)):
            m.d.sync += [asked_once.eq(0), asked.eq(0)]
        return m

    def _credit(self, m: Module) -> Any:
        if not self.build.pipelined:
            # The stages work in turn, so at most two steps are under way.
            return 1
        under_way = Signal(range(LAG + 1))
        started = fires(self.scanned) & ~self.steps.payload.predict
        m.d.sync += under_way.eq(under_way + started - self.retired)
        return under_way != LAG
