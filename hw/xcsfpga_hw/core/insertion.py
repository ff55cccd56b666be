"""INSERT IN POPULATION and DELETE FROM POPULATION."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.match_index import EDIT
from xcsfpga_hw.core.merge_search import MERGES
from xcsfpga_hw.core.population import change
from xcsfpga_hw.ports import Unit, csr, fill, fires, flow, load_csrs, stream, wire

OFFSPRING = f"single care_0 care_1 action prediction error fitness set_size {MERGES}"


class Insertion(Unit):
    """Adds each child to the population, first deleting a micro-classifier if it is full.

    In: `offspring`, one child or two, taken once they are inserted; `situation`; `expect`, a pulse
    when two children will follow and the deletion votes are final; `deletions`; `counted_out`;
    `free_top`.
    Out: orders to `DeletionSelector` and `UpdateNumerosity`, writes to `Population`, and `edit` for
    `Match`.
    Latency: 7 to 20 cycles for two children, once the deletions are known.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "population_size time",
            **{name: csr(build, name) for name in ("size", "slots_used", "free_count")},
            offspring=In(stream(build, OFFSPRING)),
            situation=In(build.capacity.inputs),
            expect=In(1),
            deletion_order=Out(flow(build, "single")),
            deletions=In(stream(build, "index slot")),
            recount=Out(stream(build, "slot up")),
            counted_out=In(flow(build, "emptied")),
            recount_busy=In(1),
            free_top=In(build.capacity.slot_bits),
            write_rule=Out(change(build, "rule")),
            write_micro_slot=Out(flow(build, "index slot")),
            write_free=Out(flow(build, "index slot")),
            edit=Out(stream(build, EDIT)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        offspring, size = self.offspring.payload, self.size.value
        slots_used, free_count = self.slots_used.value, self.free_count.value
        second, twins, vacated, ordered = Signal(), Signal(), Signal(), Signal()
        index, deleted_slot = Signal.like(self.free_top), Signal.like(self.free_top)
        merged = wire(m, Mux(second, offspring.merged_1, offspring.merged_0), "merged")
        merge_slot = wire(
            m, Mux(second, offspring.merge_slot_1, offspring.merge_slot_0), "merge_slot"
        )
        care = wire(m, Mux(second, offspring.care_1, offspring.care_0), "care")
        full = wire(m, size == self.population_size, "full")
        m.d.sync += twins.eq(~offspring.single & (offspring.care_0 == offspring.care_1))

        # A full population needs two deletions whatever the children are, so choose them early.
        with m.If(self.expect & full):
            m.d.comb += self.deletion_order.valid.eq(1)
            m.d.sync += ordered.eq(1)

        new = wire(m, ~merged & ~(second & twins), "new")
        fresh = wire(m, ~vacated & (free_count == 0), "fresh")
        slot = wire(m, Mux(vacated, deleted_slot, Mux(fresh, slots_used, self.free_top)), "slot")
        rule = {"care": care, "value": care & self.situation, "slot": slot}
        # Two equal children share a rule. The last edit wrote it, so it still holds the slot.
        twin_slot = self.edit.payload.slot
        m.d.comb += [
            *fill(
                self.write_rule,
                self.offspring,
                **rule,
                experience=0,
                time_stamp=self.time,
                numerosity=1 + twins,
            ),
            *fill(
                self.write_micro_slot,
                index=index,
                slot=Mux(merged, merge_slot, Mux(new, slot, twin_slot)),
            ),
            *fill(self.write_free, index=free_count, slot=deleted_slot),
        ]
        with m.If(fires(self.edit)):
            m.d.sync += self.edit.valid.eq(0)

        with m.FSM():
            with m.State("WAIT"):
                with m.If(self.offspring.valid):
                    m.next = "MAKE_ROOM"
                    with m.If(offspring.merged_0 | offspring.merged_1):
                        m.next = "COUNT_IN"
            with m.State("COUNT_IN"):
                m.d.comb += [
                    self.recount.valid.eq(merged),
                    *fill(self.recount, slot=merge_slot, up=1),
                ]
                with m.If(self.recount.ready | ~merged):
                    m.d.sync += second.eq(~second)
                    with m.If(second):
                        m.next = "MAKE_ROOM"
            with m.State("MAKE_ROOM"):
                m.d.comb += fill(self.recount, self.deletions, up=0)
                m.d.sync += [vacated.eq(0), deleted_slot.eq(self.deletions.payload.slot)]
                with m.If(ordered):
                    m.d.comb += [
                        self.recount.valid.eq(self.deletions.valid),
                        self.deletions.ready.eq(self.recount.ready),
                    ]
                    m.d.sync += index.eq(self.deletions.payload.index)
                    with m.If(fires(self.deletions)):
                        m.next = "DELETE"
                with m.Elif(full):
                    m.d.comb += self.deletion_order.valid.eq(1)
                    m.d.comb += self.deletion_order.payload.single.eq(1)
                    m.d.sync += ordered.eq(1)
                with m.Elif(~self.recount_busy):
                    m.d.sync += [index.eq(size), size.eq(size + 1)]
                    m.next = "WRITE"
            with m.State("DELETE"):
                m.d.sync += vacated.eq(self.counted_out.payload.emptied)
                with m.If(self.counted_out.valid):
                    m.next = "WRITE"
            with m.State("WRITE"), m.If(~self.edit.valid | ~(new | vacated)):
                m.d.comb += [
                    self.write_micro_slot.valid.eq(1),
                    self.write_rule.valid.eq(new),
                    self.write_free.valid.eq(~new & vacated),
                ]
                with m.If(new | vacated):
                    m.d.sync += self.edit.valid.eq(1)
                    m.d.sync += fill(
                        self.edit, self.offspring, **rule, any_action=0, alive=new, fresh=fresh
                    )
                with m.If(new & fresh):
                    m.d.sync += slots_used.eq(slots_used + 1)
                with m.Elif(new ^ vacated):
                    m.d.sync += free_count.eq(free_count + Mux(new, -1, 1))
                m.d.sync += second.eq(1)
                m.next = "MAKE_ROOM"
                with m.If(second | offspring.single):
                    m.d.comb += self.offspring.ready.eq(1)
                    m.d.sync += [second.eq(0), ordered.eq(0)]
                    m.next = "WAIT"
        load_csrs(m, self.size, self.slots_used, self.free_count)
        return m
