"""A self-checking Verilog testbench for an exported design."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from amaranth.lib.wiring import In

from xcsfpga import protocol
from xcsfpga.bits import from_words
from xcsfpga.devices.serial import frames, requests
from xcsfpga.devices.serial.link import Request
from xcsfpga.export.rendering import render
from xcsfpga.export.trials import Expected, Trial, expect, trials
from xcsfpga.protocol import Opcode, Status
from xcsfpga.state import state_rows
from xcsfpga_hw import wishbone
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.core import row_latency
from xcsfpga_hw.lib.ports import Unit, wires

BYTES_A_VECTOR = 32


class Vector(NamedTuple):
    operation: str  # a case in the template
    number: int = 0  # a row, or a count of bytes
    data: int = 0
    mask: int = 0


def testbench_verilog(design: str, unit: Unit) -> str:
    build = unit.build
    vectors = list(_core_vectors(build, unit) if design == "core" else _link_vectors(build, design))
    widest = max(len(signal) for _, _, signal in wires(unit))
    return render(
        f"testbench_{design}.v",
        design=design,
        build=build,
        ports=[(name, flow == In, len(signal)) for name, flow, signal in wires(unit)],
        vectors=vectors,
        operations=sorted({vector.operation for vector in vectors}),
        width=max(widest + 8, 8 * BYTES_A_VECTOR),
        row_latency=row_latency(build),
        protocol=protocol,
        wishbone=wishbone,
    )


def _in_pieces(operation: str, data: bytes, mask: bytes = b"") -> Iterator[Vector]:
    for start, count in requests.spans(len(data), BYTES_A_VECTOR):
        pieces = (int.from_bytes(each[start : start + count], "little") for each in (data, mask))
        yield Vector(operation, count, *pieces)


def _payload(stream: Any, **fields: int) -> int:
    values = {name: int(value) for name, value in fields.items()}
    return int(stream.payload.shape().const(values).as_bits())


def _core_vectors(build: Build, core: Any) -> Iterator[Vector]:
    sample, forecast = partial(_payload, core.samples), partial(_payload, core.forecasts)
    for _, trial in trials(build):
        registers = protocol.pack(build.register_fields, trial.start.registers())
        yield from _in_pieces("SHIFT_IN", registers)
        for index, row in enumerate(state_rows(trial.start)):
            packed = protocol.pack(build.row_fields, row)
            yield Vector("WRITE_ROW", index, int.from_bytes(packed, "little"))
        for situation, label in zip(*trial.samples, strict=True):
            yield Vector("SAMPLE", 0, sample(situation=from_words(situation), label=label))
        for situation, action, matched, payoffs in zip(
            trial.questions, *trial.predictions, strict=True
        ):
            yield Vector("SAMPLE", 0, sample(situation=from_words(situation), predict=1))
            for payoff in payoffs[:-1]:
                yield Vector("FORECAST", 0, forecast(payoff=payoff), forecast(payoff=-1, last=1))
            last = forecast(payoff=payoffs[-1], last=1, action=action, matched=matched)
            yield Vector("FORECAST", 0, last, (1 << core.forecasts.payload.shape().size) - 1)
        yield from _in_pieces("SHIFT_OUT", *trial.registers)
        for index, expected in enumerate(trial.rows):
            yield Vector("READ_ROW", index, *(int.from_bytes(each, "little") for each in expected))


def _link_vectors(build: Build, design: str) -> Iterator[Vector]:
    def exchange(
        request: Request, sequence: int, reply: Expected, status: Status
    ) -> Iterator[Vector]:
        frame = request.frame(sequence)
        [body] = frames.Decoder().feed(frame)
        yield from _in_pieces("SEND", frame if design == "top" else body or b"")
        yield Vector("AWAIT_REPLY", 0, len(reply.data) + 2, 0xFFFFFFFF)
        yield from _in_pieces(
            "EXPECT", bytes([sequence, *reply.data, status]), b"\xff" + reply.mask + b"\xff"
        )

    fields = protocol.IDENTITY_FIELDS
    known = {"magic": protocol.MAGIC, "version": protocol.VERSION, "cores": build.cores}
    values = {field.name: 0 for field in fields} | known | vars(build.capacity)
    identity = expect(fields, values, [*known, *vars(build.capacity)])
    yield from exchange(Request(Opcode.OPEN), 0, identity, Status.IDENTITY)
    asked = (
        each for core, trial in trials(build, build.cores) for each in _requests(build, core, trial)
    )
    for sequence, (request, reply) in enumerate(asked):
        yield from exchange(request, sequence % 256, reply, Status.DONE)


def _requests(build: Build, core: int, trial: Trial) -> Iterator[tuple[Request, Expected]]:
    start = trial.start
    registers = protocol.pack(build.register_fields, start.registers())
    for request in (
        Request(Opcode.WRITE_REGISTERS, core, payload=registers),
        *requests.write_rows(build, core, requests.pack_state_rows(build, start)),
        *requests.sample_requests(Opcode.LEARN, core, start, *trial.samples),
    ):
        yield request, Expected(b"", b"")
    for situation, action, matched, payoffs in zip(
        trial.questions, *trial.predictions, strict=True
    ):
        [request] = requests.sample_requests(Opcode.PREDICT_PAYOFFS, core, start, situation[None])
        decision = action if matched else action + protocol.UNMATCHED
        reply = payoffs.astype("<u2").tobytes() + bytes([decision])
        yield request, Expected(reply, b"\xff" * len(reply))
    yield Request(Opcode.READ_REGISTERS, core), trial.registers
    for request in requests.read_rows(build, core, len(trial.rows)):
        rows = trial.rows[request.start : request.start + request.count]
        yield request, Expected(*map(b"".join, zip(*rows, strict=True)))
