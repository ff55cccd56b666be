"""The micro-classifier table."""

from typing import Any

from amaranth import Module, Mux

from xcsfpga_hw.core.records import Index, MicroClassifier, Slot, VoteRead, WindowRead
from xcsfpga_hw.lib.pipeline import pipeline
from xcsfpga_hw.lib.ports import FlagIn, FlowIn, FlowOut, Input, Sink, Unit, fires
from xcsfpga_hw.lib.ram import Ram

# An ECP5 block of 2,048 words has this many bits in each.
BLOCK_WIDTH = 9


class MicroTable(Unit):
    """Holds the slot of each micro-classifier's rule.

    In: `read`, answered by `replaced`; `read_window`, which waits for it, answered by `window`;
    `write`. While `hosted`, `replaced` shows the entry at `host_row`.
    Latency: 1 cycle, or 2 if pipelined. Throughput: a read a cycle. With single-port RAM,
    there must be no read in the cycle of a write.
    """

    read: FlowIn[Index]
    replaced: FlowOut[Slot]
    read_window: Sink[WindowRead]
    window: FlowOut[VoteRead]
    write: FlowIn[MicroClassifier]
    hosted: FlagIn
    host_row: Input

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, bits = self.build, self.build.capacity.slot_bits
        m.submodules.ram = ram = Ram(
            build,
            bits,
            build.capacity.slots,
            late_write=build.pipelined,
            single_port=build.has_single_port_ram,
            lut_bits=bits - BLOCK_WIDTH if build.lean and 0 < bits - BLOCK_WIDTH <= 2 else 0,
        )
        index = Mux(self.read.valid, self.read.payload.index, self.read_window.payload.index)
        m.d.comb += [
            self.read_window.ready.eq(~self.read.valid),
            ram.address.eq(Mux(self.hosted, self.host_row, index)),
            ram.write.eq(self.write.valid),
            ram.write_address.eq(self.write.payload.index),
            ram.write_data.eq(self.write.payload.slot),
        ]
        pipeline(m, self.read).after(ram.latency).drive(self.replaced, slot=ram.data)
        window = pipeline(m, self.read_window).then(False, valid=fires(self.read_window))
        window.after(ram.latency).drive(self.window, slot=ram.data)
        return m
