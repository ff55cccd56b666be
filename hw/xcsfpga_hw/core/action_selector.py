"""The exploring half of SELECT ACTION."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.arithmetic import draw, mask_up_to
from xcsfpga_hw.ports import Unit, csr, fill, fires, stream, wire

SAMPLE = "situation label predict directed reward"
TRIAL = "situation action reward predict last"


class ActionSelector(Unit):
    """Turns a sample into trials: one with a random action to learn, or one for each to predict.

    A `directed` sample brings its own action, as its label, and its own reward. With `one_trial`,
    a prediction is a single trial.

    In: `samples`. Out: `trials`. Latency: 1 cycle, and 1 more for each draw that names no action.
    Throughput: a trial every 2 cycles.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "last_action",
            action_rng=csr(build, "action_rng"),
            samples=In(stream(build, SAMPLE)),
            one_trial=In(1),
            trials=Out(stream(build, TRIAL)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sample = self.samples.payload
        action, turn = Signal.like(self.last_action), Signal.like(self.last_action)
        choosing = wire(m, self.samples.valid & ~self.trials.valid, "choosing")
        directed = sample.directed & self.build.multi_step
        draw(m, self.action_rng, choosing & ~sample.predict & ~directed)
        drawn = self.action_rng.value[: len(action)] & mask_up_to(self.last_action)
        choice = wire(m, Mux(sample.predict, turn, Mux(directed, sample.label, drawn)), "choice")
        with m.If(choosing):
            m.d.sync += [action.eq(choice), self.trials.valid.eq(choice <= self.last_action)]

        last = wire(m, ~sample.predict | self.one_trial | (action == self.last_action), "last")
        reward = Mux(
            directed, sample.reward, (action == sample.label).replicate(len(sample.reward))
        )
        m.d.comb += fill(self.trials, self.samples, action=action, reward=reward, last=last)
        with m.If(fires(self.trials)):
            m.d.comb += self.samples.ready.eq(last)
            m.d.sync += [self.trials.valid.eq(0), turn.eq(Mux(last, 0, turn + 1))]
        return m
