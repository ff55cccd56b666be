"""A model for a core that has no host."""

from dataclasses import replace
from typing import Any

from amaranth import Const, Module, Signal
from amaranth.lib.memory import Memory

from xcsfpga import protocol
from xcsfpga.errors import InputError
from xcsfpga.state import LearnerState, state_rows
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.core import Core
from xcsfpga_hw.core.records import Forecast, Sample
from xcsfpga_hw.lib.ports import (
    FlagOut,
    Output,
    Sink,
    Source,
    Unit,
    bits_of,
    fill,
    fires,
    merge,
)


def _registers(build: Build, state: LearnerState) -> bytes:
    """Its window starts empty, as after a power cycle."""
    if not build.capacity.holds(state.needs):
        raise InputError(f"This model needs {state.needs}, and the build holds {build.capacity}.")
    state = replace(state, window=state.window.latest(0))
    return protocol.pack(build.register_fields, state.stream_registers(build.longest_window))


class Starter(Unit):
    """Loads an empty learner's registers after reset. `TrainedCore` loads rules too.

    Out: `shift` and `byte`, for the core's `shift` and `byte_in`; `done`, once samples may start.
    Latency: a cycle for each byte of the register chain.
    """

    shift: FlagOut
    byte: Output
    done: FlagOut

    def __init__(self, build: Build, state: LearnerState, rows_follow: bool = False) -> None:
        if not rows_follow and (state.slots_used or state.parameters.from_labels):
            raise InputError(
                "A starter loads neither rules nor supervised learning's guide. Use TrainedCore."
            )
        self._chain = _registers(build, state)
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


class TrainedCore(Unit):
    """A core that loads a model from a ROM after each reset, and then learns and predicts.

    In: `samples`, which wait until it has loaded. Out: `forecasts`; `busy`.
    Latency: about 12 cycles for each of the model's rules, once.
    """

    samples: Sink[Sample]
    forecasts: Source[Forecast]
    busy: FlagOut

    def __init__(self, build: Build, state: LearnerState) -> None:
        self._state = state
        super().__init__(build)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build = self.build
        m.submodules.core = core = Core(build)
        m.submodules.starter = starter = Starter(build, self._state, rows_follow=True)
        packed = (protocol.pack(build.row_fields, row) for row in state_rows(self._state))
        rows = [int.from_bytes(row, "little") for row in packed]
        written = bits_of(core.write_row.payload)
        rom: Any = Memory(shape=len(written), depth=len(rows), init=rows)
        m.submodules.rom = rom
        reader, loaded = rom.read_port(), Signal()
        m.d.comb += [
            core.shift.eq(starter.shift),
            core.byte_in.eq(starter.byte),
            reader.addr.eq(core.host_row),
            written.eq(reader.data),
            core.samples.valid.eq(self.samples.valid & loaded),
            self.samples.ready.eq(core.samples.ready & loaded),
            *fill(core.samples, self.samples),
            self.busy.eq(core.busy | ~loaded),
        ]
        merge(m, [core.forecasts], self.forecasts)
        with m.FSM():
            with m.State("REGISTERS"), m.If(starter.done):
                m.d.sync += core.hosted.eq(1)
                m.next = "FETCH"
            with m.State("FETCH"):
                m.next = "WRITE"
            with m.State("WRITE"):
                m.d.comb += core.write_row.valid.eq(1)
                with m.If(fires(core.write_row)):
                    m.d.sync += core.host_row.eq(core.host_row + 1)
                    m.next = "FETCH"
                    with m.If(core.host_row == len(rows) - 1):
                        m.next = "SETTLE"
            with m.State("SETTLE"):
                m.d.sync += core.hosted.eq(0)
                m.next = "RUN"
            with m.State("RUN"):
                m.d.sync += loaded.eq(1)
        return m
