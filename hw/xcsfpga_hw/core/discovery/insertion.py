"""The storing half of INSERT IN POPULATION."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga.formats import BIRTH_EXPERIENCE, BIRTH_PREDICTION, LAG
from xcsfpga_hw.core.records import BredStep, Care, Child, Edit, Slot, SlotWrite
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagOut,
    FlowIn,
    FlowOut,
    Setting,
    Sink,
    Source,
    Unit,
    count_up,
    fill,
    load_csrs,
    wire,
)


class Insertion(Unit):
    """The last stage. It stores each new rule in a free slot, with no numerosity, and queues the
    step's children to join later. The slots that the step freed and did not use again go on the
    free stack, which is linked through their `care` fields. The top one is often used next, so it
    leaves the match index only when another goes on top of it.

    In: `link`, the answer to `read_link`. Out: `write` and `edit`; `children`; `pause`, a pulse
    that asks the other stages to leave a gap in their use of the population's memories.
    Latency: 2 cycles, 2 more for each child, and about an edit's for each slot that changes.
    """

    supervised: Setting
    theta_del: Setting
    slots_used: Csr
    free_count: Csr
    free_top: Csr
    steps: Sink[BredStep]
    read_link: Source[Slot]
    link: FlowIn[Care]
    write: Source[SlotWrite]
    edit: Source[Edit]
    children: FlowOut[Child]
    pause: FlagOut
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, slot = self.steps.payload, Signal.like(self.free_top.value, reset_less=True)
        used, free_count, top = self.slots_used.value, self.free_count.value, self.free_top.value
        second, new, fresh, occupied, linked = (Signal() for _ in range(5))
        # How many of the freed slots are left to use or to stack, and whether one has been stacked.
        left, stacked, top_indexed = Signal(2), Signal(), Signal()

        care = wire(m, Mux(second, step.care_1, step.care_0), "care")
        rule = {"value": care & step.situation, "occupied": occupied, "fresh": fresh}
        edited = Mux(occupied, slot, top)
        m.d.comb += [
            *fill(
                self.edit, self.steps, **rule, slot=edited, care=care, any_action=self.supervised
            ),
            *fill(
                self.write,
                self.steps,
                **rule,
                slot=slot,
                care=Mux(occupied, care, top),
                prediction=Mux(self.supervised, BIRTH_PREDICTION, step.reward.as_signed()),
                experience=Mux(self.supervised, BIRTH_EXPERIENCE, 0),
                experienced=self.supervised & (self.theta_del < BIRTH_EXPERIENCE),
                numerosity=0,
            ),
            *fill(self.read_link, slot=slot),
            *fill(
                self.children, child_slot=slot, child_is_new=new, join_time=step.time_stamp + LAG
            ),
        ]
        for port in self.write, self.edit, self.read_link:
            with m.If(port.ready):
                m.d.sync += port.valid.eq(0)
        m.d.sync += self.pause.eq(0)
        stored = (~self.write.valid | self.write.ready) & (~self.edit.valid | self.edit.ready)
        store = [
            self.write.valid.eq(1),
            self.edit.valid.eq(1),
            self.pause.eq(self.build.overlapped),
        ]

        with m.FSM() as fsm:
            with m.State("WAIT"):
                m.d.sync += [left.eq(step.freed), stacked.eq(0), second.eq(0)]
                with m.If(self.steps.valid & (step.due | step.covering)):
                    m.next = "PLACE"
                with m.Elif(self.steps.valid):
                    m.next = "FREE"
            with m.State("PLACE"):
                m.d.sync += [new.eq(0), fresh.eq(0), occupied.eq(1)]
                m.next = "QUEUE"
                with m.If(second & step.twins):
                    pass
                with m.Elif(Mux(second, step.merged_1, step.merged_0)):
                    m.d.sync += slot.eq(Mux(second, step.merge_slot_1, step.merge_slot_0))
                with m.Elif(left.any()):
                    m.d.sync += slot.eq(Mux(left[1], step.freed_1, step.freed_0))
                    m.d.sync += [left.eq(left - 1), *store]
                    m.next = "STORE"
                with m.Elif(free_count.any()):
                    m.d.sync += [slot.eq(top), self.read_link.valid.eq(1)]
                    m.d.sync += self.pause.eq(self.build.overlapped)
                    m.next = "UNLINK"
                with m.Else():
                    m.d.sync += [slot.eq(used), fresh.eq(1), *store]
                    m.next = "STORE"
            with m.State("UNLINK"), m.If(self.link.valid):
                m.d.sync += [top.eq(self.link.payload.care), *store]
                m.d.comb += linked.eq(1)
                m.next = "STORE"
            with m.State("STORE"), m.If(stored):
                m.d.sync += new.eq(1)
                m.next = "QUEUE"
            with m.State("QUEUE"):
                m.d.comb += self.children.valid.eq(1)
                m.d.sync += second.eq(1)
                m.next = "FREE"
                with m.If(step.due & ~second):
                    m.next = "PLACE"
            with m.State("FREE"):
                m.d.sync += [fresh.eq(0), occupied.eq(0)]
                m.d.sync += slot.eq(Mux(stacked, step.freed_1, step.freed_0))
                with m.If(left.any()):
                    m.d.sync += self.write.valid.eq(1)
                    m.d.sync += self.edit.valid.eq(top_indexed & free_count.any())
                    m.next = "LINK"
                with m.Else():
                    m.d.comb += self.steps.ready.eq(1)
                    m.next = "WAIT"
            with m.State("LINK"), m.If(stored):
                m.d.sync += [top.eq(slot), left.eq(left - 1), stacked.eq(1)]
                m.d.comb += linked.eq(1)
                m.next = "FREE"
        m.d.comb += self.busy.eq(~fsm.ongoing("WAIT"))
        # A scan must not reach a fresh slot's page before its edit has cleared that page.
        count_up(m, self.slots_used, self.children.valid & fresh)
        with m.If(linked):
            m.d.sync += free_count.eq(free_count + Mux(occupied, -1, 1))
            m.d.sync += top_indexed.eq(~occupied)
        load_csrs(m, self.free_count, self.free_top)
        return m
