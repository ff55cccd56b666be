"""States and samples as requests, and back."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from xcsfpga import formats, protocol
from xcsfpga.bits import Integers, Words, unpack_rows
from xcsfpga.devices.serial import sparse
from xcsfpga.devices.serial.link import Request
from xcsfpga.errors import InputError
from xcsfpga.formats import Capacity, Voting
from xcsfpga.protocol import TABLE_START, Features, Opcode
from xcsfpga.state import RNGS, LearnerState, Rule, guide_of, pending_children, state_rows
from xcsfpga.window import NO_WINDOW, Window

# Long enough to make the framing cheap, and short enough to survive a noisy line.
PAYLOAD_BYTES = 240


class Dump(NamedTuple):
    """A core's registers and rows, as the link carries them, and the rows of its window."""

    registers: bytes
    rows: bytes
    window: Window = NO_WINDOW


def spans(total: int, most: int) -> Iterator[tuple[int, int]]:
    """(start, count) for each piece."""
    most = max(most, 1)
    return ((start, min(most, total - start)) for start in range(0, total, most))


def sample_requests(
    opcode: Opcode,
    core: int,
    shape: Capacity | LearnerState,
    situations: Words,
    labels: Integers | None = None,
    reply_bytes_each: int = 0,
    most: int = 8 * PAYLOAD_BYTES,
    first_row: int = 0,
) -> Iterator[Request]:
    """Samples packed bit to bit: the inputs and then the label, each from its highest bit."""
    label_bits = 0 if labels is None else (shape.actions - 1).bit_length() or formats.PAYOFF_BITS
    most = min(most, 8 * PAYLOAD_BYTES // max(shape.inputs + label_bits, 8 * reply_bytes_each))
    bits = np.empty((len(situations), shape.inputs + label_bits), np.uint8)
    bits[:, : shape.inputs] = unpack_rows(situations, shape.inputs)[:, ::-1]
    if labels is not None:
        bits[:, shape.inputs :] = labels[:, None] >> np.arange(label_bits)[::-1] & 1
    for start, count in spans(len(situations), most):
        first = first_row + start if opcode == Opcode.WRITE_TABLE else 0
        payload = np.packbits(bits[start : start + count]).tobytes()
        yield Request(opcode, core, first, count, payload, count * reply_bytes_each)


def pack_state_rows(features: Features, state: LearnerState) -> bytes:
    fields = features.row_fields
    return b"".join(protocol.pack(fields, row) for row in state_rows(state))


def stream_dump(
    features: Features, state: LearnerState, with_rows: bool = True, /, **more: int
) -> Dump:
    """A state that is ready for a stream's rows, with `more` registers set."""
    how, registers = state.parameters, state.stream_registers(features.longest_window) | more
    window = state.window.latest(how.window) if how.rehearsing else NO_WINDOW
    packed = protocol.pack(features.register_fields, registers)
    return Dump(packed, pack_state_rows(features, state) if with_rows else b"", window)


class Tags(NamedTuple):
    """By which a host knows the model on a board, and firmware what its inputs and labels mean."""

    model_tag: int = 0
    cuts_tag: int = 0


NO_TAGS = Tags()


def standalone_dump(
    features: Features, state: LearnerState, tags: Tags, save_every: int, frozen: bool
) -> Dump:
    """The same for a board that is left alone. `save_every` counts rows, and the chip steps."""
    steps = state.parameters.steps_a_row
    if save_every * steps >> 32:
        raise InputError(f"A board can wait at most {(2**32 - 1) // steps:,} rows between saves.")
    return stream_dump(
        features, state, **tags._asdict(), save_every=save_every * steps, frozen=frozen
    )


def write_dump(features: Features, core: int, dump: Dump) -> Iterator[Request]:
    yield Request(Opcode.WRITE_REGISTERS, core, payload=dump.registers)
    yield from write_rows(features, core, dump.rows)
    if dump.window.labels:
        shape = shape_of(protocol.unpack(features.register_fields, dump.registers))
        yield from sample_requests(Opcode.WRITE_TABLE, core, shape, *dump.window.rows(shape.inputs))


def shape_of(registers: Mapping[str, int]) -> Capacity:
    return Capacity(registers["inputs"], registers["population_size"], registers["last_action"] + 1)


def read_registers(features: Features, core: int) -> Request:
    size = protocol.byte_count(features.register_fields)
    return Request(Opcode.READ_REGISTERS, core, reply_bytes=size)


def read_window(features: Features, core: int, registers: Mapping[str, int]) -> Iterator[Request]:
    """Oldest first. The ring may wrap round."""
    size, rows, end = features.table_bytes, registers["window_rows"], registers["window_end"]
    wrapped = max(rows - end, 0)
    for stop, total in (features.longest_window, wrapped), (end, rows - wrapped):
        for start, count in spans(total, PAYLOAD_BYTES // size):
            first = TABLE_START + stop - total + start
            yield Request(Opcode.READ_ROWS, core, first, count, reply_bytes=count * size)


def parse_window(features: Features, shape: Capacity, data: bytes) -> Window:
    """Its rows alone."""
    size, bits = features.table_bytes, features.table_bits
    rows = [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    label_bits = features.capacity.action_bits if shape.actions > 1 else formats.PAYOFF_BITS
    return Window(
        situations=tuple(row % (1 << shape.inputs) for row in rows),
        labels=tuple((row >> bits - label_bits) % (1 << label_bits) for row in rows),
    )


def write_rows(features: Features, core: int, rows: bytes) -> Iterator[Request]:
    size = protocol.byte_count(features.row_fields)
    squeezed = size * features.has_sparse_rows
    for start, count in spans(len(rows) // size, _rows_a_request(features)):
        part = rows[start * size : (start + count) * size]
        part = sparse.squeeze(part, size) if squeezed else part
        yield Request(Opcode.WRITE_ROWS, core, start, count, part, sparse_row_bytes=squeezed)


def read_rows(features: Features, core: int, rows: int) -> Iterator[Request]:
    size = protocol.byte_count(features.row_fields)
    squeezed = size * features.has_sparse_rows
    for start, count in spans(rows, _rows_a_request(features)):
        yield Request(Opcode.READ_ROWS, core, start, count, b"", count * size, b"", squeezed)


def _rows_a_request(features: Features) -> int:
    size = protocol.byte_count(features.row_fields)
    return PAYLOAD_BYTES // (sparse.longest(1, size) if features.has_sparse_rows else size)


def parse_rows(features: Features, data: bytes) -> list[dict[str, int]]:
    fields = features.row_fields
    size = protocol.byte_count(fields)
    return [protocol.unpack(fields, data[at : at + size]) for at in range(0, len(data), size)]


def parse_state(
    features: Features, origin: LearnerState, steps: int, registers: dict[str, int], data: bytes
) -> LearnerState:
    """The state that a core started from `origin` has reached."""
    rows, fields_of_a_rule = parse_rows(features, data), itemgetter(*Rule._fields)

    def row(slot: int) -> dict[str, int]:
        if slot >= len(rows):
            raise InputError(f"Slot {slot} is named, but is not in use.")
        return rows[slot]

    def rule_at(slot: int) -> Rule:
        rule = Rule(*fields_of_a_rule(row(slot)))
        if origin.voting == Voting.NEAREST:
            return rule._replace(care=(1 << origin.inputs) - 1, value=rule.care)
        return rule

    free = [registers["free_top"]]
    while len(free) < registers["free_count"]:
        free.append(row(free[-1])["care"])
    used = range(registers["slots_used"])
    return replace(
        origin,
        steps=steps,
        cursor=registers["cursor"],
        rngs={name: registers[name] for name in RNGS},
        rules={slot: rule_at(slot) for slot in used if row(slot)["numerosity"]},
        micro_slots=tuple(row(index)["micro_slot"] for index in range(registers["size"])),
        free=tuple(reversed(free[: registers["free_count"]])),
        pending=pending_children(registers, rows, rule_at),
        guide=guide_of([row(index)["guide"] for index in range(origin.inputs)])
        if origin.parameters.from_labels
        else origin.guide,
    )
