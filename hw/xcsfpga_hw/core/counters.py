"""Counters that the host can read."""

from typing import Annotated, Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import Csr, Flag, Record, Unit, count_up, fields_of, member


class Events(Record):
    """A flag for `protocol.CYCLES`, and for each of `protocol.STAGE_COUNTERS`."""

    cycles: Flag
    scan_cycles: Flag
    join_cycles: Flag
    update_cycles: Flag
    fitness_cycles: Flag
    deletion_cycles: Flag
    mask_cycles: Flag
    breeding_cycles: Flag
    insertion_cycles: Flag
    ga_runs: Flag
    set_members: Flag


class Counters(Unit):
    """Counts the `events` for which the build has a counter.

    Latency: 2 cycles.
    """

    events: Annotated[Events, In, None]

    def __init__(self, build: Build) -> None:
        counters: Any = {name: member(build, name, Csr) for name, _, _ in build.counter_fields}
        super().__init__(build, **counters)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, _, _ in self.build.counter_fields:
            counter, happened = getattr(self, name), Signal(name=f"{name}_event")
            m.d.sync += happened.eq(fields_of(self.events)[name])
            count_up(m, counter, happened)
        return m
