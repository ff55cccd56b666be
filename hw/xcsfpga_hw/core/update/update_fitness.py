"""The second half of UPDATE FITNESS."""

from typing import Annotated, Any

from amaranth import Cat, Module, Mux
from amaranth.lib.wiring import In

from xcsfpga.formats import (
    FITNESS_BITS,
    FITNESS_MAX,
    LOG_FRACTION,
    LOG_ONE,
    PENALTY_LIMIT,
    POINTS_DECAY_SHIFT,
    POINTS_FRACTION,
    POINTS_GAIN,
    POINTS_LOSS,
    POINTS_MAX,
)
from xcsfpga_hw.core.records import Candidate, Correction, Member, RuleToShare, Share, Totals
from xcsfpga_hw.lib.arithmetic import approach, exp2, penalise
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import FlagOut, FlowIn, FlowOut, PerShard, Setting, Sink, Unit


class UpdateFitness(Unit):
    """Moves each fitness towards the rule's share of the accuracy, and its set size estimate.
    A `wrong` rule's share is 0, and it is no candidate. With `points`, it applies the `correction`
    to them instead, which must hold during the set.

    In: `members`, the action set again; `rules`, the answers to `read`; the set's `totals`, which
    must be there by its first rule, and are taken at its end.
    Out: `updated`, and the same rules as `candidates` for parenthood. After the pulse `making_way`
    another set may be asked for, and after `settling` a micro-classifier's rule: both will then
    find this whole set updated.
    Latency: 1 or 2 cycles from `rules`, or 3 if pipelined.
    Throughput: a rule a cycle in each shard.
    """

    beta: Setting
    nu: Setting
    alpha_penalty: Setting
    log_epsilon_0: Setting
    points: Setting
    correction: Annotated[Correction, In, None]
    members: PerShard[FlowIn[Member]]
    read: PerShard[FlowOut[Member]]
    rules: PerShard[FlowIn[RuleToShare]]
    totals: Sink[Totals]
    updated: PerShard[FlowOut[Share]]
    candidates: PerShard[FlowOut[Candidate]]
    making_way: FlagOut
    settling: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for shard in range(self.build.shards):
            self._update(m, shard)
        ending = pipeline(m, self.rules[0]).ending
        m.d.comb += [
            self.totals.ready.eq(ending),
            self.settling.eq(ending),
            self.making_way.eq(pipeline(m, self.read[0]).then().ending),
        ]
        return m

    def _update(self, m: Module, shard: int) -> None:
        pipelined, totals = self.build.pipelined, self.totals.payload
        # A rule's share needs nothing that is read, so the read waits until it is nearly known.
        early = member = pipeline(m, self.members[shard])
        member.after(2 * pipelined).drive(self.read[shard])
        if self.build.has_spare_multipliers:
            # A multiplier costs less than the RAM that would keep the penalty.
            early = penalise(early, pipelined, self.log_epsilon_0, self.nu, self.alpha_penalty)
        whole = PENALTY_LIMIT + FITNESS_BITS * LOG_ONE
        early = early.then(pipelined, log_share=whole - totals.log_sum - early.penalty)
        scale = early.log_share[LOG_FRACTION:]
        share = Mux(scale >= FITNESS_BITS, FITNESS_MAX, exp2(early.log_share))
        share = early.then(share=Mux(scale[-1] | early.wrong.any(), 0, share)).share

        stage = rule = pipeline(m, self.rules[shard])
        set_size = Mux(stage.wrong.any(), stage.set_size, totals.set_size)
        stage = approach(stage, pipelined, self.beta, fitness=share, set_size=set_size)
        if self.build.supervised:
            stage = self._corrected(rule, stage)
        stage.drive(self.updated[shard], valid=stage.member)
        stage = stage.then(not pipelined)
        stage.drive(self.candidates[shard], valid=stage.valid & (stage.end | ~stage.wrong.any()))

    def _corrected(self, stage: Stage, approached: Stage) -> Stage:
        """With `points`, put the corrected ones in place of what was `approached`, 3 cycles on."""
        correction = self.correction
        loses = stage.log_error[: len(correction.rival)] == correction.rival
        decay = stage.fitness[POINTS_DECAY_SHIFT - POINTS_FRACTION :].as_signed()
        whole = Mux(~stage.wrong.any(), POINTS_GAIN, Mux(loses, -POINTS_LOSS, 0))
        drift = correction.change.as_signed() - decay
        stage = stage.then(drift=Mux(correction.regressing, drift, whole << POINTS_FRACTION))
        exact = Cat(stage.set_size[:POINTS_FRACTION], stage.fitness).as_signed() + stage.drift
        stage = stage.then(exact=exact)
        points = stage.exact[POINTS_FRACTION:][: FITNESS_BITS + 1]
        negative, beyond = points[-1], points[-1] != points[-2]
        stopped = beyond | negative & ~correction.regressing
        end = Mux(negative, Mux(correction.regressing, POINTS_MAX + 1, 0), POINTS_MAX)
        stage = stage.then(
            fitness=Mux(stopped, end, points[:-1]), set_size=stage.exact[:POINTS_FRACTION]
        )
        return approached.then(
            False,
            fitness=Mux(self.points, stage.fitness, approached.fitness),
            set_size=Mux(self.points, stage.set_size, approached.set_size),
        )
