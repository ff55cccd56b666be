"""The host's side of a bare core."""

from collections.abc import Iterable, Mapping

from xcsfpga import protocol
from xcsfpga.devices.serial import requests
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.state import LearnerState, row_count, state_rows
from xcsfpga_hw.core.core import row_latency
from xcsfpga_sim.benches.unit_driver import BUILD, Item, UnitDriver


async def load(
    core: UnitDriver, state: LearnerState, more: Mapping[str, int] | None = None
) -> None:
    for byte in protocol.pack(BUILD.register_fields, {**state.registers(), **(more or {})}):
        core.set(shift=1, byte_in=byte)
        await core.tick()
    core.set(shift=0, hosted=1)
    for index, row in enumerate(state_rows(state)):
        core.set(host_row=index)
        await core.run({"write_row": [row]}, quiet=0)
    core.set(hosted=0)
    await core.tick(4)


async def read_registers(core: UnitDriver) -> dict[str, int]:
    chain = bytearray()
    for _ in range(protocol.byte_count(BUILD.register_fields)):
        chain.append(core.get("byte_out"))
        core.set(shift=1, byte_in=chain[-1])
        await core.tick()
    core.set(shift=0)
    return protocol.unpack(BUILD.register_fields, bytes(chain))


async def read(core: UnitDriver, origin: LearnerState) -> LearnerState:
    registers = await read_registers(core)
    core.set(hosted=1)
    rows = b""
    for index in range(row_count(registers)):
        core.set(host_row=index)
        await core.tick(row_latency(BUILD))
        rows += protocol.pack(BUILD.row_fields, core.get("row"))
    core.set(hosted=0)
    await core.tick(4)
    steps = origin.steps + (registers["time"] - origin.steps) % 2**32
    return requests.parse_state(BUILD, origin, steps, registers, rows)


def observation(situation: int, reward: int, phase: int) -> Item:
    signed = {"reward": reward & PAYOFF_MAX, "negative": reward < 0}
    return {"situation": situation, "phase": phase, **signed}


async def send(core: UnitDriver, port: str, items: Iterable[Item]) -> list[Item]:
    """Wait until the core is idle again, and give its forecasts."""
    out = await core.run({port: items}, ["forecasts"], quiet=1, until=lambda: not core.get("busy"))
    faults = [name for name, happened in core.get("faults").items() if happened]
    assert not faults, f"The monitor saw these faults: {faults}"
    return out["forecasts"]
