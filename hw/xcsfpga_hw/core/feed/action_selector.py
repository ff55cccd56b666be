"""The exploring half of SELECT ACTION, and the mutation of the children's action."""

from typing import Any

from amaranth import Module, Mux, Signal

from xcsfpga.formats import CHANCE_BITS
from xcsfpga_hw.core.records import Sample, Step
from xcsfpga_hw.lib.arithmetic import draw, mask_up_to
from xcsfpga_hw.lib.ports import Csr, FlagIn, Setting, Sink, Source, Unit, fill, wire


class ActionSelector(Unit):
    """Turns a sample into a step with a random action, or into a step for each action to predict.

    A `directed` sample brings its own action, as its label, and its own reward. So does any
    sample bring its reward, if there is only one action. With `by_vote` or `points`, a prediction
    is a single step. A `supervised` step's action is the label, and it makes no draw.
    It drops a sample whose action would be its label, if that is beyond `last_action`. While
    `frozen`, it drops all samples that are not to be predicted.

    Latency: 2 cycles, and 1 more for each further draw. Throughput: a step every 3 cycles.
    """

    last_action: Setting
    mu: Setting
    supervised: Setting
    points: Setting
    frozen: Setting
    action_rng: Csr
    samples: Sink[Sample]
    by_vote: FlagIn
    steps: Source[Step]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sample, bits = self.samples.payload, self.action_rng.value
        action, child_action, turn = (Signal.like(self.last_action) for _ in range(3))
        mutated, drawing = Signal(), Signal()
        draw(m, self.action_rng, drawing)
        directed = sample.directed & self.build.multi_step
        regressing = ~self.last_action.any() & self.build.multi_step
        told = directed | self.supervised
        drawn = wire(m, bits[: len(action)] & mask_up_to(self.last_action), "drawn")
        choice = wire(
            m,
            Mux(
                sample.predict,
                turn,
                Mux(told & ~(regressing & self.supervised), sample.label, drawn),
            ),
            "choice",
        )
        last = wire(
            m, ~sample.predict | self.by_vote | self.points | (action == self.last_action), "last"
        )
        right = (action == sample.label).replicate(len(sample.reward))
        m.d.comb += fill(
            self.steps,
            self.samples,
            action=action,
            child_action=child_action,
            mutated=mutated,
            directed=directed & ~sample.predict,
            reward=Mux(directed | regressing, sample.reward, right),
            last=last,
        )

        may_drop = self.build.persistent or self.build.multi_step or self.build.supervised
        with m.FSM():
            with m.State("CHOOSE"), m.If(self.samples.valid):
                m.d.comb += drawing.eq(~sample.predict & ~told & ~self.frozen)
                m.d.sync += [action.eq(choice), child_action.eq(choice), mutated.eq(0)]
                with m.If(sample.predict):
                    m.next = "OFFER"
                with m.Elif(choice <= self.last_action):
                    m.next = "DECIDE"
                    with m.If(self.supervised):
                        m.next = "OFFER"
                if may_drop:
                    with m.Elif(told):
                        m.next = "DROP"
                if self.build.persistent:
                    with m.If(self.frozen & ~sample.predict):
                        m.next = "DROP"
            if may_drop:
                with m.State("DROP"):
                    m.d.comb += self.samples.ready.eq(1)
                    m.next = "CHOOSE"
            with m.State("DECIDE"):
                m.d.comb += drawing.eq(1)
                m.next = "OFFER"
                with m.If((bits[CHANCE_BITS : 2 * CHANCE_BITS] < self.mu) & ~regressing):
                    m.next = "MUTATE"
            with m.State("MUTATE"):
                m.d.comb += drawing.eq(1)
                m.d.sync += [child_action.eq(drawn), mutated.eq(1)]
                with m.If((drawn != action) & (drawn <= self.last_action)):
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.steps.valid.eq(self.samples.valid)
                with m.If(self.steps.ready):
                    m.d.comb += self.samples.ready.eq(last)
                    m.d.sync += turn.eq(Mux(last, 0, turn + 1))
                    m.next = "CHOOSE"
        return m
