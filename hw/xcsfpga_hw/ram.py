"""Block RAM."""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Shape, Signal
from amaranth.lib.memory import Memory

from xcsfpga_hw.build import Build
from xcsfpga_hw.pipeline import Stage

# The bits in an ECP5 block RAM that is under 9 bits wide.
BLOCK_BITS = 1 << 14
DEEPEST_STACK = 4096


class Ram(Elaboratable):
    """One read and one write each cycle.

    `data` follows `address` by `latency` cycles. It is undefined if that address was being written:
    no unit relies on it, which spares the logic that would define it. With `late_write`, a write
    passes a register first, which lets it reach a memory on the far side of the chip.
    """

    def __init__(
        self, build: Build, shape: Any, depth: int, latency: int = 0, late_write: bool = False
    ) -> None:
        self._late_write = late_write
        self._poisoned = build.poison_collisions
        self.latency = latency or build.ram_latency
        self._width = Shape.cast(shape).width
        self._depth = max(depth, 2)
        self.address = Signal(range(self._depth))
        self.data: Any = Signal(shape, reset_less=True)
        self.write_address = Signal(range(self._depth))
        self.write_data: Any = Signal(shape)
        self.write = Signal()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write = Stage(m, {}).then(
            self._late_write, valid=self.write, address=self.write_address, data=self.write_data
        )
        # Yosys would stack shallow blocks behind a multiplexer, and they may lie far apart.
        stacked = platform is not None and self._depth > DEEPEST_STACK
        step = max(BLOCK_BITS >> (self._depth - 1).bit_length(), 1) if stacked else self._width
        slices = []
        for low in range(0, self._width, step):
            part = write.data[low : low + step]
            cells: Any = Memory(
                shape=len(part), depth=self._depth, init=[], attrs={"ram_style": "block"}
            )
            m.submodules[f"cells_{low}"] = cells
            reader, writer = cells.read_port(), cells.write_port()
            m.d.comb += [
                reader.addr.eq(self.address),
                writer.addr.eq(write.address),
                writer.data.eq(part),
                writer.en.eq(write.valid),
            ]
            slices.append(reader.data)
        data: Any = Cat(slices)
        if self._poisoned:
            collided = Signal()
            m.d.sync += collided.eq(write.valid & (self.address == write.address))
            data = Mux(collided, ~data, data)
        m.d["sync" if self.latency == 2 else "comb"] += self.data.eq(data)
        return m
