"""When a save is due."""

from typing import Any

from amaranth import Module, Signal

from xcsfpga_hw.lib.ports import FlagIn, FlagOut, Input, Unit


class SaveTimer(Unit):
    """Raises `due` once `save_every` steps have been taken since the last `restart`.

    Steps do not count while `save_every` is 0, so a host that borrows the core leaves the count
    as it was. `postpone` lowers `due` until the next step, so a state that is half loaded is never
    saved. Latency: 3 cycles.
    """

    save_every: Input
    stepped: FlagIn
    restart: FlagIn
    postpone: FlagIn
    due: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        steps, counted, reached = Signal.like(self.save_every), Signal(), Signal()
        wanted = Signal()
        m.d.sync += [
            wanted.eq(self.save_every.any()),
            steps.eq(steps + (self.stepped & wanted)),
            counted.eq(self.stepped & wanted),
            reached.eq(counted & (steps >= self.save_every)),
            self.due.eq((self.due | reached) & ~self.postpone),
        ]
        with m.If(self.restart):
            m.d.sync += [steps.eq(0), self.due.eq(0)]
        return m
