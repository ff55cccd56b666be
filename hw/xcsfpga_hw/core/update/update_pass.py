"""The stages that start and end the first pass over an action set."""

from typing import Annotated, Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.records import (
    CommittedStep,
    Hit,
    PredictionRead,
    Span,
    Stamping,
    Summary,
    UpdatedStep,
    UpdateRead,
    Verdict,
)
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    FlowIn,
    FlowOut,
    PerShard,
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

# From the end of one set's reads to the next set's first. By then the rules have been written back,
# and it is known whether they are to be stamped.
SPACING = 6


class UpdatePass(Unit):
    """The stage that sends a step's hits to be updated, or to make a prediction.

    An update starts SPACING cycles after the one before, or with `points` once that one is
    `judged`. A step whose `stamps_are_due` holds up the next one of the same action, which reads
    only the slots that are `stamped_below` until the `stamping` is done. Only an action's lowest
    bit is compared.
    A prediction starts once the later stages have `drained`, and goes no further than this stage:
    it ends when `answered`. Unless it adds `points`, it reads one shard at a time, and `by_vote` in
    slot order.
    No hit is read during a `pause`, or when there is no `room` to record it.

    Latency: 2 cycles. Throughput: a rule a cycle in each shard.
    """

    points: Setting
    by_vote: FlagIn
    steps: Sink[CommittedStep]
    hits: PerShard[Sink[Hit]]
    judged: FlagIn
    stamps_are_due: FlagIn
    stamping: Annotated[Stamping, In, None]
    drained: FlagIn
    answered: FlagIn
    pause: FlagIn
    room: FlagIn
    to_update: PerShard[FlowOut[UpdateRead]]
    to_predict: FlowOut[PredictionRead]
    read: Source[CommittedStep]
    busy: FlagOut

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        # A proof and the monitor look at these.
        self.started, self.reading, self.done = Signal(), Signal(), Signal()
        self.resting, self.summing = Signal(SPACING - 2), Signal()
        self.unstamped, self.parity = Signal(2), Signal()
        ports: Any = self.hits
        self.heads = [each.signature.create() if build.overlapped else each for each in ports]
        self.stamped = Signal(build.shards)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, searched_only = self.steps.payload, Signal()
        started, reading, done = self.started, self.reading, self.done
        pass_on(m, self.steps, self.read, done & ~step.predict)
        with m.If(self.answered):
            m.d.sync += done.eq(1)
        with m.If(step.predict):
            m.d.comb += self.steps.ready.eq(done)

        free = Mux(step.predict, self.drained, ~self.resting.any() & ~self.summing)
        with m.If(self.steps.valid & ~started & free):
            m.d.sync += [started.eq(1), reading.eq(1), searched_only.eq(step.mutated)]
        with m.If(fires(self.steps)):
            m.d.sync += [started.eq(0), done.eq(0)]

        behind = wire(m, self.unstamped.bit_select(step.action[0], 1), "behind")
        following = self.stamping.action[0] == step.action[0]
        moving = wire(m, reading & self.room & ~self.pause, "moving")
        heads = [self._head(m, shard) for shard in range(self.build.shards)]
        at_end = [hits.valid & hits.payload.end for hits in heads]
        ending = wire(m, moving & ~behind & Cat(at_end).all(), "ending")
        serial = wire(m, step.predict & ~self.points, "serial")
        turns, members = self._turns(m, serial, at_end), []
        for shard, (hits, update) in enumerate(zip(heads, self.to_update, strict=True)):
            hit = hits.payload
            allowed = moving & turns[shard] & (~behind | following & self.stamped[shard])
            members.append(wire(m, hits.valid & ~hit.end & allowed, "member"))
            m.d.comb += [
                hits.ready.eq(Mux(hit.end, ending, allowed)),
                update.valid.eq((members[-1] | ending) & ~serial),
                *fill(
                    update, hits, searched_only=searched_only, predict=step.predict & self.points
                ),
            ]
        slot = Mux(turns[-1], heads[-1].payload.slot, heads[0].payload.slot)
        m.d.comb += [
            self.to_predict.valid.eq(Cat(ending, *members).any() & serial),
            *fill(self.to_predict, slot=slot, end=Cat(at_end).all(), last=step.last),
            self.busy.eq(Cat(ending, *members).any() & ~step.predict),
        ]
        with m.If(ending):
            m.d.sync += [searched_only.eq(0), reading.eq(searched_only)]
            m.d.sync += done.eq(~searched_only & ~step.predict)
        if self.build.overlapped:
            self._remember(m, wire(m, ending & ~searched_only & ~step.predict, "updated"))
        return m

    def _head(self, m: Module, shard: int) -> Any:
        """The shard's next hit. Whether it is `stamped` is worked out a cycle ahead, for speed."""
        hits, head = self.hits[shard], self.heads[shard]
        if not self.build.overlapped:
            return hits
        below = self.stamping.stamped_below.word_select(shard, len(hits.payload.slot))
        m.d.comb += hits.ready.eq(~head.valid | head.ready)
        with m.If(hits.ready):
            m.d.sync += [head.valid.eq(hits.valid), head.payload.eq(hits.payload)]
        stamped = Mux(hits.ready, hits.payload.slot < below, head.payload.slot < below)
        m.d.sync += self.stamped[shard].eq(stamped & ~self.stamping.done)
        return head

    def _turns(self, m: Module, serial: Any, at_end: list[Any]) -> Any:
        """A bit for each shard that may be read."""
        if self.build.shards == 1:
            return Const(1, 1)
        turns, (even, odd) = Signal(2), self.heads
        odd_first = Cat(odd.payload.slot, at_end[1]) < Cat(even.payload.slot, at_end[0])
        # A comparison stands only if neither hit is taken meanwhile.
        known = even.valid & odd.valid & ~turns.any()
        with m.If(~serial):
            m.d.sync += turns.eq(0b11)
        with m.Elif(self.by_vote):
            m.d.sync += turns.eq(Mux(known, Cat(~odd_first, odd_first), 0))
        with m.Else():
            m.d.sync += turns.eq(Cat(1, at_end[0]))
        return turns

    def _remember(self, m: Module, updated: Any) -> None:
        """What the steps that have been read have still to do."""
        parity = self.parity
        m.d.sync += self.resting.eq(Cat(updated, self.resting))
        with m.If(updated):
            m.d.sync += [parity.eq(self.steps.payload.action[0]), self.summing.eq(self.points)]
        with m.Elif(self.judged):
            m.d.sync += self.summing.eq(0)
        due = (self.stamps_are_due & ~self.points) << parity
        written = self.stamping.done << self.stamping.action[0]
        m.d.sync += self.unstamped.eq(self.unstamped & ~written | due)


