"""The action set, kept between the two passes over it."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.population import request
from xcsfpga_hw.pipeline import Stage
from xcsfpga_hw.ports import Unit, layout
from xcsfpga_hw.ram import Ram


class ActionSet(Unit):
    """Records a set and, once it has ended, plays it back. It holds a whole population.

    In: `members`. Out: `again`. Latency: 2 cycles from the end, or 3 if pipelined.
    Throughput: a rule a cycle.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build, members=In(request(build, "fitness")), again=Out(request(build, "fitness"))
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, member = self.build, self.members.payload
        m.submodules.ram = ram = Ram(build, layout(build, "slot penalty"), build.capacity.rules)
        recorded, played = Signal(build.capacity.count_bits), Signal(build.capacity.count_bits)
        playing = Signal()
        m.d.comb += [
            ram.write.eq(self.members.valid & ~member.end),
            ram.write_address.eq(recorded),
            ram.write_data.slot.eq(member.slot),
            ram.write_data.penalty.eq(member.penalty),
            ram.address.eq(played),
        ]
        with m.If(ram.write):
            m.d.sync += recorded.eq(recorded + 1)
        with m.If(self.members.valid & member.end):
            m.d.sync += playing.eq(1)
        with m.If(playing):
            m.d.sync += played.eq(played + 1)
            with m.If(played == recorded):
                m.d.sync += [playing.eq(0), played.eq(0), recorded.eq(0)]

        stage = Stage(m, {"valid": playing, "end": played == recorded}).then().then(build.pipelined)
        stage.drive(self.again, slot=ram.data.slot, penalty=ram.data.penalty)
        return m
