"""Counters that the host can read."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.sequencer import EVENTS
from xcsfpga_hw.ports import Unit, csr, load_csrs


class Counters(Unit):
    """Counts the cycles in which the core is `working` and, in some builds, each of `events`.

    Latency: 2 cycles.
    """

    def __init__(self, build: Build) -> None:
        counters = {field.name: csr(build, field.name) for field in build.counter_fields}
        super().__init__(build, "", working=In(1), events=In(EVENTS), **counters)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, _, _ in self.build.counter_fields:
            counter, happened = getattr(self, name), Signal(name=f"{name}_event")
            m.d.sync += happened.eq(self.working if name == "cycles" else self.events[name])
            with m.If(happened):
                m.d.sync += counter.value.eq(counter.value + 1)
            load_csrs(m, counter)
        return m
