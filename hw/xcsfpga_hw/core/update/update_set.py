"""UPDATE SET."""

from typing import Any

from amaranth import Cat, Module, Mux

from xcsfpga.formats import AVERAGING_RATES, NOISE_BITS
from xcsfpga_hw.core.records import Accuracy, Estimates, RuleToUpdate, UpdatedMember
from xcsfpga_hw.lib.arithmetic import approach, log2, look_up, noise, normalise, penalise
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlagOut, FlowIn, FlowOut, Input, PerShard, Setting, Unit, wire
from xcsfpga_hw.lib.widths import LOG_BITS


class UpdateSet(Unit):
    """Updates experience, prediction and error. Finds each rule's accuracy, and all else that later
    stages need of those fields and of its numerosity, since the next step may then change them.

    In: `rules`, the action set; `reward`, what the action earned. Rules that are `searched_only`
    are passed on to `members`, and nothing more. `wrong` ones earn 0, and have no accuracy.
    With `points` it updates nothing.
    Out: `updated`, after 1 cycle (3 if pipelined); `members` and `accuracies`, after 4 (8);
    `entered`, a pulse when it is done with the step's draw.
    Throughput: a rule a cycle in each shard.
    """

    beta: Setting
    nu: Setting
    alpha_penalty: Setting
    log_epsilon_0: Setting
    tournament_bar: Setting
    theta_sub: Setting
    theta_del: Setting
    supervised: Setting
    points: Setting
    roulette: Setting
    selection_rng: Setting
    rules: PerShard[FlowIn[RuleToUpdate]]
    reward: Input
    updated: PerShard[FlowOut[Estimates]]
    accuracies: PerShard[FlowOut[Accuracy]]
    members: PerShard[FlowOut[UpdatedMember]]
    entered: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for shard in range(self.build.shards):
            self._update(m, shard)
        return m

    def _update(self, m: Module, shard: int) -> None:
        pipelined = self.build.pipelined
        stage = pipeline(m, self.rules[shard])

        averaging = wire(m, look_up(AVERAGING_RATES, stage.experience), "averaging")
        tabled, right = stage.experience < len(AVERAGING_RATES), ~stage.wrong.any()
        young = tabled & ((averaging > self.beta) | self.supervised)
        settled_rate = Mux(self.supervised, AVERAGING_RATES[-1], self.beta)[: len(self.beta)]
        earned = Mux(right, self.reward, 0)
        if self.build.multi_step:
            reward: Any = earned
            # A wrong rule has no use for an error, so this need not wait to know if it is one.
            gap = wire(m, self.reward - stage.prediction, "gap")
            miss = Mux(gap[-1], stage.prediction - self.reward, gap)[: len(reward)]
        else:
            reward = earned.replicate(len(stage.prediction))
            miss = stage.prediction ^ reward
        stage = stage.then(
            False,
            prediction_rate=Mux(young, averaging, settled_rate),
            experience=(stage.experience + ~stage.experience.all())[: len(stage.experience)],
        )
        stage = approach(stage, pipelined, self.beta, prediction=reward, error=miss)
        error = Mux(self.supervised, 0, stage.error)
        stage.drive(
            self.updated[shard],
            valid=stage.member & ~stage.searched_only & ~self.points,
            error=error,
        )

        stage = stage.then(
            False,
            proven=stage.experience > self.theta_sub,
            experienced=stage.experience > self.theta_del,
        )
        stage = stage.then(
            error=normalise(m, Mux(self.supervised, stage.prediction, stage.error)),
            numerosity=normalise(m, stage.numerosity),
        )
        # Inverting lg p gives LOG_TOP less it.
        log_error = log2(stage.error) ^ self.supervised.replicate(LOG_BITS)
        stage = stage.then(log_error=log_error, log_numerosity=log2(stage.numerosity))

        if shard == 0:
            m.d.comb += self.entered.eq(stage.ending & ~stage.searched_only)
        salt = stage.slot[:NOISE_BITS]
        draws = (self.selection_rng.word_select(side, NOISE_BITS) ^ salt for side in range(2))
        entry = stage.then(
            pipelined,
            bar=self.tournament_bar - stage.log_numerosity,
            **{f"noise_{side}": noise(bits) for side, bits in enumerate(draws)},
        )
        enters = Cat(entry.noise_0 >= entry.bar, entry.noise_1 >= entry.bar)
        entry = entry.then(enters=Mux(self.roulette, entry.log_numerosity, enters))

        stage = penalise(stage, pipelined, self.log_epsilon_0, self.nu, self.alpha_penalty)
        stage.drive(
            self.accuracies[shard], valid=stage.valid & ~stage.searched_only & ~stage.wrong.any()
        )
        stage.drive(
            self.members[shard],
            log_error=self._with_action(stage),
            could_subsume=stage.accurate & stage.proven,
            enters=entry.then(pipelined).enters,
        )

    def _with_action(self, stage: Stage) -> Any:
        """`log_error`. With points, its low bits carry the rule's action to the second pass."""
        bits = len(stage.action)
        return Cat(Mux(self.points, stage.action, stage.log_error[:bits]), stage.log_error[bits:])
