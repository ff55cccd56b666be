"""Keeping what a board holds from being lost when a host uses its cores."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from xcsfpga import protocol
from xcsfpga.devices import backups
from xcsfpga.devices.backups import Backup
from xcsfpga.devices.connection import Connection
from xcsfpga.devices.serial.requests import Dump
from xcsfpga.errors import InputError, LinkError
from xcsfpga.state import LearnerState
from xcsfpga.storage.signals import signals_deferred, termination_as_exit


class Safekeeper:
    def __init__(self, board: Connection) -> None:
        self._board = board
        # The cores that still hold what was found on them.
        self._unprotected = set(range(board.cores) if board.keeps_backups else ())

    @contextmanager
    def borrowed(self, cores: Iterable[int]) -> Iterator[None]:
        """Put back what these cores hold, however the block ends."""
        board, unprotected = self._board, set(self._unprotected)
        held = {core: board.at_one_moment(partial(board.dump, core)) for core in cores}
        # Backups on disk, in case `kill -9` or a pulled cable prevents the restore.
        spares = dict[Path, Backup]()
        for core in unprotected & held.keys():
            if backup := self._unsaved(core, held[core]):
                with suppress(InputError):
                    if not (path := backup.lasting_path()).exists():
                        backup.write(path)
                        spares[path] = backup
        self._unprotected -= held.keys()
        with termination_as_exit():
            try:
                yield
            finally:
                with signals_deferred():
                    self._put_back(held, spares)
                    self._unprotected = unprotected

    def _put_back(self, held: Mapping[int, Dump], spares: Mapping[Path, Backup]) -> None:
        try:
            self._board.link.open()
            for core, dump in held.items():
                if not self._was_taught(core, dump):
                    self._board.restore(core, dump)
        except LinkError as error:
            lost = ["What the board held could not be put back."] * any(
                each.rows for each in held.values()
            )
            advice = (backups.advice(backup, path) for path, backup in spares.items())
            raise LinkError(" ".join([str(error), *lost, *advice])) from None
        for path in spares:
            path.unlink(missing_ok=True)

    def _was_taught(self, core: int, dump: Dump) -> bool:
        """Whether firmware went on with the pushed model before the borrower replaced it."""
        then = protocol.unpack(self._board.features.register_fields, dump.registers)
        if not (then.get("model_tag") and self._board.link.was_taken):
            return False
        return self._board.registers(core)["model_tag"] == then["model_tag"]

    def take(self, core: int, successor: LearnerState) -> None:
        """Call this before a core is loaded with `successor`."""
        name, cores = self._board.name, self._board.cores
        if not 0 <= core < cores:
            raise InputError(f"{name} has no core {core}: they are 0 to {cores - 1}.")
        if core in self._unprotected:
            if backup := self._unsaved(core, successor=successor):
                backups.keep(self._board.features, backup)
            self._unprotected.remove(core)

    def _unsaved(
        self, core: int, dump: Dump | None = None, successor: LearnerState | None = None
    ) -> Backup | None:
        """The core's population, if replacing it would lose it. Its rows are read only then."""
        board, baud = self._board, self._board.link.port.baud
        if backups.is_safe(board.features, board.registers(core), successor):
            return None
        device = board.name if baud == protocol.BAUD else f"{board.name}@{baud}"
        return Backup.parse(device, core, board.features, dump or board.dump(core))
