"""The sizes that are fixed when gateware is built. None of them changes what is learned."""

import enum
from dataclasses import dataclass

from xcsfpga import formats, protocol
from xcsfpga.errors import InputError
from xcsfpga.protocol import Features

MIN_BIT_CYCLES = 8
MAX_BAUD_ERROR = 0.02


class Family(enum.StrEnum):
    ICE40 = "iCE40"
    ECP5 = "ECP5"


@dataclass(frozen=True)
class Build(Features):
    lanes: int  # rules matched each cycle
    chunk_bits: int  # inputs that address one memory of the match index
    family: Family
    clock_hz: int
    buffer_bytes: int
    cores: int = 1
    shards: int = 1  # rules updated each cycle
    lean: bool = False  # spends logic and a few cycles to save block RAM
    step_queues: bool = True  # spends logic to let several steps wait between two stages
    baud: int = protocol.BAUD
    header_baud: int = 0  # of a second UART, if there is one
    # For benches: reading an address while it is written gives wrong data, as it may on a chip.
    poison_collisions: bool = False

    def __post_init__(self) -> None:
        _check_range("inputs", self.capacity.inputs, 1, formats.MAX_INPUTS)
        _check_range("rules", self.capacity.rules, formats.MIN_POPULATION, formats.MAX_POPULATION)
        _check_range("actions", self.capacity.actions, 2, formats.MAX_ACTIONS)
        _check_range("cores", self.cores, 1, protocol.MAX_CORES)
        _check_range("lanes", self.lanes, 2, min(256, self.capacity.rules // 2))
        _check_range("shards", self.shards, 1, min(2 if self.overlapped else 1, self.lanes // 2))
        _check_range("chunk bits", self.chunk_bits, 1, 6)
        _check_range("table rows", self.table_rows, 0, protocol.MAX_TABLE_ROWS)
        _check_range("buffer bytes", self.buffer_bytes, 256, 1 << 15)
        for name, value in ("lanes", self.lanes), ("buffer bytes", self.buffer_bytes):
            if value.bit_count() != 1:
                raise InputError(f"The number of {name} must be a power of two, not {value}.")
        longest, registers = map(protocol.byte_count, (self.row_fields, self.register_fields))
        longest = max(
            longest + self.has_sparse_rows * -(-longest // protocol.SPARSE_GROUP), registers
        )
        if longest + protocol.HEADER_BYTES + protocol.CRC_BYTES > self.buffer_bytes:
            raise InputError(
                f"A buffer of {self.buffer_bytes} bytes cannot hold this build's rows or registers."
            )
        ice40 = self.family == Family.ICE40
        if self.supervised and (ice40 or self.capacity.slots < self.capacity.inputs):
            raise InputError("Supervised learning needs an ECP5, and more rules than inputs.")
        if self.roulette and ice40:
            raise InputError("Roulette selection needs an ECP5.")
        if self.persistent and (self.cores > 1 or ice40):
            raise InputError("A persistent build must be for an ECP5, and have one core.")
        if self.persistent and self.image_bytes > protocol.FLASH_SLOT_BYTES:
            raise InputError(
                f"A state this large ({self.image_bytes:,} bytes) does not fit its place in the "
                f"flash ({protocol.FLASH_SLOT_BYTES:,}). Add --no-persistent."
            )
        if self.lean and ice40:
            raise InputError("A lean build must be for an ECP5.")
        self._check_baud(self.baud)
        if self.header_baud:
            self._check_baud(self.header_baud)

    def _check_baud(self, baud: int) -> None:
        _check_range("baud", baud, 9600, self.clock_hz // MIN_BIT_CYCLES)
        if not makes_baud(self.clock_hz, baud):
            raise InputError(
                f"A {self.clock_hz / 1e6:g} MHz clock cannot make {baud} baud to within "
                f"{MAX_BAUD_ERROR:.0%}. Choose another clock."
            )

    @property
    def bit_cycles(self) -> int:
        return round(self.clock_hz / self.baud)

    @property
    def shard_bits(self) -> int:
        return self.shards - 1

    @property
    def shard_slots(self) -> int:
        return -(-self.capacity.slots // self.shards)

    @property
    def ring_bits(self) -> int:
        """For a place in a ring that holds a shard's largest set, and the members on their way."""
        largest = min(self.capacity.rules, self.shard_slots)
        return (largest + formats.PENDING_ENTRIES - 1).bit_length()

    @property
    def pipelined(self) -> bool:
        """Whether units have more registers: a faster clock, for more area and latency."""
        return self.family == Family.ECP5

    @property
    def overlapped(self) -> bool:
        """Whether each stage works on a step of its own. If not, they work on one, in turn."""
        return self.family == Family.ECP5

    @property
    def stamps_early(self) -> bool:
        """Whether it spends block RAM to write time stamps before the second pass."""
        return self.overlapped and self.step_queues and not self.lean

    @property
    def has_lut_ram(self) -> bool:
        return self.family == Family.ECP5

    @property
    def has_spare_multipliers(self) -> bool:
        return self.family == Family.ECP5

    @property
    def has_single_port_ram(self) -> bool:
        return self.family == Family.ICE40

    @property
    def ram_latency(self) -> int:
        return 2 if self.pipelined else 1


def makes_baud(clock_hz: int, baud: int) -> bool:
    bit_cycles = max(round(clock_hz / baud), MIN_BIT_CYCLES)
    return abs(clock_hz / bit_cycles / baud - 1) <= MAX_BAUD_ERROR


def _check_range(name: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"A build takes {lowest} to {highest} {name}, not {value}.")
