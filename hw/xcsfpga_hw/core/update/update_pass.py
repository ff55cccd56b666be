"""The stages that start and end the first pass over an action set."""

from typing import Annotated, Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.records import (
    CommittedStep,
    Hit,
    PredictionRead,
    Span,
    UpdatedStep,
    UpdateRead,
    Verdict,
)
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    Input,
    Setting,
    Sink,
    Source,
    Unit,
    fields_of,
    fill,
    fires,
    pass_on,
    wire,
)


class UpdatePass(Unit):
    """The stage that sends a step's hits to be updated, or to make a prediction.

    An update starts once the one before has `ended` and is not `correcting` points. While that one
    is `stamping` rules of the same action, only the slots that are `stamped_below` may be read.
    A prediction starts once the later stages have `drained`, and goes no further than this stage:
    it ends when `answered`.
    No hit is read during a `pause`, or when there is no `room` to record it.

    Latency: 2 cycles. Throughput: a rule a cycle.
    """

    steps: Sink[CommittedStep]
    hits: Sink[Hit]
    ended: FlagIn
    correcting: FlagIn
    stamping: FlagIn
    stamped_action: Input
    stamped_below: Input
    drained: FlagIn
    answered: FlagIn
    pause: FlagIn
    room: FlagIn
    to_update: FlowOut[UpdateRead]
    to_predict: FlowOut[PredictionRead]
    read: Source[CommittedStep]
    busy: FlagOut

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        # A proof looks at these.
        self.started, self.reading, self.done = Signal(), Signal(), Signal()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, hit = self.steps.payload, self.hits.payload
        started, reading, done, searched_only = self.started, self.reading, self.done, Signal()
        pass_on(m, self.steps, self.read, done & ~step.predict)
        with m.If(self.answered):
            m.d.sync += done.eq(1)
        with m.If(step.predict):
            m.d.comb += self.steps.ready.eq(done)

        with m.If(
            self.steps.valid
            & ~started
            & Mux(step.predict, self.drained, self.ended & ~self.correcting)
        ):
            m.d.sync += [started.eq(1), reading.eq(1), searched_only.eq(step.mutated)]
        with m.If(fires(self.steps)):
            m.d.sync += [started.eq(0), done.eq(0)]

        following = Signal()
        m.d.sync += following.eq(self.stamping & (self.stamped_action == step.action))
        stamped = ~following | hit.end | (hit.slot < self.stamped_below)
        m.d.comb += self.hits.ready.eq(reading & stamped & self.room & ~self.pause)
        taken = wire(m, fires(self.hits), "taken")
        m.d.comb += [
            self.to_update.valid.eq(taken & ~step.predict),
            *fill(self.to_update, self.hits, searched_only=searched_only),
            self.to_predict.valid.eq(taken & step.predict),
            *fill(self.to_predict, self.hits, last=step.last),
            self.busy.eq(self.to_update.valid),
        ]
        with m.If(taken & hit.end):
            m.d.sync += [searched_only.eq(0), reading.eq(searched_only)]
            m.d.sync += done.eq(~searched_only & ~step.predict)
        return m


class SetSummary(Unit):
    """The stage that holds a step until its set has been `recorded`, and adds the `verdict`.
    With `points`, the GA is due if the step `breeds`, and the step is `safe` unless it is `weak`.

    Latency: 1 cycle from then.
    """

    steps: Sink[CommittedStep]
    recorded: FlowIn[Span]
    points: Setting
    weak: FlagIn
    breeds: FlagIn
    verdict: Annotated[Verdict, In, None]
    updated: Source[UpdatedStep]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        done = Signal()
        found = fields_of(self.verdict) | fields_of(self.recorded.payload)
        found["due"] = Mux(self.points, self.breeds & ~self.verdict.covering, self.verdict.due)
        pass_on(m, self.steps, self.updated, done, **found, safe=self.points & ~self.weak)
        with m.If(fires(self.steps)):
            m.d.sync += done.eq(0)
        with m.If(self.recorded.valid):
            m.d.sync += done.eq(1)
        return m
