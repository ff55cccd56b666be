"""APPLY CROSSOVER, APPLY MUTATION, DOES SUBSUME and GENERATE COVERING CLASSIFIER."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga import formats
from xcsfpga_hw.core.records import (
    BredStep,
    MaskedStep,
    Mating,
    Parent,
    RuleToCompare,
    Slot,
    Span,
)
from xcsfpga_hw.lib.arithmetic import exp2
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import (
    FlagOut,
    FlowIn,
    FlowOut,
    Input,
    Output,
    PerShard,
    Setting,
    Sink,
    Source,
    Unit,
    fill,
    fires,
    pass_on,
    wire,
)


class Breeder(Unit):
    """The stage that makes a step's children, and looks for their duplicates among the rules that
    match the situation and propose their action.

    Covering is the mutation of a parent that tests nothing, with an empty set to search.
    With `specify`, the first child of inaccurate parents also tests the inputs of `swap`.
    When `supervised`, `Variation` turns the `mating` into `care_0` and `care_1` first.
    With `points`, every child is a rule of its own.

    In: `parents`, the answers to `read_parent`; `rules`, of the `span` that it asks for.
    Out: `oldest`, the first entry of `ActionSets` that it still needs.
    Latency: 7 cycles more than the set has rules in its larger shard, or 11 if pipelined. A step
    with no children passes at once.
    """

    supervised: Setting
    points: Setting
    specify: Setting
    log_epsilon_0: Setting
    steps: Sink[MaskedStep]
    mating: Source[Mating]
    care_0: Input
    care_1: Input
    span: Source[Span]
    read_parent: FlowOut[Slot]
    parents: FlowIn[Parent]
    rules: PerShard[FlowIn[RuleToCompare]]
    oldest: Output
    bred: Source[BredStep]
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, started, second, done = self.steps.payload, Signal(), Signal(), Signal()
        wanted = wire(m, (step.due | step.covering) & ~done, "wanted")
        starting = wire(m, self.steps.valid & wanted & ~started, "starting")
        # The other action's set was recorded just before the step's own.
        other = wire(m, step.due & step.mutated, "other")
        m.d.sync += second.eq(starting)
        m.d.comb += [
            self.busy.eq(self.steps.valid & wanted),
            self.read_parent.valid.eq(starting | second),
            *fill(self.read_parent, slot=Mux(second, step.parent_1, step.parent_0)),
            *fill(
                self.span,
                first=Mux(other, self.oldest, step.first),
                stop=Mux(other, step.first, step.stop),
            ),
        ]
        with m.If(starting):
            m.d.sync += started.eq(1)
        with m.If(Mux(self.supervised, self.mating.ready, second)):
            m.d.sync += self.span.valid.eq(1)
        with m.Elif(self.span.ready):
            m.d.sync += self.span.valid.eq(0)

        children = self._children(m)
        cares = children.care_0, children.care_1
        shards = [
            stage.then(self.build.pipelined, same=Cat(stage.care[: len(c)] == c for c in cares))
            for stage in (pipeline(m, port) for port in self.rules)
        ]
        duplicates = [self._duplicate(m, shards, side) for side in range(2)]
        with m.If(shards[0].ending):
            m.d.sync += done.eq(1)
        with m.If(fires(self.steps)):
            m.d.sync += [Cat(started, done).eq(0), self.oldest.eq(step.stop)]

        inherited = Stage(m, {}).then(
            error=Mux(step.covering | self.supervised, formats.INITIAL_ERROR, exp2(step.log_error))
        )
        pass_on(
            m,
            self.steps,
            self.bred,
            ~wanted,
            action=Mux(step.due, step.child_action, step.action),
            error=inherited.error,
            fitness=Mux(step.covering, Mux(self.points, 0, formats.INITIAL_FITNESS), step.fitness),
            set_size=step.set_size | (step.covering & ~self.points) << formats.SET_SIZE_FRACTION,
            care_0=cares[0],
            care_1=cares[1],
            twins=children.then(twins=(cares[0] == cares[1]) & ~self.points).twins,
            merged_0=duplicates[0][-1],
            merged_1=duplicates[1][-1],
            merge_slot_0=duplicates[0][:-1],
            merge_slot_1=duplicates[1][:-1],
        )
        return m

    def _duplicate(self, m: Module, shards: list[Stage], side: int) -> Any:
        """The highest slot with this child's condition, and above it whether there is one."""
        latest = []
        for stage in shards:
            found, slot = Signal(), Signal(len(stage.slot), reset_less=True)
            with m.If(stage.member & stage.same[side] & ~self.points):
                m.d.sync += [found.eq(1), slot.eq(stage.slot)]
            with m.If(fires(self.steps)):
                m.d.sync += found.eq(0)
            latest.append(Cat(slot, found))
        if len(latest) == 1:
            return latest[0]
        return Stage(m, {}).then(highest=Mux(latest[0] > latest[1], *latest)).highest

    def _children(self, m: Module) -> Stage:
        """Their conditions, in time for the answer to the first read after the parents'."""
        step, rule = self.steps.payload, self.parents.payload
        parents = [Signal(len(step.swap), name=f"parent_{n}", reset_less=True) for n in range(2)]
        with m.If(self.parents.valid):
            m.d.sync += [parents[0].eq(parents[1]), parents[1].eq(Mux(step.due, rule.care, 0))]
        swapped = wire(m, (parents[0] ^ parents[1]) & step.swap, "swapped")
        specifying = Signal()
        m.d.sync += specifying.eq(self.specify & step.due & (step.log_error >= self.log_epsilon_0))
        gained = Mux(specifying, step.swap, 0)
        stage = Stage(m, {}).then(
            care_0=Mux(self.supervised, self.care_0, parents[0] ^ swapped ^ step.mask_0 | gained),
            care_1=Mux(self.supervised, self.care_1, parents[1] ^ swapped ^ step.mask_1),
        )
        # The second parent comes a cycle after the first, well before `Variation` looks at it.
        arriving = wire(m, self.parents.valid & self.supervised, "arriving")
        m.d.comb += fill(self.mating, self.steps, care_0=parents[0], care_1=parents[1])
        with m.If(arriving | self.mating.ready):
            m.d.sync += self.mating.valid.eq(arriving)
        cares = stage.care_0, stage.care_1

        able = Mux(step.due & ~step.mutated, Cat(step.could_subsume_0, step.could_subsume_1), 0)
        subsumers = {
            f"subsumers_{side}": able & Cat(~(parent & ~care).any() for parent in parents)
            for side, care in enumerate(cares)
        }
        stage = stage.then(self.build.pipelined, **subsumers)
        by = stage.subsumers_0, stage.subsumers_1
        return stage.then(
            **{
                f"care_{side}": Mux(by[side][0], parents[0], Mux(by[side][1], parents[1], care))
                for side, care in enumerate(cares)
            }
        )
