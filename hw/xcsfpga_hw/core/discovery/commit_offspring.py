"""The counting half of INSERT IN POPULATION, and DELETE FROM POPULATION."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import DELETION_WINDOW, PENDING_ENTRIES, PENDING_STEP_BITS
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.memory.population import read_latency
from xcsfpga_hw.core.records import (
    CommittedStep,
    Index,
    MicroClassifier,
    Numerosity,
    PendingEntry,
    Slot,
    Step,
)
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    Setting,
    Sink,
    Source,
    Unit,
    count_up,
    fill,
    fires,
    pass_on,
    wire,
)

# From this size up, no pending child's deletion window overlaps another's.
ROOMY_POPULATION = PENDING_ENTRIES * DELETION_WINDOW


def span(build: Build) -> int:
    """The cycles from taking a child to its last write."""
    return build.ram_latency + read_latency(build)


class CommitOffspring(Unit):
    """The stage that counts in the pending children whose step this is, and counts out those that
    they replace. For a `directed` step they are the oldest two.

    It holds a step until its set has been read, so no numerosity changes under a reader. In a small
    population it also waits until all earlier steps have their deletion `windows_read`.
    A step is offered in the cycle of the last write, so `full` and `freed` settle a cycle later.

    In: `children`; `replaced` and `counted`, the answers to `read_micro` and `read_numerosity`.
    Latency: 1 cycle, and 3 for each child, or if pipelined 6. In a pipelined build whose population
    is large and full, the second child adds only 2.
    """

    population_size: Setting
    time: Csr
    size: Csr
    steps: Sink[Step]
    children: Sink[PendingEntry]
    windows_read: FlagIn
    read_micro: FlowOut[Index]
    replaced: FlowIn[Slot]
    write_micro: FlowOut[MicroClassifier]
    read_numerosity: FlowOut[Slot]
    counted: FlowIn[Numerosity]
    write_numerosity: FlowOut[Numerosity]
    committed: Source[CommittedStep]
    busy: FlagOut

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        # A proof looks at these.
        self.all_taken, self.done = Signal(), Signal()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        size, full = self.size.value, Signal()
        m.d.sync += full.eq(size == self.population_size)
        child = self._take_children(m, full)

        # The child's own rule is read a cycle before the rule that it replaces.
        joining = child.after(self.build.ram_latency - 1)
        replaced = joining.then()
        m.d.comb += [
            self.read_numerosity.valid.eq(joining.valid | replaced.valid),
            *fill(
                self.read_numerosity,
                slot=Mux(replaced.valid, self.replaced.payload.slot, joining.child_slot),
            ),
        ]
        child, rule = joining.after(read_latency(self.build)), self.counted.payload
        numerosity, replacing = self._up_to_date(m), Signal()
        accepted = wire(m, child.valid & (child.child_is_new | numerosity.any()), "accepted")
        m.d.sync += replacing.eq(accepted & full)
        m.d.comb += [
            self.write_micro.valid.eq(accepted),
            *fill(self.write_micro, index=Mux(full, child.replaces, size), slot=rule.slot),
            self.write_numerosity.valid.eq(accepted | replacing),
            *fill(
                self.write_numerosity,
                self.counted,
                numerosity=numerosity + Mux(replacing, -1, 1),
            ),
        ]
        count_up(m, self.size, accepted & ~full)

        freed = Signal(2)
        freed_0, freed_1 = (Signal(len(rule.slot), reset_less=True) for _ in range(2))
        with m.If(replacing):
            with m.If(numerosity == 1):
                m.d.sync += freed.eq(Cat(~freed[0], freed[0]))
            with m.If(freed == 0):
                m.d.sync += freed_0.eq(rule.slot)
            m.d.sync += freed_1.eq(rule.slot)
        with m.If(fires(self.steps)):
            m.d.sync += freed.eq(0)
        pass_on(
            m,
            self.steps,
            self.committed,
            self.done,
            time_stamp=self.time.value,
            full=full,
            freed=freed,
            freed_0=freed_0,
            freed_1=freed_1,
        )
        count_up(m, self.time, fires(self.steps) & ~self.steps.payload.predict)
        return m

    def _take_children(self, m: Module, full: Signal) -> Stage:
        """Give each child in the cycle in which its micro-classifier is read."""
        step, child, roomy = self.steps.payload, self.children.payload, Signal()
        m.d.sync += roomy.eq(self.population_size >= ROOMY_POPULATION)
        its_turn = step.directed | (child.join_time == self.time.value[:PENDING_STEP_BITS])
        due = wire(m, self.children.valid & its_turn & ~step.predict, "due")
        # The table may lie far away, so it is read before it is known whether a child is due.
        looking, second, all_taken = self.read_micro.valid, Signal(), self.all_taken
        starting = looking & self.steps.valid & due & (roomy | self.windows_read)
        m.d.comb += [self.children.ready.eq(starting), *fill(self.read_micro, index=child.replaces)]
        none_due = wire(m, looking & self.steps.valid & ~due, "none_due")
        with m.If(self.children.ready):
            m.d.sync += [second.eq(1), all_taken.eq(second)]
        with m.Elif(none_due):
            m.d.sync += all_taken.eq(1)

        taken = pipeline(m, self.children).then(False, valid=self.children.ready)
        under_way = Cat(taken.after(n).valid for n in range(1, span(self.build) + 1))
        # Otherwise the second child might replace the micro-classifier that the first is to write.
        overlapping = full & roomy & self.build.pipelined
        wanted = self.steps.valid & ~all_taken & ~looking & (overlapping | ~under_way[:-1].any())
        m.d.sync += looking.eq(wanted | fires(self.steps))
        m.d.comb += self.busy.eq(self.children.ready | under_way.any())
        with m.If(fires(self.steps)):
            m.d.sync += Cat(second, all_taken, self.done).eq(0)
        with m.Elif((all_taken | none_due) & ~under_way[:-2].any()):
            m.d.sync += self.done.eq(1)
        return taken

    def _up_to_date(self, m: Module) -> Any:
        """The `counted` rule's numerosity, with the writes that came too late for its read."""
        latency, numerosity = read_latency(self.build), self.counted.payload.numerosity
        coming = pipeline(m, self.read_numerosity).after(latency - 1).slot
        for age in reversed(range(latency)):
            write = pipeline(m, self.write_numerosity).after(age)
            write = write.then(same=write.slot == coming)
            numerosity = Mux(write.valid & write.same, write.numerosity, numerosity)
        return wire(m, numerosity, "numerosity")
