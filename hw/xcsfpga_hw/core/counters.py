"""Counters that the host can read."""

from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from xcsfpga.protocol import COUNTER_BITS, CYCLES
from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import (
    Csr,
    Flag,
    FlagOut,
    Record,
    Unit,
    count_up,
    fields_of,
    load_csrs,
    member,
    wire,
)

UPPER_BYTES = COUNTER_BITS // 8 - 1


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
    set_members: Annotated[Value, 2]  # a count, since each shard may have one


class Counters(Unit):
    """Counts the `events` for which the build has a counter.

    Only a stage counter's lowest byte counts. When it wraps, the other bytes go once round through
    one more byte's adder. They move as they do in the register chain, so this halves the logic.

    Out: `busy`, from a cycle after an event until the counters are right.
    Latency: 2 cycles, or up to 11 for a carry.
    """

    events: Annotated[Events, In, None]
    busy: FlagOut

    def __init__(self, build: Build) -> None:
        counters: Any = {name: member(build, name, Csr) for name, _, _ in build.counter_fields}
        super().__init__(build, **counters)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        names = [name for name, _, _ in self.build.counter_fields]
        events = fields_of(self.events)
        happened = {name: Signal(len(events[name]), name=f"{name}_event") for name in names}
        m.d.sync += [happened[name].eq(events[name]) for name in names]
        count_up(m, getattr(self, CYCLES.name), worked := happened.pop(CYCLES.name))

        # A one moves through `turn` while the bytes go round.
        wrapped, turn, turning = Signal(len(happened)), Signal(UPPER_BYTES), Signal()
        starting = wrapped.any() & ~turning
        m.d.sync += [turn.eq(Cat(starting, turn)), turning.eq(starting | turn[:-1].any())]
        for number, (name, event) in enumerate(happened.items()):
            counter, carry = getattr(self, name), Signal(name=f"{name}_carry")
            lowest, upper = counter.value[:8], counter.value[8:]
            counted, raised = (
                wire(m, lowest + event, "counted"),
                wire(m, upper[:8] + carry, "raised"),
            )
            m.d.sync += [
                lowest.eq(counted),
                wrapped[number].eq(counted[-1] | wrapped[number] & turning),
                carry.eq(Mux(turning, raised[-1], wrapped[number])),
            ]
            with m.If(turning):
                m.d.sync += upper.eq(Cat(upper[8:], raised[:8]))
            load_csrs(m, counter)
        counting = Signal()
        m.d.sync += counting.eq(Cat(*happened.values(), wrapped, turning).any())
        m.d.comb += self.busy.eq(worked | counting)
        return m
