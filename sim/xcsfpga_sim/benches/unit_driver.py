"""Drives and monitors one unit's ports, a cycle at a time."""

import random
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import cocotb
from amaranth import Signal, UnusedElaboratable
from amaranth.lib import data, wiring
from cocotb.triggers import Timer

from xcsfpga_hw.lib.ports import wires
from xcsfpga_sim.benches.bench_top import FLAVOURS, UNITS, unit_names

Item = Mapping[str, Any]
Row = Mapping[str, Item]  # the items that a port's shards carry in one cycle
Test = Callable[["UnitDriver"], Coroutine[Any, Any, None]]
# For an output port: the input port that answers it, and the answer to an item or None.
Responders = Mapping[str, tuple[str, Callable[[Item], Item | None]]]

BUILD = FLAVOURS[str(cocotb.plusargs["flavour"])]
TIME_OUT_CYCLES = 200_000

# A `UnitDriver` constructs its unit only to read the signature, and never elaborates it.
warnings.simplefilter("ignore", UnusedElaboratable)


def bench(unit: str, wanted: bool = True) -> Callable[[Test], Any]:
    """Make a test of a unit, if this flavour has it. It starts from reset, with its own seed."""
    if not any(unit in unit_names(build) for build in FLAVOURS.values()):
        raise ValueError(f"No flavour has a unit {unit!r} to test alone.")

    def decorate(test: Test) -> Any:
        async def run(top: Any) -> None:
            dut = UnitDriver(top, unit, random.Random(test.__name__))
            await dut.reset()
            await test(dut)

        run.__module__, run.__qualname__ = test.__module__, test.__qualname__
        return cocotb.test()(run) if wanted and unit in unit_names(BUILD) else None

    return decorate


