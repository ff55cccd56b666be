"""Memories."""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Shape, Signal
from amaranth.lib.memory import Memory

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.pipeline import Stage

# Of an ECP5 block, when it is narrow.
BLOCK_BITS = 1 << 14
# Only at this width or more does a block give its ninth bits, which a lean build needs.
WIDE_BITS = 9
DEEPEST_STACK, SHALLOWEST_SPLIT = 4096, 2048
DEEPEST_IN_LUTS = 64
DEEPEST_READ_AT_ONCE = 256


def memory(width: int, depth: int, style: str) -> Any:
    return Memory(shape=width, depth=depth, init=[], attrs={"ram_style": style})


class Ram(Elaboratable):
    """One read and one write each cycle.

    `data` follows `address` by `latency` cycles. It is undefined if that address was being written:
    no unit relies on it, which spares the logic that would define it. With `late_write`, a write
    passes a register first, which lets it reach a memory on the far side of the chip.

    With `single_port`, `data` is undefined after any write, and a UP5K can use its SPRAM. The top
    `lut_bits` of each word are kept in LUT RAM, to spare a block that would be nearly empty.
    With `tail_bits`, the few words beyond a power of two have only so many bits, and the others
    read as anything.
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
        tail_bits: int = 0,
    ) -> None:
        self._tail_bits, self._lean = tail_bits, build.lean
        self._late_write, self._single_port = late_write, single_port
        self._poisoned = build.poison_collisions
        self.latency = latency or build.ram_latency
        self._width = Shape.cast(shape).width
        self._depth = max(depth, 2)
        self._has_lut_ram, self._lut_bits = build.has_lut_ram, lut_bits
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
        # A memory a little deeper than a power of two would else take the blocks of twice that.
        half = 1 << len(self.address) - 1
        if self._tail_bits or (half >= SHALLOWEST_SPLIT and self._depth - half <= half // 4):
            low, high = (
                self._cells(m, platform, write, first, depth)
                for first, depth in ((0, half), (half, max(self._depth - half, 2)))
            )
            high = Cat(high, low[len(high) :])
            data = Mux(Stage(m, {}).then(above=self.address[-1]).above, high, low)
        else:
            data = self._cells(m, platform, write, 0, self._depth)
        if self._poisoned:
            collided = Signal()
            same = 1 if self._single_port else self.address == write.address
            m.d.sync += collided.eq(write.valid & same)
            data = Mux(collided, ~data, data)
        m.d["sync" if self.latency == 2 else "comb"] += self.data.eq(data)
        return m

    def _cells(self, m: Module, platform: Any, write: Stage, first: int, depth: int) -> Any:
        """Make the words from `first` on. Give the one that was addressed a cycle ago."""
        enable = write.valid
        if depth != self._depth:
            enable &= write.address[-1] == bool(first)
        slices = []
        width = self._tail_bits if first and self._tail_bits else self._width
        for low, high, style in self._slices(platform, width, depth):
            m.submodules[f"cells_{first}_{low}"] = cells = memory(high - low, depth, style)
            # LUT RAM this deep is slow to read, so its register goes before it, on the address.
            early = style == "distributed" and depth > DEEPEST_READ_AT_ONCE and self.latency == 2
            reader, writer = cells.read_port(domain="comb" if early else "sync"), cells.write_port()
            m.d.comb += [writer.data.eq(write.data[low:high]), writer.en.eq(enable)]
            if self._single_port:
                address = Mux(write.valid, write.address, self.address)
                m.d.comb += [reader.addr.eq(address), writer.addr.eq(reader.addr)]
                m.d.comb += reader.en.eq(~enable)
            else:
                address = Stage(m, {}).then(at=self.address).at if early else self.address
                m.d.comb += [reader.addr.eq(address), writer.addr.eq(write.address)]
            slices.append(reader.data)
        return Cat(slices)

    def _slices(self, platform: Any, width: int, depth: int) -> list[tuple[int, int, str]]:
        """The lowest and highest bit of each memory, and its kind."""
        lut_bits = width if self._has_lut_ram and depth <= DEEPEST_IN_LUTS else self._lut_bits
        in_blocks = step = width - lut_bits
        # Yosys would stack shallow blocks behind a multiplexer, and they may lie far apart.
        if depth >= DEEPEST_STACK and (self._lean or self._depth > DEEPEST_STACK):
            stacked = self._lean and depth == DEEPEST_STACK
            step = WIDE_BITS if stacked else BLOCK_BITS >> (depth - 1).bit_length()
        spram = self._single_port and getattr(platform, "device", "") == "iCE40UP5K"
        style, step = "huge" if spram else "block", max(step, 1)
        slices = [(low, min(low + step, in_blocks), style) for low in range(0, in_blocks, step)]
        return slices + [(in_blocks, width, "distributed")] * bool(lut_bits)
