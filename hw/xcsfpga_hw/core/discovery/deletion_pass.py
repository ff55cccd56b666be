"""The stage that reads a deletion window for each of a step's children."""

from typing import Annotated, Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In

from xcsfpga.formats import DELETION_WINDOW
from xcsfpga_hw.core.records import Parents, SelectedStep, UpdatedStep, WindowRead
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlagOut,
    Setting,
    Sink,
    Source,
    Unit,
    fields_of,
    fill,
    fires,
    load_csrs,
    pass_on,
)


class DeletionPass(Unit):
    """Once the step's fitnesses are `settling`, asks for the micro-classifiers at the cursor.

    It adds the `parents` to the step: their tournaments end before a GA's windows do.
    A step with no children is done as soon as the second pass is `making_way`.
    While it is `finishing`, another set may be asked for: its reads will come after this step's.
    Latency: 1 cycle from then, and 1 for each micro-classifier.
    """

    population_size: Setting
    cursor: Csr
    steps: Sink[UpdatedStep]
    making_way: FlagIn
    settling: FlagIn
    parents: Annotated[Parents, In, None]
    read: Source[WindowRead]
    finishing: FlagOut
    selected: Source[SelectedStep]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, cursor = self.steps.payload, self.cursor.value
        left, done = Signal(range(2 * DELETION_WINDOW)), Signal()
        last_index = Signal.like(cursor)
        m.d.sync += last_index.eq(self.population_size - 1)
        pass_on(m, self.steps, self.selected, done, **fields_of(self.parents))
        m.d.comb += fill(self.read, self.steps, index=cursor, last=left % DELETION_WINDOW == 0)
        childless, idle = ~step.due & ~step.covering, Signal()
        skipping = self.making_way & childless
        # A read is never held up twice running, so the last but one is late enough.
        last_reads = self.read.valid & (left == 0) | fires(self.read) & (left == 1)
        m.d.comb += self.finishing.eq((skipping | last_reads | done) & self.selected.ready)
        # A step with no children has left by the time that its fitnesses are settling.
        m.d["sync" if self.build.pipelined else "comb"] += idle.eq(childless | ~self.steps.valid)
        with m.If(skipping):
            m.d.sync += done.eq(1)
        with m.Elif(self.settling & ~idle):
            m.d.sync += [
                left.eq(Mux(step.due, 2 * DELETION_WINDOW - 1, DELETION_WINDOW - 1)),
                self.read.valid.eq(1),
            ]
        with m.Elif(fires(self.read)):
            m.d.sync += [
                left.eq(left - 1),
                self.read.valid.eq(left != 0),
                done.eq(left == 0),
                cursor.eq(Mux(cursor == last_index, 0, cursor + 1)),
            ]
        with m.Elif(fires(self.steps)):
            m.d.sync += done.eq(0)
        load_csrs(m, self.cursor)
        return m
