"""The serial protocol's names and layouts, shared by the driver and the gateware.

docs/protocol.md is the specification.
"""

import enum
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xcsfpga import formats
from xcsfpga.formats import Capacity, Field

VERSION = 4
MAGIC = int.from_bytes(b"XCS", "little")
BAUD, FAST_BAUD = 3_000_000, 12_000_000
# A 16 MHz AVR makes this rate exactly, and has 640 cycles for each byte.
HEADER_BAUD = 250_000
# The header waits until USB has been silent for this long, or for up to twice as long.
HOLD_SECONDS = 0.5

# SLIP (RFC 1055).
END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
CRC_BYTES = 4
HEADER_BYTES = 6
MAX_CORES = 16
MAX_TABLE_ROWS = 1 << 16
# READ_ROWS reads the table from this `start` on. No core has so many slots.
TABLE_START = 1 << 15
# The address bits of each multiplexer, by its inputs.
MULTIPLEXERS = {bits + (1 << bits): bits for bits in range(1, 10)}
COUNTER_BITS = 40
UNMATCHED = 0x80
# In the count of a request for rows: they cross without their zero bytes, in groups of so many.
SPARSE, SPARSE_GROUP = 0x8000, 8
# The `cuts_tag` of a core whose flash had nothing for it.
NO_MODEL_TAG = 0xFFFFFFFF

# A saved state takes one of two slots. They lie above the largest ECP5 bitstream (2.3 MB), even if
# that follows a bootloader. The smallest flash of a ULX3S (4 MiB) takes this address for 3 MiB.
FLASH_START = 7 << 20
FLASH_SLOT_BYTES = 1 << 19
FLASH_BLOCK_BYTES = 1 << 16
FLASH_PAGE_BYTES = 256
IMAGE_HEADER_FIELDS = (
    Field("generation", 8, "one more than that of the other slot, modulo 256"),
    Field("layout", 32, "a CRC of the build's sizes and fields"),
    Field("rows", 16, "the rows that follow the registers"),
)


class SourceKind(enum.IntEnum):
    """What the chip's own feed does: the value of its `source_kind` register."""

    TABLE = 0
    MULTIPLEXER = 1
    PARITY = 2


class Opcode(enum.IntEnum):
    IDENTIFY = 0
    OPEN = 1
    WRITE_REGISTERS = 2
    READ_REGISTERS = 3
    WRITE_ROWS = 4
    READ_ROWS = 5
    LEARN = 6
    PREDICT = 7
    PREDICT_PAYOFFS = 8
    WRITE_TABLE = 9
    RUN = 10
    READ_ACTION = 11
    # OBSERVE + a `Phase`, up to 15.
    OBSERVE = 12
    OBSERVE_CONTINUE = 13
    OBSERVE_TERMINATE = 14
    OBSERVE_TRUNCATE = 15
    # Sent with core 0. Their bytes are free, since IDENTIFY and OPEN name no core.
    SAVE = 16
    LOAD = 17


class Status(enum.IntEnum):
    DONE = 0
    OUT_OF_ORDER = 1
    MALFORMED = 2
    NOT_OPEN = 3
    IDENTITY = 4
    BUSY = 5
    TAKEN = 6


class FlashStatus(enum.IntEnum):
    """What came of the latest use of the flash. After BLANK to DAMAGED the core started empty."""

    ABSENT = 0
    BUSY = 1
    BLANK = 2
    FOREIGN = 3
    DAMAGED = 4
    LOADED = 5
    SAVED = 6
    FAILED = 7


IDENTITY_FIELDS = (
    Field("magic", 24, "the letters XCS"),
    Field("version", 8, "of this protocol"),
    Field("inputs", 16, "the most inputs"),
    Field("rules", 16, "the largest N"),
    Field("actions", 8, "the most actions"),
    Field("cores", 8, "independent learners"),
    Field("lanes", 16, "rules matched each cycle"),
    Field("clock_hz", 32, "the cores' clock"),
    Field("buffer_bytes", 16, "the host's credit"),
    Field("table_rows", 19, "rows that `replay` holds; 0 if the chip has no feeds of its own"),
    Field("stage_counters", 1, "1 if the build has them"),
    Field("ensemble", 1, "1 if it has the votings BEST and NEAREST"),
    Field("multi_step", 1, "1 if it can learn from episodes"),
    Field("supervised", 1, "1 if it has supervised learning and points"),
    Field("opened", 1, "0 from a reset until the next OPEN"),
    Field("next_sequence", 8, "the sequence number that the device waits for"),
    Field("damaged_frames", 8, "requests dropped so far, modulo 256"),
    Field("roulette", 1, "1 if it has roulette selection"),
    Field("flash", 7, "the flash's status; 0 if the build is not persistent"),
)

