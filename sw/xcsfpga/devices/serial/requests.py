"""States and samples as requests, and back."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xcsfpga import protocol
from xcsfpga.bits import Integers, Words, unpack_rows
from xcsfpga.devices.serial.link import Request
from xcsfpga.protocol import Features, Opcode
from xcsfpga.state import NO_RULE, RNGS, LearnerState, Rule

# Long enough to make the framing cheap, and short enough to survive a noisy line.
PAYLOAD_BYTES = 240


def spans(total: int, most: int) -> Iterator[tuple[int, int]]:
    """(start, count) for each piece."""
    most = max(most, 1)
    return ((start, min(most, total - start)) for start in range(0, total, most))


def sample_requests(
    opcode: Opcode,
    core: int,
    shape: LearnerState,
    situations: Words,
    labels: Integers | None = None,
    reply_bytes_each: int = 0,
) -> Iterator[Request]:
    """Samples packed bit to bit: the inputs and then the label, each from its highest bit."""
    label_bits = 0 if labels is None else (shape.actions - 1).bit_length()
    most = 8 * PAYLOAD_BYTES // max(shape.inputs + label_bits, 8 * reply_bytes_each)
    for start, count in spans(len(situations), most):
        bits = unpack_rows(situations[start : start + count], shape.inputs)[:, ::-1]
        if labels is not None:
            label_columns = labels[start : start + count, None] >> np.arange(label_bits)[::-1] & 1
            bits = np.hstack([bits, label_columns.astype(np.uint8)])
        first = start if opcode == Opcode.WRITE_TABLE else 0
        yield Request(
            opcode, core, first, count, np.packbits(bits).tobytes(), count * reply_bytes_each
        )


def state_rows(state: LearnerState) -> Iterator[dict[str, int]]:
    """A state as the rows that a core holds: one for each micro-classifier."""
    for index, micro_slot in enumerate(state.micro_slots):
        rule = state.rules.get(index, NO_RULE)._asdict()
        yield {
            **rule,
            "micro_slot": micro_slot,
            "free": state.free[index] if index < len(state.free) else 0,
        }


def pack_state_rows(features: Features, state: LearnerState) -> bytes:
    fields = features.row_fields
    return b"".join(protocol.pack(fields, row) for row in state_rows(state))


def write_rows(features: Features, core: int, rows: bytes) -> Iterator[Request]:
    size = protocol.byte_count(features.row_fields)
    for start, count in spans(len(rows) // size, PAYLOAD_BYTES // size):
        yield Request(
            Opcode.WRITE_ROWS, core, start, count, rows[start * size : (start + count) * size]
        )


def read_rows(features: Features, core: int, rows: int) -> Iterator[Request]:
    size = protocol.byte_count(features.row_fields)
    for start, count in spans(rows, PAYLOAD_BYTES // size):
        yield Request(Opcode.READ_ROWS, core, start, count, reply_bytes=count * size)


def parse_state(
    features: Features, origin: LearnerState, steps: int, registers: dict[str, int], data: bytes
) -> LearnerState:
    """The state that a core started from `origin` has reached."""
    fields = features.row_fields
    size = protocol.byte_count(fields)
    rows = [protocol.unpack(fields, data[at : at + size]) for at in range(0, len(data), size)]
    return replace(
        origin,
        steps=steps,
        cursor=registers["cursor"],
        rngs={name: registers[name] for name in RNGS},
        rules={
            slot: Rule(*(row[name] for name in Rule._fields))
            for slot, row in enumerate(rows[: registers["slots_used"]])
            if row["numerosity"]
        },
        micro_slots=tuple(row["micro_slot"] for row in rows),
        free=tuple(row["free"] for row in rows[: registers["free_count"]]),
    )
