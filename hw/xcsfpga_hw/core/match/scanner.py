"""The stage that starts each step's scan."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import LAG
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.records import Query, Step
from xcsfpga_hw.lib.ports import FlagIn, Sink, Source, Unit, fill, fires, wire


class Scanner(Unit):
    """Asks `Match` for a step's action set: first, if it is `mutated`, for the children's action.

    A step sees the children of the step LAG before it, so it waits until that one has `retired`.
    A `directed` step sees those of the step just before it.
    Latency and throughput: 3 cycles, once `Match` takes the query.
    """

    steps: Sink[Step]
    query: Source[Query]
    retired: FlagIn
    scanned: Source[Step]

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        # A proof looks at these.
        self.asked_once, self.asked, self.passed = Signal(), Signal(), Signal()
        self.under_way = Signal(range(LAG + 1))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, asked_once, asked, passed = (
            self.steps.payload,
            self.asked_once,
            self.asked,
            self.passed,
        )
        for_children = wire(m, step.mutated & ~asked_once, "for_children")
        # A step goes on after its first query, since a second may have to wait until it has read
        # the hits of the first.
        m.d.comb += [
            self.query.valid.eq(self.steps.valid & ~asked & (asked_once | self._credit(m))),
            *fill(self.query, self.steps, action=Mux(for_children, step.child_action, step.action)),
            self.scanned.valid.eq(asked_once & ~passed),
            *fill(self.scanned, self.steps),
            self.steps.ready.eq(asked & passed),
        ]
        with m.If(fires(self.query)):
            m.d.sync += [asked_once.eq(1), asked.eq(~for_children)]
        with m.If(fires(self.scanned)):
            m.d.sync += passed.eq(1)
        with m.If(self.steps.ready):
            m.d.sync += Cat(asked_once, asked, passed).eq(0)
        return m

    def _credit(self, m: Module) -> Any:
        if not (self.build.overlapped or self.build.multi_step):
            # The stages work in turn, so at most two steps are under way.
            return 1
        under_way = self.under_way
        started = fires(self.scanned) & ~self.steps.payload.predict
        m.d.sync += under_way.eq(under_way + started - self.retired)
        return Mux(self.steps.payload.directed, under_way == 0, under_way != LAG)
