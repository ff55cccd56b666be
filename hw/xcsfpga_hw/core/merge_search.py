"""DOES SUBSUME, and the search for a duplicate that opens INSERT IN POPULATION."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.population import answer
from xcsfpga_hw.core.tournament import PARENTS
from xcsfpga_hw.pipeline import pipeline
from xcsfpga_hw.ports import Unit, fires, layout, stream, wire

MERGES = "merged_0 merge_slot_0 merged_1 merge_slot_1"


class MergeSearch(Unit):
    """Finds the rule that each child merges into: a parent that subsumes it, or else a duplicate.

    In: `rules`, all that match the situation and propose the children's action; `family`, the
    parents and children.
    Out: `merges`. Latency: 1 cycle from the end of the set. Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            rules=In(answer(build, "search")),
            family=In(layout(build, f"{PARENTS} could_subsume_0 could_subsume_1 care_0 care_1")),
            merges=Out(stream(build, MERGES)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        family, found = self.family, self.merges.payload
        stage = pipeline(m, self.rules)
        with m.If(stage.ending):
            m.d.sync += self.merges.valid.eq(1)
        subsuming_parent = wire(
            m,
            family.could_subsume_0 & (stage.slot == family.parent_0)
            | family.could_subsume_1 & (stage.slot == family.parent_1),
            "subsuming_parent",
        )
        children = family.care_0, family.care_1
        stage = stage.then(
            self.build.pipelined,
            subsumes=Cat(subsuming_parent & ~(stage.care & ~child).any() for child in children),
            duplicate=Cat(stage.care == child for child in children),
        )

        has_subsumer = Signal(2)
        for side in range(2):
            with m.If(
                stage.member & ~has_subsumer[side] & (stage.subsumes | stage.duplicate)[side]
            ):
                m.d.sync += [
                    has_subsumer[side].eq(stage.subsumes[side]),
                    found[f"merged_{side}"].eq(1),
                    found[f"merge_slot_{side}"].eq(stage.slot),
                ]
        with m.If(fires(self.merges)):
            m.d.sync += Cat(self.merges.valid, has_subsumer, found.merged_0, found.merged_1).eq(0)
        return m
