"""The stage that makes the random choices of covering, crossover and mutation."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga.formats import CHANCE_BITS
from xcsfpga_hw.core.records import MaskedStep, SelectedStep
from xcsfpga_hw.lib.arithmetic import draw
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlagOut,
    Setting,
    Sink,
    Source,
    Unit,
    fires,
    pass_on,
    wire,
)

# Wider masks span the chip, so their controls need registers too.
MOST_NEAR_INPUTS = 64


class Masks(Unit):
    """Adds two masks and a crossover pattern to a step that has children.

    When `supervised` it adds nothing, and only advances its RNG for `Variation`.

    Latency: for such a step, 1 cycle, or 2 if very wide, and 1 more for each input in use. Others
    pass at once.
    """

    inputs: Setting
    chi: Setting
    mu: Setting
    p_care: Setting
    supervised: Setting
    mask_rng: Csr
    drawn_elsewhere: FlagIn
    steps: Sink[SelectedStep]
    masked: Source[MaskedStep]
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step, bits = self.steps.payload, self.mask_rng.value
        mask_0, mask_1, swap = (Signal(len(step.situation), reset_less=True) for _ in range(3))
        drawing, done, crossing, left = Signal(), Signal(), Signal(), Signal.like(self.inputs)
        low, high = bits[:CHANCE_BITS], bits[CHANCE_BITS : 2 * CHANCE_BITS]
        chance = Signal.like(self.mu)
        m.d.sync += chance.eq(Mux(step.due, self.mu, self.p_care))
        wanted = wire(m, (step.due | step.covering) & ~done & ~self.supervised, "wanted")
        pass_on(m, self.steps, self.masked, ~wanted, mask_0=mask_0, mask_1=mask_1, swap=swap)
        starting = wire(m, self.steps.valid & wanted & ~drawing, "starting")
        deciding = starting & step.due
        if self.build.pipelined and len(swap) > MOST_NEAR_INPUTS:
            soon, starting, deciding = starting, Signal(), Signal()
            m.d.sync += Cat(starting, deciding).eq(Mux(soon & ~starting, Cat(1, step.due), 0))
        draw(m, self.mask_rng, drawing | deciding | self.drawn_elsewhere)
        m.d.comb += self.busy.eq(drawing)

        with m.If(starting):
            m.d.sync += [
                Cat(mask_0, mask_1, swap).eq(0),
                crossing.eq(low < self.chi),
                left.eq(self.inputs),
                drawing.eq(1),
            ]
        with m.Elif(drawing):
            m.d.sync += [
                mask_0.eq(Cat(low < chance, mask_0)),
                mask_1.eq(Cat(high < chance, mask_1)),
                swap.eq(Cat(bits[-1] & crossing, swap)),
                left.eq(left - 1),
                drawing.eq(left != 1),
                done.eq(left == 1),
            ]
        with m.Elif(fires(self.steps)):
            m.d.sync += done.eq(0)
        return m
