"""Settings for a core that has no host."""

from typing import Any

from amaranth import Const, Module, Signal

from xcsfpga import protocol
from xcsfpga.errors import InputError
from xcsfpga.state import LearnerState
from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import FlagOut, Output, Unit


class Starter(Unit):
    """Loads an empty learner's registers after reset.

    Out: `shift` and `byte`, for the core's `shift` and `byte_in`; `done`, once samples may start.
    Latency: a cycle for each byte of the register chain.
    """

    shift: FlagOut
    byte: Output
    done: FlagOut

    def __init__(self, build: Build, state: LearnerState) -> None:
        if state.slots_used or not build.capacity.holds(state.needs):
            raise InputError(f"A starter takes an empty population, within {build.capacity}.")
        if state.parameters.supervised:
            raise InputError(
                "A starter loads no rows, and supervised learning needs its guide cleared."
            )
        self._chain = protocol.pack(build.register_fields, state.registers())
        super().__init__(build)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        chain = Const(int.from_bytes(self._chain, "little"), 8 * len(self._chain))
        index = Signal(range(len(self._chain) + 1))
        m.d.comb += [
            self.shift.eq(index != len(self._chain)),
            self.byte.eq(chain.word_select(index, 8)),
        ]
        m.d.sync += [index.eq(index + self.shift), self.done.eq(~self.shift)]
        return m