FEED_FIELDS = (
    Field("source_kind", 2, "0 replays the table, 1 is a multiplexer, 2 is parity"),
    Field("source_size", 16, "the table's last row, or the multiplexer's address bits"),
    Field("sample_rng", formats.SAMPLE_RNG_BITS, "RNG state for samples"),
)

FLASH_FIELDS = (
    Field("model_tag", 32, "any number, by which a host knows the model that it pushed"),
    Field("cuts_tag", 32, "any number, by which firmware knows what the inputs mean"),
    Field("load_tag", 32, "a random number, by which a host knows the population that it loaded"),
    Field("save_every", 32, "the steps after which the state is saved unasked; 0 for never"),
    Field("frozen", 1, "1 if samples to learn from are dropped"),
)


def window_fields(capacity: Capacity, longest_window: int) -> tuple[Field, ...]:
    bits, scale = longest_window.bit_length(), 1 << formats.LOSS_FRACTION
    return (
        Field("rehearsals", formats.MAX_REHEARSALS.bit_length(), "`rehearsals`"),
        Field("window_limit", bits, "`window`"),
        Field("window_rows", bits, "rows in the window"),
        Field("window_end", bits - 1, "the table's row that the next sample will take"),
        Field("scored", formats.USUAL_SHIFT, "the rows that the usual loss stands for"),
        Field("recent_loss", formats.LOSS_BITS, f"the recent loss × {scale}"),
        Field("usual_loss", formats.LOSS_BITS, f"the usual loss × {scale}"),
        Field("imbalance", formats.MAX_IMBALANCE.bit_length(), "0 if the class counts are fixed"),
        Field(
            "class_counts",
            formats.COUNT_BITS << capacity.action_bits,
            f"{formats.COUNT_BITS} bits for each value of a label, the first lowest",
        ),
    )


CYCLES = Field("cycles", COUNTER_BITS, "cycles in which any stage had work")
STAGE_COUNTERS = tuple(
    Field(name, COUNTER_BITS, meaning)
    for name, meaning in {
        "scan_cycles": "cycles in which the match index was scanned or edited",
        "join_cycles": "cycles in which children joined the population",
        "update_cycles": "cycles in which a set's predictions and errors were updated",
        "fitness_cycles": "cycles in which a set's fitnesses were updated",
        "deletion_cycles": "cycles in which deletion windows were read",
        "mask_cycles": "cycles in which masks were drawn",
        "breeding_cycles": "cycles in which children were bred and their duplicates sought",
        "insertion_cycles": "cycles in which new rules were stored and old ones removed",
        "ga_runs": "steps that ran the GA",
        "set_members": "rules updated",
    }.items()
)


@dataclass(frozen=True)
class Needs:
    """What a job asks of a core."""

    capacity: Capacity
    voting: formats.Voting = formats.Voting.MEAN
    multi_step: bool = False
    supervised: bool = False
    roulette: bool = False
    window: int = 0  # rows, if the core must rehearse


