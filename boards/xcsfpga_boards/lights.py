"""The LEDs."""

from typing import Any

from amaranth import Module, Signal

from xcsfpga_hw.lib.ports import FlagIn, FlagOut, Unit


class Lights(Unit):
    """`alive` blinks about once a second. `working` and `error` stay lit long enough to be seen.

    In: `learning` and `fault`, which may last a single cycle.
    """

    learning: FlagIn
    fault: FlagIn
    alive: FlagOut
    working: FlagOut
    error: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer, was_alive = Signal(self.build.clock_hz.bit_length() - 1), Signal()
        m.d.sync += [timer.eq(timer + 1), was_alive.eq(self.alive)]
        m.d.comb += self.alive.eq(timer[-1])
        for event, light in (self.learning, self.working), (self.fault, self.error):
            lately = Signal()
            with m.If(event):
                m.d.sync += [lately.eq(1), light.eq(1)]
            with m.Elif(self.alive != was_alive):
                m.d.sync += [lately.eq(0), light.eq(lately)]
        return m
