"""APPLY CROSSOVER, APPLY MUTATION and COULD SUBSUME."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import CHILD_FITNESS_SHIFT
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.masks import MASKS
from xcsfpga_hw.core.population import answer, request
from xcsfpga_hw.core.tournament import PARENTS
from xcsfpga_hw.ports import Unit, flow, layout, wire

CHILDREN = "care_0 care_1 prediction error fitness could_subsume_0 could_subsume_1"


class Breeder(Unit):
    """Reads two parents and makes two children. It also says whether each parent could subsume.

    In: `parents`; `rules`, the answers to `read`; `masks`.
    Out: `children`, which hold until the next parents; `fetched`, a pulse with the second read.
    Latency: the children are there in time for the answer to any read that follows `fetched`.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "theta_sub epsilon_0",
            parents=In(flow(build, PARENTS)),
            read=Out(request(build, "parent")),
            rules=In(answer(build, "parent")),
            masks=In(layout(build, MASKS)),
            children=Out(layout(build, CHILDREN)),
            fetched=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        parents, rule, children = self.parents.payload, self.rules.payload, self.children
        m.d.sync += self.fetched.eq(self.parents.valid)
        m.d.comb += [
            self.read.valid.eq(self.parents.valid | self.fetched),
            self.read.payload.slot.eq(Mux(self.fetched, parents.parent_1, parents.parent_0)),
            self.read.payload.second.eq(self.fetched),
        ]

        cares = [Signal(len(rule.care), name=f"care_{side}", reset_less=True) for side in range(2)]
        able = Signal(2)
        could_subsume = (rule.experience > self.theta_sub) & (rule.error < self.epsilon_0)
        with m.If(self.rules.valid):
            m.d.sync += [cares[0].eq(cares[1]), cares[1].eq(rule.care)]
            m.d.sync += [able[0].eq(able[1]), able[1].eq(could_subsume)]
        for name, shift in {
            "prediction": 1,
            "error": 1,
            "fitness": 1 + CHILD_FITNESS_SHIFT,
        }.items():
            total = Signal(len(rule[name]) + 1, name=f"{name}_sum", reset_less=True)
            with m.If(self.parents.valid):
                m.d.sync += total.eq(0)
            with m.Elif(self.rules.valid):
                m.d.sync += total.eq(total + rule[name])
            m.d.comb += children[name].eq(total >> shift)

        swapped = wire(m, (cares[0] ^ cares[1]) & self.masks.swap, "swapped")
        for side in range(2):
            m.d.comb += [
                children[f"care_{side}"].eq(cares[side] ^ swapped ^ self.masks[f"mask_{side}"]),
                children[f"could_subsume_{side}"].eq(able[side]),
            ]
        return m