@dataclass(frozen=True)
class Features:
    """What a host must know about a core to talk to it."""

    capacity: Capacity
    table_rows: int
    stage_counters: bool
    ensemble: bool
    multi_step: bool
    supervised: bool
    roulette: bool
    persistent: bool  # keeps its state in flash

    def lack(self, needs: Needs) -> str | None:
        """The build option that a job needs and this core does not have."""
        if needs.voting != formats.Voting.MEAN and not self.ensemble:
            return "ensemble"
        if needs.supervised and not self.supervised:
            return "supervised"
        if needs.roulette and not self.roulette:
            return "roulette"
        return "multi-step" if needs.multi_step and not self.multi_step else None

    def window_problem(self, needs: Needs) -> str | None:
        """Why the core cannot rehearse as a job needs, and the setting that would fit."""
        if not needs.window:
            return None
        if not self.longest_window:
            return "cannot rehearse a stream's rows. Set rehearsals=0"
        if needs.window > self.longest_window:
            most = self.longest_window
            return f"holds a window of {most} rows, not {needs.window}. Set window={most}"
        most, inputs = self.table_bits - formats.PAYOFF_BITS, needs.capacity.inputs
        if needs.capacity.actions == 1 and inputs > most:
            fewer = f"max_bits={most} or " * (most > 0)
            return f"cannot rehearse {inputs} inputs beside a target. Set {fewer}rehearsals=0"
        return None

    @property
    def longest_window(self) -> int:
        """A build with feeds and supervised learning rehearses, in a power of two of its rows."""
        rows = min(self.table_rows, formats.MAX_WINDOW)
        return 1 << rows.bit_length() - 1 if self.supervised and rows else 0

    @property
    def has_sparse_rows(self) -> bool:
        """Supervised rules test few of their inputs, so most of a row's bytes are 0."""
        return self.supervised

    @property
    def table_bits(self) -> int:
        """Of a row of the replay table. A payoff takes the top ones, where there is one action."""
        return self.capacity.inputs + self.capacity.action_bits

    @property
    def table_bytes(self) -> int:
        return (self.table_bits + 7) // 8

    @property
    def layout_crc(self) -> int:
        """Differs between any two builds that cannot read each other's saved states."""
        fields = (field[:2] for field in self.register_fields + self.row_fields)
        return zlib.crc32(repr((VERSION, self.capacity.slots, *fields)).encode())

    @property
    def image_bytes(self) -> int:
        """The most that a saved state takes."""
        rows = self.capacity.slots * byte_count(self.row_fields)
        return byte_count(IMAGE_HEADER_FIELDS) + byte_count(self.register_fields) + rows + CRC_BYTES

    @property
    def counter_fields(self) -> tuple[Field, ...]:
        return (CYCLES, *STAGE_COUNTERS) if self.stage_counters else (CYCLES,)

    @property
    def register_fields(self) -> tuple[Field, ...]:
        return (
            formats.setting_fields(self.capacity)
            + formats.state_fields(self.capacity)
            + (formats.fallback_field(self.capacity),)
            + self.counter_fields
            + (FEED_FIELDS if self.table_rows else ())
            + ((formats.VOTING_FIELD,) if self.ensemble else ())
            + (formats.AGENT_FIELDS if self.multi_step else ())
            + (formats.SUPERVISED_FIELDS + formats.POINTS_FIELDS if self.supervised else ())
            + ((formats.ROULETTE_FIELD,) if self.roulette else ())
            + (window_fields(self.capacity, self.longest_window) if self.longest_window else ())
            + (FLASH_FIELDS if self.persistent else ())
        )

    @property
    def row_fields(self) -> tuple[Field, ...]:
        capacity = self.capacity
        care, *others = formats.rule_fields(capacity)
        return (
            Field(
                care.name,
                max(care.bits, capacity.slot_bits),
                "as in a rule; with NEAREST its value; in a free slot, the next one down the stack",
            ),
            *others,
            Field("occupied", 1, "1 if the slot holds a rule, pending or not"),
            Field("micro_slot", capacity.slot_bits, "the slot of this micro-classifier"),
            *formats.pending_fields(capacity),
            *((formats.GUIDE_FIELD,) if self.supervised else ()),
        )


def byte_count(fields: Iterable[Field]) -> int:
    return (sum(field.bits for field in fields) + 7) // 8


def pack(fields: tuple[Field, ...], values: Mapping[str, int]) -> bytes:
    """The fields side by side, the first one lowest. Each must have a value."""
    if missing := [field.name for field in fields if field.name not in values]:
        raise ValueError(f"There is no value for {', '.join(missing)}.")
    packed = 0
    for name, bits, _ in reversed(fields):
        value = values[name]
        if not 0 <= value < 1 << bits:
            raise OverflowError(f"{name} = {value} does not fit {bits} bits")
        packed = packed << bits | value
    return packed.to_bytes(byte_count(fields), "little")


def unpack(fields: Iterable[Field], data: bytes) -> dict[str, int]:
    packed, values = int.from_bytes(data, "little"), {}
    for name, bits, _ in fields:
        packed, values[name] = divmod(packed, 1 << bits)
    return values
