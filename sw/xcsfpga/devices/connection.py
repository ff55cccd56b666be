"""What a board is, and the moving of states to and from its cores."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from xcsfpga import protocol
from xcsfpga.devices.base import Feed
from xcsfpga.devices.serial import requests
from xcsfpga.devices.serial.link import Link, TakenError
from xcsfpga.devices.serial.requests import Dump
from xcsfpga.errors import InputError, LinkError
from xcsfpga.formats import PAYOFF_BITS, Capacity
from xcsfpga.protocol import Features, SourceKind
from xcsfpga.sources import Source
from xcsfpga.state import LearnerState, row_count
from xcsfpga.storage import receipts
from xcsfpga.window import Window

Read = TypeVar("Read")
READS_TRIED = 3


class Connection:
    cores: int
    clock_hz: int | None

    def __init__(self, link: Link, name: str, keeps_backups: bool) -> None:
        self.link, self.name, self.keeps_backups = link, name, keeps_backups
        identity = link.identity
        self.cores, self.clock_hz = identity["cores"], identity["clock_hz"]
        capacity = Capacity(identity["inputs"], identity["rules"], identity["actions"])
        options = "stage_counters", "ensemble", "multi_step", "supervised", "roulette", "flash"
        flags = (bool(identity[name]) for name in options)
        self.features = Features(capacity, identity["table_rows"], *flags)

    def registers(self, core: int = 0) -> dict[str, int]:
        """Read once the core is idle."""
        return protocol.unpack(self.features.register_fields, self.read_registers(core))

    def read_registers(self, core: int) -> bytes:
        return self.link.call(requests.read_registers(self.features, core))

    def at_one_moment(self, read: Callable[[], Read]) -> Read:
        """Read again from the start, if firmware has had a turn at the board meanwhile."""
        for _ in range(READS_TRIED):
            with suppress(TakenError):
                return read()
            self.link.open()
        return read()

    def held_state(self, origin: LearnerState, core: int = 0) -> LearnerState:
        """The state that a core has reached, if it was loaded with `origin`."""
        registers = self.registers(core)
        rows = requests.read_rows(self.features, core, row_count(registers))
        steps = origin.steps + (registers["time"] - origin.steps) % 2**32
        try:
            if registers.get("rehearsals"):
                new_rows = (steps - origin.steps) // origin.parameters.steps_a_row
                window, held = origin.window, self._window_rows(core, registers)
                window = window.with_registers(registers, origin.actions, new_rows)
                window = replace(window, situations=held.situations, labels=held.labels)
                origin = replace(origin, window=window)
            state = requests.parse_state(
                self.features, origin, steps, registers, self.link.call(*rows)
            )
        except InputError as error:
            raise LinkError(
                f"The board's memory is damaged. {error} Run `xcsfpga selftest`."
            ) from None
        if self.keeps_backups:
            receipts.note_read(state)
        return state

    def dump(self, core: int) -> Dump:
        """A core's registers and rows as they are, whoever put them there."""
        fields, packed = self.features.register_fields, self.read_registers(core)
        registers = protocol.unpack(fields, packed)
        size = min(row_count(registers), self.features.capacity.slots)
        rows = self.link.call(*requests.read_rows(self.features, core, size))
        if not registers.get("rehearsals"):
            return Dump(packed, rows)
        # The window goes back at the start of the table.
        moved = {"window_end": registers["window_rows"] % self.features.longest_window}
        window = self._window_rows(core, registers)
        return Dump(protocol.pack(fields, registers | moved), rows, window)

    def _window_rows(self, core: int, registers: Mapping[str, int]) -> Window:
        data = self.link.call(*requests.read_window(self.features, core, registers))
        return requests.parse_window(self.features, requests.shape_of(registers), data)

    def restore(self, core: int, dump: Dump) -> None:
        self.link.call(*requests.write_dump(self.features, core, dump))

    def feeds_for(self, source: Source) -> list[Feed]:
        """The feeds that fit, fastest first."""
        rows = self.features.table_rows
        generated = source.kind in (SourceKind.MULTIPLEXER, SourceKind.PARITY)
        label_bits = PAYOFF_BITS if source.actions == 1 else 0
        narrow = source.inputs + label_bits <= self.features.table_bits
        fits = {
            Feed.GENERATOR: rows and generated,
            Feed.REPLAY: source.tabular and source.replay_rows <= rows and narrow,
            Feed.STREAM: True,
        }
        return [feed for feed in fits if fits[feed]]
