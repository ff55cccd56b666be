"""Benches of the units between the pins and the core."""

import numpy as np

from xcsfpga.devices.serial import frames, requests
from xcsfpga.protocol import (
    CRC_BYTES,
    END,
    ESCAPE,
    ESCAPED_END,
    ESCAPED_ESCAPE,
    HEADER_BYTES,
    UNMATCHED,
    Opcode,
)
from xcsfpga.sources import Parity
from xcsfpga_sim.benches.cases import random_case
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver, bench, picked

AWKWARD = (END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, 0, 0xFF)


def _body(dut: UnitDriver, length: int) -> bytes:
    return bytes(dut.rng.choice((*AWKWARD, dut.rng.randrange(256))) for _ in range(length))


def _octets(data: bytes) -> list[Item]:
    return [{"byte": byte} for byte in data]


def _bodies(items: list[Item]) -> list[bytes]:
    bodies = [b""]
    for item in items:
        bodies[-1:] = [bodies[-1], b""] if item["end"] else [bodies[-1] + bytes([item["byte"]])]
    return bodies[:-1]


@bench("receiver")
async def receiver_bears_baud_error_and_ignores_glitches(dut: UnitDriver) -> None:
    for error in 0, 0.02, -0.02:
        sent, heard = _body(dut, 12), []
        bits = [bit for byte in sent for bit in (0, *(byte >> n & 1 for n in range(8)), 1)]
        bit_cycles = BUILD.clock_hz / BUILD.baud * (1 + error)
        line = [bits[int(cycle / bit_cycles)] for cycle in range(int(len(bits) * bit_cycles))]
        rest = [1] * 12 * BUILD.bit_cycles
        dut.set(line=1)
        await dut.tick(len(rest))
        for level in [0, 0, *rest, *line, *rest]:
            dut.set(line=level)
            await dut.tick()
            heard += [dut.get("octets__payload")["byte"]] * dut.get("octets__valid")
        assert bytes(heard) == sent


@bench("transmitter")
async def transmitter_frames_each_byte(dut: UnitDriver) -> None:
    for byte in _body(dut, 6):
        dut.set(octets__payload=byte, octets__valid=1)
        line = []
        for _ in range(11 * BUILD.bit_cycles):
            await dut.tick()
            dut.set(octets__valid=0)
            line.append(dut.get("line"))
        assert (
            line
            == np.repeat([0, *(byte >> n & 1 for n in range(8)), 1, 1], BUILD.bit_cycles).tolist()
        )


@bench("deframer")
async def deframer_passes_only_whole_frames(dut: UnitDriver) -> None:
    rng, line, whole, broken = dut.rng, b"", [], 0
    for _ in range(70):
        body = _body(
            dut, rng.choice((1, HEADER_BYTES - 1, HEADER_BYTES, rng.randint(HEADER_BYTES, 20)))
        )
        frame = bytearray(frames.encode(body)[:-1])
        at = rng.randrange(len(frame))
        harm = rng.choice((None, None, None, b"", bytes([frame[at] ^ 1]), frame[at : at + 1] * 2))
        if (
            harm is not None
            and ESCAPE not in frame[max(at - 1, 0) : at + 1]
            and not {END, ESCAPE} & set(harm)
        ):
            frame[at : at + 1] = harm
            broken += 1
        elif len(body) < HEADER_BYTES:
            broken += 1
        else:
            whole.append(body)
        line += frame + frames.BOUNDARY * rng.randint(1, 2)
    out = await dut.run({"octets": _octets(line)}, ["requests"], gap=12)
    assert _bodies(out["requests"]) == whole
    assert dut.get("damaged") == broken > 10


@bench("deframer", wanted=BUILD.buffer_bytes <= 256)
async def deframer_holds_its_credit_and_drops_what_is_beyond(dut: UnitDriver) -> None:
    for excess in 0, 1:
        first = _body(dut, 100)
        second = _body(dut, BUILD.buffer_bytes - len(first) - 1 - CRC_BYTES + excess)
        dut.set(requests__ready=0)
        await dut.run({"octets": _octets(frames.encode(first) + frames.encode(second))}, gap=12)
        assert (
            _bodies((await dut.run({}, ["requests"]))["requests"]) == [first, second][: 2 - excess]
        )


@bench("framer")
async def framer_writes_what_the_host_would(dut: UnitDriver) -> None:
    bodies = [_body(dut, dut.rng.randint(1, 12)) for _ in range(30)]
    replies = [
        {"byte": byte, "last": n == len(body)} for body in bodies for n, byte in enumerate(body, 1)
    ]
    octets = (await dut.run({"replies": replies}, ["octets"], quiet=16))["octets"]
    assert bytes(item["byte"] for item in octets) == b"".join(map(frames.encode, bodies))


@bench("deserialiser")
async def deserialiser_reads_what_the_driver_packs(dut: UnitDriver) -> None:
    for number in range(12):
        state = random_case(dut.rng, BUILD.capacity).state
        situations = Parity(state.inputs).draw(dut.rng.getrandbits(64), 8)[0].situations
        labels = np.array(dut.rng.choices(range(state.actions), k=8), np.int32) * (number % 2)
        [request] = requests.sample_requests(
            Opcode.LEARN, 0, state, situations, labels if number % 2 else None
        )
        dut.set(enabled=0, labelled=number % 2)
        await dut.configure(state.registers())
        dut.set(enabled=1)
        samples = (await dut.run({"octets": _octets(request.payload)}, ["samples"]))["samples"]
        found = [(sample["situation"] % 2**state.inputs, sample["label"]) for sample in samples]
        assert found == list(zip(situations[:, 0].tolist(), labels.tolist(), strict=True))


@bench("serialiser")
async def serialiser_writes_payoffs_and_decisions(dut: UnitDriver) -> None:
    forecasts = [
        {"payoff": 0x7F01, "last": 0},
        {"payoff": 0x00FF, "last": 1, "action": 1, "matched": 1},
        {"payoff": 2, "last": 1, "action": 0, "matched": 0},
    ]
    for with_payoffs, expected in (0, [1, UNMATCHED]), (1, [1, 0x7F, 0xFF, 0, 1, 2, 0, UNMATCHED]):
        dut.set(with_payoffs=with_payoffs)
        octets = (await dut.run({"forecasts": forecasts}, ["octets"]))["octets"]
        assert picked(octets, "byte") == [(byte,) for byte in expected]
