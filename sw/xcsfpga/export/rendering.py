"""Writing the templates out, so that a user's names stay text whatever they hold."""

import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from xcsfpga.errors import InputError
from xcsfpga.storage.files import FileKind, check_writable, write_file

# Besides the unprintable: quotes, escapes, trigraphs, and what would open or close a comment.
_SPECIAL = re.compile(rb'[^ -~]|["\\]|(?<=\?)\?|(?<=\*)/|/(?=\*)')
# A header with one of these names would hide the driver's, or the C library's.
_TAKEN_NAMES = re.compile(
    "xcsfpga|assert|complex|ctype|errno|features|fenv|float|inttypes|iso646|limits|locale|math|"
    "setjmp|signal|std(arg|bool|def|int|io|lib)|strings?|tgmath|time|wchar|wctype",
    re.IGNORECASE,
)
_SHORT_ESCAPES = {b'"': rb"\"", b"\\": rb"\\", b"?": rb"\?", b"\n": rb"\n", b"\t": rb"\t"}


def c_string(text: object) -> str:
    """An ASCII literal for the text in UTF-8. It is also safe inside a block comment."""
    if "\0" in str(text):
        raise InputError(f"A C string cannot hold the NUL in {text!r}. Rename it, and fit again.")
    escaped = _SPECIAL.sub(
        lambda found: _SHORT_ESCAPES.get(found[0], b"\\%03o" % ord(found[0])),
        str(text).encode(errors="surrogatepass"),
    )
    return f'"{escaped.decode()}"'


def c_words(value: int, count: int) -> str:
    """An initialiser of 32-bit words, the lowest first."""
    return "{" + ", ".join(f"{value >> 32 * at & 0xFFFFFFFF:#010x}" for at in range(count)) + "}"


def c_bytes(data: Iterable[int]) -> str:
    return " ".join(f"{byte:#04x}," for byte in data)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# What the CRC of any bytes and their own CRC comes to.
_TEMPLATES.globals["crc_residue"] = zlib.crc32(bytes(4))
# What each bit of a byte adds to a CRC.
_TEMPLATES.globals["crc_constants"] = [
    zlib.crc32(bytes([1 << bit])) ^ zlib.crc32(bytes(1)) for bit in range(8)
]
_TEMPLATES.filters.update(c_string=c_string, c_words=c_words, c_bytes=c_bytes)


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)


def c_prefix(source: Path) -> str:
    if source.suffix != ".c":
        raise InputError(f"The output must be a C file, such as model.c, and not {source.name!r}.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_. -]*", source.stem):
        raise InputError(
            f"The names in the C start with the file's, and {source.stem!r} cannot start a C name. "
            "Use ASCII letters, digits and underscores, with a letter first."
        )
    if _TAKEN_NAMES.fullmatch(source.stem):
        raise InputError(
            f"{source.stem}.h would hide another header of that name. "
            f"Choose another, such as {source.stem}_model.c."
        )
    return re.sub(r"\W", "_", source.stem)


def write_c(template: str, source: Path, values: Mapping[str, Any], force: bool) -> None:
    """Write a C file and its header. They replace only files from the same template."""
    kind = FileKind(
        f"a C {template} that xcsfpga wrote", rb"/\* xcsfpga wrote this %b" % template.encode()
    )
    header = source.with_suffix(".h")
    texts = {
        file: render(template + file.suffix, header=header.name, **values)
        for file in (source, header)
    }
    for file in texts:
        check_writable(file, kind, force)
    for file, text in texts.items():
        write_file(file, text, kind, force)