class SetSummary(Unit):
    """The stage that holds a step until its set has been `recorded`, and adds the `verdict`.
    With `points` it waits until the set has been `summed`. The GA is then due if the step `breeds`,
    and the step is `safe` unless it is `weak`.

    Latency: 1 cycle from then, or 2 if several steps can wait.
    """

    steps: Sink[CommittedStep]
    recorded: FlowIn[Span]
    points: Setting
    summed: FlagIn
    weak: FlagIn
    breeds: FlagIn
    verdict: Annotated[Verdict, In, None]
    updated: Source[UpdatedStep]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        found = fields_of(self.verdict) | fields_of(self.recorded.payload)
        found["due"] = Mux(self.points, self.breeds & ~self.verdict.covering, self.verdict.due)
        found["safe"] = self.points & ~self.weak
        complete, done = Mux(self.points, self.summed, self.recorded.valid), Signal()
        if self.build.overlapped:
            m.submodules.queue = queue = Buffer(self.build, Summary, 4)
            m.d.comb += [queue.taken.valid.eq(complete), *fill(queue.taken, **found)]
            m.d.comb += [done.eq(queue.given.valid), queue.given.ready.eq(fires(self.steps))]
            found = fields_of(queue.given.payload)
        else:
            m.d.sync += done.eq(complete | done & ~fires(self.steps))
        pass_on(m, self.steps, self.updated, done, **found)
        return m
