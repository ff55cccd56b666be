"""SELECT OFFSPRING."""

from functools import reduce
from operator import xor
from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import Out

from xcsfpga.formats import (
    CHILD_FITNESS_SHIFT,
    NOISE_BITS,
    POINTS_MAX,
    SPIN_BITS,
    SPIN_DIGITS,
    SPIN_TURN,
)
from xcsfpga_hw.core.records import Candidate, Parents
from xcsfpga_hw.lib.arithmetic import draw, log2, noise, normalise
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import Csr, FlagIn, FlowIn, PerShard, Setting, Unit

KEPT = "slot", "fitness", "log_error", "could_subsume", "experienced", "rank"


class Tournament(Unit):
    """Chooses two parents at once. The highest rank wins, and the lowest slot wins a tie.

    In a tournament the fittest entrant ranks highest. With `roulette`, a rank is the logarithm of
    fitness times numerosity, plus noise. With `points`, the entrant with the most ranks highest, or
    that with the fewest if the sum is `falling`, and the children get none.

    In: `candidates`, a set; `entered`, a pulse when the first pass is done with a step's draw.
    Out: `parents`, with what their children inherit, until the next set.
    Latency: at most 6 cycles from the end of the set. Throughput: a rule a cycle in each shard.
    """

    roulette: Setting
    points: Setting
    selection_rng: Csr
    entered: FlagIn
    falling: FlagIn
    candidates: PerShard[FlowIn[Candidate]]
    parents: Annotated[Parents, Out, None]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ending = self.candidates[0].valid & self.candidates[0].payload.end
        draw(m, self.selection_rng, Mux(self.roulette, ending, self.entered))
        shards = [self._ranked(m, pipeline(m, port)) for port in self.candidates]
        one, other = (self._winner(m, list(side)) for side in zip(*shards, strict=True))
        fitness = one["fitness"] + other["fitness"] >> 1 + CHILD_FITNESS_SHIFT
        inherited = Stage(m, {}).then(
            not self.build.pipelined,
            fitness=Mux(self.points, 0, fitness),
            log_error=one["log_error"] + other["log_error"] >> 1,
        )
        parents = self.parents
        m.d.comb += [
            parents.parent_0.eq(one["slot"]),
            parents.parent_1.eq(other["slot"]),
            parents.could_subsume_0.eq(one["could_subsume"]),
            parents.could_subsume_1.eq(other["could_subsume"]),
            parents.experienced_0.eq(one["experienced"]),
            parents.experienced_1.eq(other["experienced"]),
            parents.fitness.eq(inherited.fitness),
            parents.log_error.eq(inherited.log_error),
        ]
        return m

    def _ranked(self, m: Module, stage: Stage) -> list[Stage]:
        """A shard's candidates with their `rank`, for each side."""
        spins = self.build.roulette
        if spins:
            draws = [self.selection_rng.value.rotate_right(n * SPIN_TURN) for n in range(2)]
            salted = {f"salted_{n}": stage.slot ^ each[:SPIN_BITS] for n, each in enumerate(draws)}
            # The draw may have moved on by the time that it is multiplied.
            held = Stage(m, {}).then(
                half_0=draws[0][SPIN_BITS:] | 1, half_1=draws[1][SPIN_BITS:] | 1
            )
            stage = stage.then(**salted)
            stage = stage.then(
                product_0=stage.salted_0 * held.half_0, product_1=stage.salted_1 * held.half_1
            )
            stage = stage.then(
                normalised=normalise(m, stage.fitness),
                spin_0=_folded(stage.product_0),
                spin_1=_folded(stage.product_1),
            )
            stage = stage.then(
                weight=log2(stage.normalised) + stage.enters,
                noise_0=noise(stage.spin_0),
                noise_1=noise(stage.spin_1),
            )
        flipped = Mux(self.points, Mux(self.falling, POINTS_MAX, POINTS_MAX + 1), 0)
        ranks = {}
        for side in range(2):
            rank: Any = Cat((stage.fitness ^ flipped)[: len(stage.fitness)], stage.enters[side])
            if spins:
                rank = Mux(self.roulette, stage.weight + getattr(stage, f"noise_{side}"), rank)
            ranks[f"rank_{side}"] = rank
        stage = stage.then(spins, **ranks)
        return [stage.then(False, rank=getattr(stage, name)) for name in ranks]

    def _winner(self, m: Module, shards: list[Stage]) -> dict[str, Any]:
        """The best of the shards' leaders."""
        if len(shards) == 1:
            return self._leader(m, shards[0])
        even, odd = (self._leader(m, stage) for stage in shards)
        # Which shards have a leader in this set. It must be known as soon as the last leader is.
        found, between = Signal(2), Signal(init=1)
        with m.If(Cat(stage.valid for stage in shards).any()):
            m.d.sync += found.eq(Cat(stage.member for stage in shards) | Mux(between, 0, found))
            m.d.sync += between.eq(shards[0].ending)
        ahead = Cat(~odd["slot"], odd["rank"]) > Cat(~even["slot"], even["rank"])
        better = Stage(m, {}).then(better=found[1] & (~found[0] | ahead)).better
        return {name: Mux(better, odd[name], even[name]) for name in KEPT}

    def _leader(self, m: Module, stage: Stage) -> dict[str, Any]:
        """A shard's best candidate so far. They come in slot order, so a tie needs no test."""
        leader = {n: Signal(len(getattr(stage, n)), name=n, reset_less=True) for n in KEPT}
        first = Signal(init=1)
        with m.If(stage.valid):
            m.d.sync += first.eq(stage.end)
        with m.If(stage.member & (first | (stage.rank > leader["rank"]))):
            m.d.sync += [field.eq(getattr(stage, name)) for name, field in leader.items()]
        return leader


def _folded(product: Any) -> Any:
    return reduce(xor, (product[low : low + NOISE_BITS] for low in SPIN_DIGITS))
