"""Memories."""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Shape, Signal
from amaranth.lib.memory import Memory

from xcsfpga_hw.build import Build
from xcsfpga_hw.pipeline import Stage

# Of an ECP5 block, when it is narrow.
BLOCK_BITS = 1 << 14
DEEPEST_STACK = 4096
DEEPEST_IN_LUTS = 64


def memory(width: int, depth: int, style: str) -> Any:
    return Memory(shape=width, depth=depth, init=[], attrs={"ram_style": style})


class Ram(Elaboratable):
    """One read and one write each cycle.

    `data` follows `address` by `latency` cycles. It is undefined if that address was being written:
    no unit relies on it, which spares the logic that would define it. With `late_write`, a write
    passes a register first, which lets it reach a memory on the far side of the chip.

    With `single_port`, `data` is undefined after any write, and a UP5K can use its SPRAM. The top
    `lut_bits` of each word are kept in LUT RAM, to spare a block that would be nearly empty.
    """

    def __init__(
        self,
        build: Build,
        shape: Any,
        depth: int,
        latency: int = 0,
        late_write: bool = False,
        single_port: bool = False,
        lut_bits: int = 0,
    ) -> None:
        self._late_write, self._single_port = late_write, single_port
        self._poisoned = build.poison_collisions
        self.latency = latency or build.ram_latency
        self._width = Shape.cast(shape).width
        self._depth = max(depth, 2)
        self._lut_bits = self._width if build.pipelined and depth <= DEEPEST_IN_LUTS else lut_bits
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
        slices = []
        for low, high, style in self._slices(platform):
            m.submodules[f"cells_{low}"] = cells = memory(high - low, self._depth, style)
            reader, writer = cells.read_port(), cells.write_port()
            m.d.comb += [writer.data.eq(write.data[low:high]), writer.en.eq(write.valid)]
            if self._single_port:
                address = Mux(write.valid, write.address, self.address)
                m.d.comb += [reader.addr.eq(address), writer.addr.eq(reader.addr)]
                m.d.comb += reader.en.eq(~write.valid)
            else:
                m.d.comb += [reader.addr.eq(self.address), writer.addr.eq(write.address)]
            slices.append(reader.data)
        data: Any = Cat(slices)
        if self._poisoned:
            collided = Signal()
            same = 1 if self._single_port else self.address == write.address
            m.d.sync += collided.eq(write.valid & same)
            data = Mux(collided, ~data, data)
        m.d["sync" if self.latency == 2 else "comb"] += self.data.eq(data)
        return m

    def _slices(self, platform: Any) -> list[tuple[int, int, str]]:
        in_blocks = step = self._width - self._lut_bits
        # Yosys would stack shallow blocks behind a multiplexer, and they may lie far apart.
        if self._depth > DEEPEST_STACK:
            step = BLOCK_BITS >> (self._depth - 1).bit_length()
        spram = self._single_port and getattr(platform, "device", "") == "iCE40UP5K"
        style = "huge" if spram else "block"
        lows = range(0, in_blocks, max(step, 1))
        slices = [(low, min(low + max(step, 1), in_blocks), style) for low in lows]
        return slices + [(in_blocks, self._width, "distributed")] * bool(self._lut_bits)
