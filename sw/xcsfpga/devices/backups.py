"""Copies of populations that a board held and no file did."""

import logging
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import platformdirs

from xcsfpga import formats, protocol
from xcsfpga.devices.serial import requests
from xcsfpga.devices.serial.requests import Dump
from xcsfpga.errors import InputError
from xcsfpga.formats import Voting
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.protocol import Features
from xcsfpga.state import RNGS, Child, LearnerState, Rule, canonical
from xcsfpga.storage import documents, receipts
from xcsfpga.storage.files import PathLike, keep_newest

# The most backups kept of populations that a program had but did not save. Other backups all stay.
UNSAVED_KEPT = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backup:
    """A core's contents. A board knows no column names, so this is less than a model."""

    device: str
    core: int
    protocol_version: int
    registers: dict[str, int]
    rules: dict[int, Rule]
    micro_slots: tuple[int, ...]
    free: tuple[int, ...]
    pending: tuple[Child, ...]

    @classmethod
    def parse(cls, device: str, core: int, features: Features, dump: Dump) -> Self | None:
        """None for a core that is empty, or that was left half loaded."""
        registers = protocol.unpack(features.register_fields, dump.registers)
        try:
            state = requests.parse_state(
                features, _empty_state(registers), registers["time"], registers, dump.rows
            )
        except ValueError:
            return None
        population = state.rules, state.micro_slots, state.free, state.pending
        backup = cls(device, core, protocol.VERSION, canonical(registers), *population)
        return backup if state.rules else None

    @classmethod
    def read(cls, path: PathLike) -> Self:
        return documents.read_document(path, "backup", cls)

    def state(self) -> LearnerState:
        """Of its parameters only N is the core's. The others are in `registers`."""
        empty = _empty_state(self.registers)
        return replace(
            empty,
            rules=self.rules,
            micro_slots=self.micro_slots,
            free=self.free,
            pending=self.pending,
        )

    def dump_for(self, features: Features) -> Dump:
        """Packed for any build that it fits. Registers that its own build lacked are 0.

        Its window is empty, as after a power cycle.
        """
        if self.protocol_version > protocol.VERSION:
            raise InputError(
                f"This backup is of protocol {self.protocol_version}, and this xcsfpga speaks "
                f"{protocol.VERSION}. Upgrade xcsfpga."
            )
        state = self.state()
        registers = state.registers() | self.registers | {"window_rows": 0, "window_end": 0}
        registers["window_limit"] = min(registers["window_limit"], features.longest_window)
        packed = protocol.pack(features.register_fields, registers)
        return Dump(packed, requests.pack_state_rows(features, state))

    def lasting_path(self) -> Path:
        """Named after its contents, and never cleared away."""
        return backup_folder() / f"board-{documents.checksum(documents.to_plain(self))[:12]}.json"

    def write(self, path: Path) -> None:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            documents.write_document(path, "backup", self)
        except (OSError, InputError) as error:
            raise InputError(
                f"{self.device} holds a population that no file does, and it cannot be saved: "
                f"{str(error).rstrip('.')}. Set XCSFPGA_BACKUPS to a folder that you can write."
            ) from None


def backup_folder() -> Path:
    default = platformdirs.user_data_path("xcsfpga") / "backups"
    return Path(os.environ.get("XCSFPGA_BACKUPS") or default).absolute()


def is_safe(
    features: Features, registers: Mapping[str, int], successor: LearnerState | None = None
) -> bool:
    """Whether a core with these registers is empty, is in a file, or is its own `successor`."""
    if not registers["size"]:
        return True
    receipt = receipts.find(_learning_registers(features, registers))
    if receipt and successor and receipt.population_sha256 == successor.population_sha256():
        return True
    return bool(receipt and receipt.in_a_file)


def keep(features: Features, backup: Backup) -> None:
    """Save a population that is about to be replaced, and tell the user."""
    registers = _learning_registers(features, backup.registers)
    receipt, population = receipts.find(registers), backup.state().population_sha256()
    level = logging.WARNING
    tag = backup.registers.get("load_tag", 0)
    if receipt and (receipt.population_sha256 == population or receipt.load_tag == tag):
        # One name for each program, so that a search's hundred fits leave one file and one warning.
        port = re.sub(r"\W", "", Path(backup.device).name)
        path = backup_folder() / f"unsaved-{receipt.reader}-{port}-{backup.core}.json"
        if path.exists():
            level = logging.INFO
        backup.write(path)
        receipts.note_file(registers, population, path)
        keep_newest(path.parent.glob("unsaved-*-*-*.json"), UNSAVED_KEPT)
    else:
        backup.write(path := backup.lasting_path())
    log.log(level, "%s held a population that no file did. %s", backup.device, advice(backup, path))


def advice(backup: Backup, path: Path) -> str:
    command = shlex.join(["xcsfpga", "restore", str(path), "--device", backup.device])
    return f"It is saved. To put it back: {command}"


def _learning_registers(features: Features, registers: Mapping[str, int]) -> dict[str, int]:
    fields = formats.setting_fields(features.capacity) + formats.state_fields(features.capacity)
    return canonical({field.name: registers[field.name] for field in fields})


def _learning(registers: Mapping[str, int]) -> Learning:
    if registers.get("points"):
        return "points"
    return "supervised" if registers.get("supervised") else "reinforcement"


def _empty_state(registers: Mapping[str, int]) -> LearnerState:
    return LearnerState(
        inputs=registers["inputs"],
        actions=registers["last_action"] + 1,
        parameters=Parameters(
            population_size=registers["population_size"],
            learning=_learning(registers),
            selection="roulette" if registers.get("roulette") else "tournament",
        ),
        steps=registers["time"],
        cursor=registers["cursor"],
        rngs={name: registers[name] for name in RNGS},
        rules={},
        micro_slots=(),
        free=(),
        voting=Voting(registers.get("voting", Voting.MEAN)),
        fallback=registers.get("fallback", 0),
    )