class UnitDriver:
    def __init__(self, top: Any, name: str, rng: random.Random) -> None:
        self.top, self.rng, self.unit = top, rng, UNITS[name](BUILD)
        self._wires = {path: getattr(top, f"{name}__{path}") for path, _, _ in wires(self.unit)}
        self._inputs = [path for path, flow, _ in wires(self.unit) if flow == wiring.In]
        self._half_cycle = Timer(1, "ns")

    async def reset(self) -> None:
        self.set(**dict.fromkeys(self._inputs, 0))
        self.top.rst.value = 1
        await self.tick(4)
        self.top.rst.value = 0

    def set(self, **values: int | Item) -> None:
        for path, value in values.items():
            self._wires[path].value = (
                _pack(self._port(path), value) if isinstance(value, Mapping) else int(value)
            )

    def get(self, path: str) -> Any:
        value, port = int(self._wires[path].value), self._port(path)
        return _unpack(port, value) if isinstance(port, data.View) else value

    async def configure(self, registers: Mapping[str, int]) -> None:
        """Set the registers that the unit reads, and load its CSRs."""
        self.set(**{name: registers[name] for name in self.unit.reads})
        csrs = [name for name in registers if f"{name}__load" in self._wires]
        self.set(**{f"{name}__loaded": registers[name] for name in csrs})
        for load in 1, 0:
            self.set(**{f"{name}__load": load for name in csrs})
            await self.tick()

    async def settle(self) -> None:
        self.top.clk.value = 0
        await self._half_cycle

    async def edge(self) -> None:
        self.top.clk.value = 1
        await self._half_cycle

    async def tick(self, cycles: int = 1) -> None:
        for _ in range(cycles):
            await self.settle()
            await self.edge()

    async def run(
        self,
        sources: Mapping[str, Iterable[Item]],
        sinks: Sequence[str] = (),
        responders: Responders | None = None,
        quiet: int = 12,
        gap: int = 0,
        delays: Mapping[str, int] | None = None,
        until: Callable[[], bool] = lambda: True,
    ) -> dict[str, list[Any]]:
        """Send items and collect the sinks', both with random stalls, until all has gone `quiet`.

        A set that is sent to a port with shards is dealt to them, and one that comes from such
        a port is put back in slot order.
        With `delays` there are no stalls, and those ports start so many cycles late.
        Fields that an item leaves out are random. It fails if a sink withdraws or changes an item.
        """
        lanes = {port: self._lanes(port) for port in sinks}
        rows = {port: self._rows(port, items) for port, items in sources.items()}
        flat = [lane for each in lanes.values() for lane in each]
        taken = await self._run(rows, flat, responders or {}, quiet, gap, delays, until)
        return taken | {port: _merged([taken[n] for n in each]) for port, each in lanes.items()}

    def _lanes(self, port: str) -> list[str]:
        found = getattr(self.unit, port)
        return [f"{port}__{n}" for n in range(len(found))] if isinstance(found, list) else [port]

    def _rows(self, port: str, items: Iterable[Item]) -> list[Row]:
        lanes, rows = self._lanes(port), list[Row]()
        if len(lanes) == 1:
            return [{lanes[0]: item} for item in items]
        queues: list[list[Item]] = [[] for _ in lanes]
        for item in items:
            if not item["end"]:
                queues[item["slot"] % len(lanes)].append(item)
                continue
            for row in zip_longest(*queues):
                rows.append({lane: each for lane, each in zip(lanes, row, strict=True) if each})
            rows.append(dict.fromkeys(lanes, item))
            queues = [[] for _ in lanes]
        return rows

    async def _run(
        self,
        sources: Mapping[str, list[Row]],
        sinks: Sequence[str],
        responders: Responders,
        quiet: int,
        gap: int,
        delays: Mapping[str, int] | None,
        until: Callable[[], bool],
    ) -> dict[str, list[Any]]:
        waiting = defaultdict(deque, {port: deque(rows) for port, rows in sources.items()})
        offered, rested = dict[str, Row](), defaultdict[str, int](int, delays or {})
        taken: dict[str, list[Any]] = {port: [] for port in (*sinks, *responders)}
        stalled: dict[str, Any] = {}
        stalling, idle = 0 if delays else self.rng.choice((0, 0.3, 0.7)), 0
        for cycle in range(TIME_OUT_CYCLES):
            for port, items in waiting.items():
                if (
                    items
                    and port not in offered
                    and cycle >= rested[port]
                    and self.rng.random() >= stalling
                ):
                    offered[port] = items.popleft()
                    for lane, item in offered[port].items():
                        packed = _pack(self._port(lane).payload, item, self.rng)
                        self._wires[f"{lane}__payload"].value = packed
                for lane in self._lanes(port):
                    self._wires[f"{lane}__valid"].value = int(lane in offered.get(port, ()))
            for port in taken:
                if isinstance(self._port(port).ready, Signal):
                    self._wires[f"{port}__ready"].value = int(self.rng.random() >= stalling)
            await self.settle()

            busy = not until() or offered or stalled or any(waiting.values())
            idle = 0 if busy else idle + 1
            for port in [port for port in offered if self._ready(port)]:
                del offered[port]
                rested[port] = cycle + gap
            for port, items_taken in taken.items():
                payload = self.get(f"{port}__payload") if self.get(f"{port}__valid") else None
                assert stalled.pop(port, payload) == payload, f"{port} changed while it was stalled"
                if payload is not None and not self._ready(port):
                    stalled[port] = payload
                elif payload is not None:
                    idle = 0
                    items_taken.append(payload)
                    if port in responders and (answer := responders[port][1](payload)) is not None:
                        waiting[responders[port][0]].append({responders[port][0]: answer})
            await self.edge()
            if idle > quiet:
                return taken
        raise TimeoutError(f"The unit was not done after {TIME_OUT_CYCLES} cycles.")

    def _port(self, path: str) -> Any:
        found: Any = self.unit
        for name in path.split("__"):
            found = found[int(name)] if name.isdigit() else getattr(found, name)
        return found

    def _ready(self, port: str) -> bool:
        return f"{port}__ready" not in self._wires or bool(self.get(f"{port}__ready"))


def _merged(shards: list[list[Item]]) -> list[Item]:
    """The sets of several shards as one flow. Items with no slot stay in their shards' order."""
    if len(shards) == 1:
        return shards[0]
    merged, flows = list[Item](), [iter(each) for each in shards]
    while True:
        members, ends = list[Item](), list[Item]()
        for flow in flows:
            for item in flow:
                (ends if item.get("end") else members).append(item)
                if item.get("end"):
                    break
        merged += [*sorted(members, key=lambda item: item.get("slot", 0)), *ends[:1]]
        assert len(ends) in (0, len(flows)), "a set did not end in every shard"
        if not ends:
            return merged


def _pack(view: Any, item: Item, rng: random.Random | None = None) -> int:
    packed = 0
    for name, field in view.shape():
        value = int(item[name]) if name in item or not rng else rng.getrandbits(field.width)
        assert 0 <= value < 1 << field.width, f"{name} = {value} does not fit"
        packed |= value << field.offset
    return packed


def _unpack(view: Any, packed: int) -> dict[str, int]:
    return {name: packed >> field.offset & (1 << field.width) - 1 for name, field in view.shape()}


def as_set(members: Iterable[Item], **shared: int) -> list[Item]:
    shared = {"wrong": 0, **shared}
    return [*({**member, **shared, "end": 0} for member in members), {**shared, "end": 1}]


def picked(items: Iterable[Item], names: str) -> list[tuple[int, ...]]:
    """Those fields of each item that is not the end of a set."""
    return [tuple(item[name] for name in names.split()) for item in items if not item.get("end")]
