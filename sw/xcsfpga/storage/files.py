"""The one way to write an output: whole or not at all, and never over a file of another kind."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from xcsfpga.errors import InputError
from xcsfpga.storage.signals import signals_deferred

PathLike = str | os.PathLike[str]
EXAMINED_BYTES = 1 << 16
_OPEN_FILES = Path("/proc/self/fd")


@dataclass(frozen=True)
class FileKind:
    """A kind of output, and how to know a file of that kind by its content."""

    name: str  # as in "it is not a model"
    pattern: bytes  # a regular expression, matched against the file's start joined to its end

    def includes(self, path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(EXAMINED_BYTES)
            file.seek(max(len(start), file.seek(0, os.SEEK_END) - EXAMINED_BYTES))
            return bool(re.match(self.pattern, start + file.read(), re.DOTALL))


def check_writable(path: PathLike, kind: FileKind, force: bool = False) -> None:
    """Raise what `write_file` would. Call it before the long work whose result goes there."""
    with _explained(path):
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
        if not os.access(target.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: permission denied. Choose another folder.")
        if not (existing := _status(Path(path))):
            return
        if not stat.S_ISREG(existing.st_mode):
            raise InputError(f"Cannot write {path}: it is not a regular file.")
        if force:
            return
        fix = "Choose another name, or replace it with --force (force=True in Python)."
        if existing.st_size and not kind.includes(target):
            raise InputError(f"{path} exists and is not {kind.name}. {fix}")
        if not os.access(target, os.W_OK):
            raise InputError(f"{path} is read-only. {fix}")


def write_file(path: PathLike, content: str | bytes, kind: FileKind, force: bool = False) -> None:
    """Write text as UTF-8, or bytes. A file that is replaced keeps its owner and mode."""
    check_writable(path, kind, force)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".xcsfpga-{secrets.token_hex(4)}.draft")
    with _explained(path), signals_deferred():
        replaced = _status(target)
        mode = 0o600 & replaced.st_mode if replaced else 0o666
        nameless = _open_nameless(target.parent, mode)
        try:
            with open(
                draft if nameless is None else nameless,
                "xb",
                opener=lambda name, flags: os.open(name, flags, mode),
            ) as file:
                if replaced:
                    _copy_permissions(replaced, file.fileno())
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
                if nameless is not None:
                    # A directory's descriptor, though unused, makes Python follow the link.
                    os.link(_OPEN_FILES / str(nameless), draft, src_dir_fd=nameless)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def keep_newest(paths: Iterable[Path], count: int) -> None:
    with suppress(OSError):  # another process may be at it too
        for stale in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)[count:]:
            stale.unlink()


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            too_big = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_big else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if too_big or len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20:,} MiB.")
    return data


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _open_nameless(folder: Path, mode: int) -> int | None:
    """A file that has no name until it is whole, so that even `kill -9` leaves no draft."""
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # not every file system has them
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _copy_permissions(original: os.stat_result, descriptor: int) -> None:
    if sys.platform == "win32":
        return
    for owner, group in (-1, original.st_gid), (original.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    mode = stat.S_IMODE(original.st_mode)
    if os.fstat(descriptor).st_gid != original.st_gid:
        mode &= ~stat.S_IRWXG  # those rights were meant for another group
    with suppress(PermissionError):  # FAT has no modes
        os.fchmod(descriptor, mode)


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
