"""The random choices of covering, crossover and mutation."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import CHANCE_BITS
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.arithmetic import draw, mask_up_to
from xcsfpga_hw.ports import Unit, csr, flow, layout, wire

MASKS = "mask_0 mask_1 swap action"


class Masks(Unit):
    """Draws two masks and a crossover pattern, and perhaps another action.

    In: `order`, `varied` for the GA and not for covering. Out: `drawn`, which holds until the next
    order. Its action is final while `action_ready`, and its masks while `ready`.
    Latency: a cycle for each input in use, and usually 2 more. It runs beside the updates.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "inputs last_action chi mu p_care",
            mask_rng=csr(build, "mask_rng"),
            order=In(flow(build, "varied action")),
            drawn=Out(layout(build, MASKS)),
            action_ready=Out(1),
            ready=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        drawn, bits = self.drawn, self.mask_rng.value
        varied, crossing, left = Signal(), Signal(), Signal.like(self.inputs)
        low, high = bits[:CHANCE_BITS], bits[CHANCE_BITS : 2 * CHANCE_BITS]
        chance = wire(m, Mux(varied, self.mu, self.p_care), "chance")
        high_hit = wire(m, high < chance, "high_hit")
        draw(m, self.mask_rng, ~self.ready)

        with m.FSM():
            with m.State("READY"):
                m.d.comb += [self.ready.eq(1), self.action_ready.eq(1)]
                with m.If(self.order.valid):
                    m.d.sync += [
                        drawn.eq(0),
                        drawn.action.eq(self.order.payload.action),
                        varied.eq(self.order.payload.varied),
                        crossing.eq(0),
                        left.eq(self.inputs),
                    ]
                    with m.If(self.order.payload.varied):
                        m.next = "DECIDE"
                    with m.Else():
                        m.next = "INPUTS"
            with m.State("DECIDE"):
                m.d.sync += crossing.eq(low < self.chi)
                m.next = "INPUTS"
                with m.If(high_hit):
                    m.next = "MUTATE_ACTION"
            with m.State("MUTATE_ACTION"):
                other = wire(m, bits[: len(drawn.action)] & mask_up_to(self.last_action), "other")
                with m.If((other != drawn.action) & (other <= self.last_action)):
                    m.d.sync += drawn.action.eq(other)
                    m.next = "INPUTS"
            with m.State("INPUTS"):
                m.d.comb += self.action_ready.eq(1)
                m.d.sync += [
                    drawn.mask_0.eq(Cat(low < chance, drawn.mask_0)),
                    drawn.mask_1.eq(Cat(high_hit, drawn.mask_1)),
                    drawn.swap.eq(Cat(bits[-1] & crossing, drawn.swap)),
                    left.eq(left - 1),
                ]
                with m.If(left == 1):
                    m.next = "READY"
        return m
