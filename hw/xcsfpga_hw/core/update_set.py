"""UPDATE SET."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import AVERAGING_RATES, PENALTY_BITS
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.arithmetic import approach, log2, look_up, normalise
from xcsfpga_hw.core.population import answer, change
from xcsfpga_hw.pipeline import pipeline
from xcsfpga_hw.ports import LOG_BITS, Unit, flow, widths, wire

ACCURACY = "slot end penalty log_numerosity"


class UpdateSet(Unit):
    """Updates experience, prediction and error, and finds each rule's accuracy.

    In: `rules`, the action set; `reward`, what the action earned.
    Out: `updated`, after 2 cycles (3 if pipelined); `accuracies`, after 4 (7).
    Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "beta nu alpha_penalty log_epsilon_0",
            rules=In(answer(build, "update")),
            reward=In(widths(build)["reward"]),
            updated=Out(change(build, "update")),
            accuracies=Out(flow(build, ACCURACY)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipelined = self.build.pipelined
        stage = pipeline(m, self.rules)

        averaging = wire(m, look_up(AVERAGING_RATES, stage.experience), "averaging")
        young = (stage.experience < len(AVERAGING_RATES)) & (averaging > self.beta)
        if self.build.multi_step:
            reward = self.reward
            gap = wire(m, reward - stage.prediction, "gap")
            miss = Mux(gap[-1], stage.prediction - reward, gap)[: len(reward)]
        else:
            reward = self.reward.replicate(len(stage.prediction))
            miss = stage.prediction ^ reward
        stage = approach(
            stage,
            pipelined,
            prediction=(reward, Mux(young, averaging, self.beta)),
            error=(miss, self.beta),
        )
        experience = stage.experience + ~stage.experience.all()
        stage.drive(self.updated, valid=stage.member, experience=experience)

        stage = stage.then(
            pipelined, error=normalise(m, stage.error), numerosity=normalise(m, stage.numerosity)
        )
        stage = stage.then(
            excess=log2(stage.error) - self.log_epsilon_0, log_numerosity=log2(stage.numerosity)
        )
        stage = stage.then(accurate=stage.excess[-1], scaled=stage.excess[:LOG_BITS] * self.nu)
        penalty = Mux(stage.accurate, 0, (stage.scaled + self.alpha_penalty)[:PENALTY_BITS])
        stage.then(pipelined, penalty=penalty).drive(self.accuracies)
        return m
