"""Changes to numerosity."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.population import answer, change, request
from xcsfpga_hw.ports import Unit, fill, fires, flow, stream


class UpdateNumerosity(Unit):
    """Adds 1 to a rule's numerosity if the order says `up`, and else takes 1 off.

    In: `order`; `rules`, the answers to `read`. Out: `updated`; `counted_out`, for each decrease,
    which says whether it `emptied` the slot.
    Latency: that of a read. Throughput: one order at a time, as the next may be for the same rule.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            order=In(stream(build, "slot up")),
            read=Out(request(build, "numerosity")),
            rules=In(answer(build, "numerosity")),
            updated=Out(change(build, "numerosity")),
            counted_out=Out(flow(build, "emptied")),
            busy=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rule = self.rules.payload
        with m.If(self.rules.valid):
            m.d.sync += self.busy.eq(0)
        with m.If(fires(self.order)):
            m.d.sync += self.busy.eq(1)
        m.d.comb += [
            self.order.ready.eq(~self.busy),
            self.read.valid.eq(fires(self.order)),
            *fill(self.read, self.order),
            self.updated.valid.eq(self.rules.valid),
            *fill(self.updated, self.rules, numerosity=rule.numerosity + Mux(rule.up, 1, -1)),
            self.counted_out.valid.eq(self.rules.valid & ~rule.up),
            self.counted_out.payload.emptied.eq(rule.numerosity == 1),
        ]
        return m
