"""Versioned JSON files with a checksum: models and checkpoints."""

import functools
import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeVar, cast

import pydantic

from xcsfpga.errors import InputError
from xcsfpga.storage import migration
from xcsfpga.storage.files import FileKind, PathLike, read_bytes, write_file

VERSION = 3
MAX_BYTES = 1 << 29

Content = TypeVar("Content")


# Making an adapter takes longer than reading a small model with it.
_adapter: Callable[[Any], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)


def to_plain(content: Any) -> Any:
    return _adapter(type(content)).dump_python(content, mode="json")


def from_plain(kind: type[Content], plain: Any) -> Content:
    return cast(Content, _adapter(kind).validate_python(plain))


def checksum(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def document_kind(noun: str) -> FileKind:
    return FileKind(f"an xcsfpga {noun}", rb'\s*\{\s*"format":\s*"xcsfpga %b"' % noun.encode())


def write_document(
    path: PathLike,
    noun: str,
    content: Any,
    force: bool = False,
    check: Callable[[Any], object] | None = None,
) -> None:
    """Write only what `read_document` accepts, so that a good file never gives way to a bad one.

    `check` gets the content as it would be read back, and may refuse it too.
    """
    try:
        plain = to_plain(content)
        header = {"format": f"xcsfpga {noun}", "version": VERSION, "sha256": checksum(plain)}
        data = json.dumps({**header, noun: plain}, allow_nan=False).encode() + b"\n"
        if len(data) > MAX_BYTES:
            raise InputError(
                f"It takes {len(data) >> 20:,} MiB, and the limit is {MAX_BYTES >> 20:,}. "
                "Use fewer rules or columns, or pickle."
            )
        read_back = from_plain(type(content), plain)
        if check:
            check(read_back)
    except ValueError as error:
        raise InputError(f"Cannot write the {noun} to {path}. {error}") from None
    write_file(path, data, document_kind(noun), force)


def read_document(path: PathLike, noun: str, kind: type[Content]) -> Content:
    data = read_bytes(path, MAX_BYTES)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is not an xcsfpga {noun}, or is cut short: it is not JSON."
        ) from None
    if not isinstance(document, dict) or document.get("format") != f"xcsfpga {noun}":
        raise InputError(f"{path} is not an xcsfpga {noun}.")
    if (version := document.get("version")) not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {version}, and this xcsfpga reads "
            f"1 to {VERSION}. Upgrade xcsfpga."
        )
    if document.get("sha256") != checksum(document.get(noun)):
        raise InputError(f"{path} is damaged: its contents do not match its checksum.")
    try:
        content = migration.upgraded(noun, document.get(noun), version)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise InputError(f"{path} is damaged: it is not a whole format {version} {noun}.") from None
    try:
        return from_plain(kind, content)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path} is damaged at {where or noun}: {problem['msg']}") from None
