"""Which populations have been read from a board, and which file holds each.

A receipt is found by a core's registers, so one round trip tells whether its population is safe.
Losing a receipt only causes a needless backup.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xcsfpga import formats
from xcsfpga.errors import InputError
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.storage.cache import cache_dir
from xcsfpga.storage.files import PathLike, keep_newest

KEPT = 256
THIS_PROGRAM = secrets.token_hex(4)


@dataclass(frozen=True)
class Receipt:
    population_sha256: str
    reader: str  # the `THIS_PROGRAM` of the process that read it
    file: str = ""
    file_stamp: str = ""
    load_tag: int | None = None  # in place of the hash, if the population has not been read

    @property
    def in_a_file(self) -> bool:
        try:
            return bool(self.file) and _stamp(self.file) == self.file_stamp
        except OSError:
            return False


def find(registers: Mapping[str, int]) -> Receipt | None:
    """`registers` are those of `LearnerState.learning_registers`."""
    try:
        return documents.read_document(_path(registers), "receipt", Receipt)
    except InputError:
        return None


def note_read(state: LearnerState) -> None:
    registers, population = state.learning_registers(), state.population_sha256()
    earlier = find(registers)
    if earlier and earlier.population_sha256 == population:
        _write(registers, replace(earlier, reader=THIS_PROGRAM))
    else:
        _write(registers, Receipt(population, THIS_PROGRAM))


def note_left(registers: Mapping[str, int]) -> None:
    """This program has not read the core's population, but can make it again."""
    _write(registers, Receipt("", THIS_PROGRAM, load_tag=registers["load_tag"]))


def note_saved(plain_state: Any, path: PathLike) -> None:
    """`path` now holds this state, given as plain JSON. Only one that a board held is noted."""
    if _folder().is_dir():
        state = documents.from_plain(LearnerState, plain_state)
        note_file(state.learning_registers(), state.population_sha256(), path)


def note_file(registers: Mapping[str, int], population_sha256: str, path: PathLike) -> None:
    receipt = find(registers)
    if receipt and receipt.population_sha256 == population_sha256:
        file = str(Path(path).resolve())
        _write(registers, replace(receipt, file=file, file_stamp=_stamp(file)))


def _folder() -> Path:
    return cache_dir() / "receipts"


def _path(registers: Mapping[str, int]) -> Path:
    """Named after the registers that every build has."""
    fields = formats.setting_fields(formats.LARGEST) + formats.state_fields(formats.LARGEST)
    common = {field.name: registers[field.name] for field in fields}
    return _folder() / f"{documents.checksum(common)[:24]}.json"


def _stamp(file: str) -> str:
    status = Path(file).stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _write(registers: Mapping[str, int], receipt: Receipt) -> None:
    with suppress(OSError, InputError):
        _folder().mkdir(parents=True, exist_ok=True)
        documents.write_document(_path(registers), "receipt", receipt, force=True)
        keep_newest(_folder().glob("*.json"), KEPT)
