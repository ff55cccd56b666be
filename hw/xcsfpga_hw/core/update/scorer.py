"""The sums of learning by points, and what follows from them."""

from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import Out

from xcsfpga.formats import (
    CHANCE_BITS,
    FITNESS_BITS,
    LOT_BITS,
    MIDDLE_PAYOFF,
    NOISE_BITS,
    PAYOFF_BITS,
    PAYOFF_MAX,
    POINTS_FRACTION,
    POINTS_RATE_BITS,
)
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.records import Addend, Correction, Forecast, Payoff
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import (
    FlagOut,
    FlowIn,
    Input,
    PerShard,
    Setting,
    Source,
    Unit,
    fill,
    wire,
)
from xcsfpga_hw.lib.tally import tally


class Scorer(Unit):
    """Adds up every action's score in one pass over the match set.

    A class's points are never negative, so its score only rises, and the best so far can be kept.

    In: `rules`, the match set, to learn from or to `predict`; the step's `reward`, which is a
    regressor's label. A set may start only once the results of the one before have been used.
    Out: for a step, whether it is `weak`, whether it `breeds`, and the `correction`, which hold
    from the pulse `summed` until the next set. For a prediction, `forecasts`, as `Prediction` gives
    them.
    Latency: 8 cycles from the end of the set, or 9 to the first forecast, and 2 more with 2 shards.
    Throughput: a rule a cycle in each shard, and then a forecast a cycle.
    """

    last_action: Setting
    fallback: Setting
    margin: Setting
    p_breed: Setting
    points_rate: Setting
    selection_rng: Setting
    rules: PerShard[FlowIn[Addend]]
    reward: Input
    summed: FlagOut
    weak: FlagOut
    breeds: FlagOut
    correction: Annotated[Correction, Out, None]
    forecasts: Source[Forecast]

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self._payoffs = Buffer(build, Payoff, 2)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.payoffs = payoffs = self._payoffs
        rule, regressing = self.rules[0].payload, self.correction.regressing
        m.d.sync += regressing.eq(~self.last_action.any() & self.build.multi_step)
        # Only a full queue of forecasts ever holds the pipeline up.
        moving = payoffs.taken.ready

        # A prediction ends by sending each action through with no points, to list the scores.
        between_sets, predicting, listing = Signal(init=1), Signal(), Signal()
        action = Signal.like(self.last_action)
        arriving = wire(m, Cat(port.valid for port in self.rules).any(), "arriving")
        ending = wire(m, self.rules[0].valid & rule.end, "ending")
        with m.If(arriving):
            m.d.sync += [between_sets.eq(ending), predicting.eq(rule.predict)]
            m.d.sync += [listing.eq(ending & rule.predict), action.eq(0)]
        with m.Elif(listing & moving):
            m.d.sync += [listing.eq(action != self.last_action), action.eq(action + 1)]
        shards = []
        for shard, port in enumerate(self.rules):
            own, lists = port.payload, listing & (shard == 0)
            shards.append(
                Stage(m, {}, enable=moving).then(
                    valid=port.valid & ~own.end | lists,
                    starting=arriving & between_sets,
                    ended=ending & ~rule.predict,
                    listed=lists,
                    last=action == self.last_action,
                    action=Mux(lists, action, own.action),
                    addend=Mux(lists, 0, own.fitness).as_signed(),
                    contender=~lists & ~regressing & (own.predict | own.wrong.any()),
                )
            )
        matched, starting = Signal(), shards[0].starting
        adding = Cat(each.valid & each.addend.any() for each in shards).any()
        m.d.sync += matched.eq(matched & ~starting | adding)

        scored = tally(m, self.build, shards, FITNESS_BITS + self.build.capacity.slot_bits, moving)
        stage = self._payoff(m, _as_one(scored), starting, predicting)
        stage.drive(payoffs.taken, valid=stage.owned & stage.listed)
        self._judge(m, stage)

        decision = Stage(m, {}).then(action=Mux(matched, self.correction.rival, self.fallback))
        m.d.comb += [
            self.forecasts.valid.eq(payoffs.given.valid),
            payoffs.given.ready.eq(self.forecasts.ready),
            *fill(self.forecasts, payoffs.given, action=decision.action, matched=matched),
        ]
        return m

    def _payoff(self, m: Module, stage: Stage, starting: Any, predicting: Any) -> Stage:
        """Find how far the label's score, or a listed one, trails the best contender's."""
        own, best = (Signal(len(stage.total), name=n, reset_less=True) for n in ("own", "best"))
        rival, regressing = self.correction.rival, self.correction.regressing
        # The lowest action wins a tie.
        leads = Cat(~stage.action, stage.total) > Cat(~rival, best)
        # A set's start is seen well ahead of its first score.
        with m.If(starting):
            m.d.sync += [own.eq(0), best.eq(Mux(regressing, PAYOFF_MAX - MIDDLE_PAYOFF, 0))]
            m.d.sync += rival.eq(0)
        with m.Else():
            with m.If(stage.contending & leads):
                m.d.sync += [best.eq(stage.total), rival.eq(stage.action)]
            with m.If(stage.owned & self._payoffs.taken.ready):
                m.d.sync += own.eq(stage.own)

        # In a classifier's step it is 1 less, so that the test of the margin needs only a sign.
        carry = wire(m, predicting | regressing, "carry")
        stage = stage.then()
        stage = stage.then(deficit=(Cat(carry, best) + Cat(1, ~own))[1:-1].as_signed())
        m.d.sync += self.weak.eq(regressing | ~(stage.deficit + self.margin)[-1])
        far = stage.deficit[PAYOFF_BITS:].any()
        payoff = Mux(stage.deficit[-1], PAYOFF_MAX, Mux(far, 0, ~stage.deficit[:PAYOFF_BITS]))
        return stage.then(payoff=payoff)

    def _judge(self, m: Module, stage: Stage) -> None:
        """A regressor's error gives the change, and breeds if it is above a random threshold."""
        correction, bits = self.correction, self.selection_rng[2 * NOISE_BITS :]
        draw = Signal(len(bits), reset_less=True)
        with m.If(self.rules[0].valid):
            m.d.sync += draw.eq(bits)
        error = Signal(signed(PAYOFF_BITS + 1), reset_less=True)
        with m.If(stage.ended):
            m.d.sync += error.eq(Mux(correction.regressing, self.reward - stage.payoff, 0))
        found = Stage(m, {}).then(
            change=error * self.points_rate >> POINTS_RATE_BITS - POINTS_FRACTION,
            threshold=(draw[CHANCE_BITS:] * self.margin)[LOT_BITS:],
            lucky=draw[:CHANCE_BITS] < self.p_breed,
        )
        falling = error[-1]
        large = Cat(falling, error[:-1] ^ falling.replicate(PAYOFF_BITS)) > Cat(0, found.threshold)
        m.d.sync += self.breeds.eq(self.weak & found.lucky & (large | ~correction.regressing))
        m.d.comb += [correction.change.eq(found.change), correction.falling.eq(falling)]
        m.d.comb += self.summed.eq(stage.after(2).ended)


def _as_one(shards: list[Stage]) -> Stage:
    """The best `total` that is `contending`, with its action, and any that is the label's `own`."""
    first, last = (
        each.then(
            False,
            contending=each.valid & each.contender,
            owned=each.valid & ~each.contender,
            own=each.total,
        )
        for each in (shards[0], shards[-1])
    )
    if len(shards) == 1:
        return first
    ahead = Cat(~last.action, last.total) > Cat(~first.action, first.total)
    better = first.then(False, better=last.contending & (~first.contending | ahead)).better
    return first.then(
        contending=first.contending | last.contending,
        owned=first.owned | last.owned,
        own=Mux(first.owned, first.total, last.total),
        total=Mux(better, last.total, first.total),
        action=Mux(better, last.action, first.action),
    )
