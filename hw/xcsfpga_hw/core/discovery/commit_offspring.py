"""The counting half of INSERT IN POPULATION, and DELETE FROM POPULATION."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import DELETION_WINDOW, PENDING_ENTRIES, PENDING_STEP_BITS
from xcsfpga_hw.core.records import (
    CommittedStep,
    CountedRule,
    Index,
    MicroClassifier,
    Numerosity,
    NumerosityRead,
    PendingEntry,
    Slot,
    Step,
)
from xcsfpga_hw.lib.pipeline import Stage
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


class CommitOffspring(Unit):
    """The stage that counts in the pending children whose step this is, and counts out those that
    they replace. For a `directed` step they are the oldest two.

    It holds a step until its set has been read, so no numerosity changes under a reader. In a small
    population it also waits until all earlier steps have their deletion `windows_read`.

    In: `children`; `replaced` and `counted`, the answers to `read_micro` and `read_numerosity`.
    Latency: 1 cycle and 3 for each child, or if pipelined 6 for each child.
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
    read_numerosity: FlowOut[NumerosityRead]
    counted: FlowIn[CountedRule]
    write_numerosity: FlowOut[Numerosity]
    committed: Source[CommittedStep]
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, child, rule = self.steps.payload, self.children.payload, self.counted.payload
        time, size, replaced = self.time.value, self.size.value, self.replaced.payload.slot
        full, roomy, waiting, done, replacing = (Signal() for _ in range(5))
        freed = Signal(2)
        freed_0, freed_1 = (Signal(len(replaced), reset_less=True) for _ in range(2))
        m.d.sync += [
            full.eq(size == self.population_size),
            roomy.eq(self.population_size >= ROOMY_POPULATION),
        ]
        pass_on(
            m,
            self.steps,
            self.committed,
            done,
            time_stamp=time,
            full=full,
            freed=freed,
            freed_0=freed_0,
            freed_1=freed_1,
        )
        with m.If(fires(self.steps)):
            m.d.sync += [done.eq(0), freed.eq(0)]
        count_up(m, self.time, fires(self.steps) & ~step.predict)

        free = wire(m, self.steps.valid & ~waiting & ~done, "free")
        taken = Signal(2)
        with m.If(fires(self.steps)):
            m.d.sync += taken.eq(0)
        with m.Elif(self.children.ready):
            m.d.sync += taken.eq(Cat(1, taken))
        its_turn = Mux(step.directed, ~taken[1], child.join_time == time[:PENDING_STEP_BITS])
        due = self.children.valid & its_turn & ~step.predict
        starting = wire(m, free & due & (roomy | self.windows_read), "starting")
        with m.If(free):
            m.d.sync += [waiting.eq(starting), done.eq(~due)]
        m.d.comb += [
            self.busy.eq(starting | waiting),
            self.read_micro.valid.eq(starting),
            *fill(self.read_micro, index=child.replaces),
            self.read_numerosity.valid.eq(starting | self.replaced.valid),
            *fill(
                self.read_numerosity,
                slot=Mux(self.replaced.valid, replaced, child.child_slot),
                joining=~self.replaced.valid,
            ),
            *fill(self.write_micro, index=Mux(full, child.replaces, size), slot=rule.slot),
            *fill(
                self.write_numerosity,
                self.counted,
                numerosity=rule.numerosity + Mux(rule.joining, 1, -1),
            ),
        ]

        # The second read starts before the first is written back, so they must not be of one rule.
        own = Stage(m, {}).then(self.build.pipelined, own=replaced == child.child_slot).own
        accepted = wire(m, child.child_is_new | rule.numerosity.any(), "accepted")
        with m.If(self.counted.valid & rule.joining):
            m.d.comb += [
                self.children.ready.eq(1),
                self.write_micro.valid.eq(accepted),
                self.write_numerosity.valid.eq(accepted & ~(full & own)),
            ]
            m.d.sync += replacing.eq(accepted & full & ~own)
        with m.Elif(self.counted.valid):
            m.d.comb += self.write_numerosity.valid.eq(replacing)
            # A pipelined read takes long enough for the next child to be known by now.
            m.d.sync += [waiting.eq(0), done.eq(~due & self.build.pipelined)]
            with m.If(replacing & (rule.numerosity == 1)):
                m.d.sync += freed.eq(freed + 1)
            with m.If(freed == 0):
                m.d.sync += freed_0.eq(rule.slot)
            m.d.sync += freed_1.eq(rule.slot)
        count_up(m, self.size, self.write_micro.valid & ~full)
        return m
