"""Sets in a ring for each shard. A span has a position in each ring."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import Port, wire
from xcsfpga_hw.lib.ram import Ram
from xcsfpga_hw.lib.shards import place_of


def positions(build: Build, name: str) -> list[Signal]:
    return [Signal(build.ring_bits, name=f"{name}_{shard}") for shard in range(build.shards)]


def count_members(m: Module, build: Build, sets: Sequence[Stage]) -> list[Signal]:
    """Where each shard's next member goes."""
    stops = positions(build, "stop")
    for stop, stage in zip(stops, sets, strict=True):
        with m.If(stage.member):
            m.d.sync += stop.eq(stop + 1)
    return stops


def record(
    m: Module,
    build: Build,
    sets: Sequence[Stage],
    stops: list[Signal],
    fields: list[str],
    depth: int,
    in_luts: bool = False,
) -> list[Ram]:
    """For each shard, a memory of these fields of its members."""
    rings = []
    for stop, stage in zip(stops, sets, strict=True):
        given = {field: getattr(stage, field) for field in fields}
        given["slot"] = place_of(build, given["slot"])
        shape = data.StructLayout({field: len(value) for field, value in given.items()})
        rings.append(ring := Ram(build, shape, depth, lut_bits=shape.size * in_luts))
        m.d.comb += [
            ring.write.eq(stage.member),
            ring.write_address.eq(stop),
            *(ring.write_data[field].eq(value) for field, value in given.items()),
        ]
    m.submodules += rings
    return rings


def play(
    m: Module, build: Build, span: Port[Any], addresses: list[Signal], stalled: Any
) -> list[Stage]:
    """Step the addresses through a span. Give the stages at which its entries come out."""
    playing, stop = Signal(), span.payload.stop
    reading = wire(m, playing & ~stalled, "reading")
    more = [wire(m, at != stop.word_select(n, len(at)), "more") for n, at in enumerate(addresses)]
    end = wire(m, ~Cat(more).any(), "end")
    m.d.comb += span.ready.eq(reading & end)
    with m.If(~playing):
        m.d.sync += [playing.eq(span.valid), Cat(addresses).eq(span.payload.first)]
    with m.Elif(reading):
        m.d.sync += playing.eq(~end)
        for address, moving in zip(addresses, more, strict=True):
            with m.If(moving):
                m.d.sync += address.eq(address + 1)
    stages = (Stage(m, {"valid": reading & (each | end), "end": end}) for each in more)
    return [stage.after(build.ram_latency) for stage in stages]
