"""When a save is due."""

from typing import Any

from amaranth import Module, Signal

from xcsfpga_hw.lib.ports import FlagIn, FlagOut, Input, Unit


class SaveTimer(Unit):
    """Raises `due` once `save_every` steps have been taken since the last `restart`.

    Only a step raises it, so a state that is half loaded is never saved. Latency: 3 cycles.
    """

    save_every: Input
    stepped: FlagIn
    restart: FlagIn
    due: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        steps, counted, reached = Signal.like(self.save_every), Signal(), Signal()
        m.d.sync += [
            steps.eq(steps + self.stepped),
            counted.eq(self.stepped),
            reached.eq(counted & (steps == self.save_every) & self.save_every.any()),
            self.due.eq(self.due | reached),
        ]
        with m.If(self.restart):
            m.d.sync += [steps.eq(0), self.due.eq(0)]
        return m
