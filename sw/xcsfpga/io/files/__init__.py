"""From a file to a sheet of named cells."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from xcsfpga.errors import InputError
from xcsfpga.io.files.options import FileOptions
from xcsfpga.io.limits import MAX_FILE_BYTES
from xcsfpga.storage.files import read_bytes

if TYPE_CHECKING:
    from xcsfpga.io.sheet import Sheet

# Each reader imports its own library. Any other file is text.
READERS = {".xlsx": "workbook", ".xlsm": "workbook", ".parquet": "parquet", ".pq": "parquet"}
UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zip": "zipfile"}


def read_file(path: Path, expected: Collection[str], options: FileOptions) -> "Sheet":
    """The `expected` names, if there are any, help to find the header."""
    name, data = Path(path.name.lower()), read_bytes(path, MAX_FILE_BYTES)
    if name.suffix in UNPACKERS:
        try:
            name, data = _unpack(path, name, io.BytesIO(data))
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
            raise InputError(f"{path} is damaged or locked, or is no {name.suffix} file.") from None
    if name.suffix in (".xls", ".ods", ".numbers", ".tar", ".tgz", ".json", ".jsonl"):
        raise InputError(f"{path} is in a format that is not read. Save it as xlsx or CSV.")
    reader = import_module(f"{__name__}.{READERS.get(name.suffix, 'text')}")
    sheet: Sheet = reader.read(path, data, expected, options)
    sheet.check_names()
    sheet.decimal, sheet.date_order = options.decimal, options.date_order or sheet.date_order
    return sheet


def _unpack(path: Path, name: Path, packed: io.BytesIO) -> tuple[Path, bytes]:
    """The name and the content of the file within."""
    if name.suffix == ".zip":
        archive = zipfile.ZipFile(packed)
        # macOS adds hidden files.
        names = [n for n in archive.namelist() if n[-1] != "/" and Path(n).name[0] != "."]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Unpack it, and name the table.")
        inner, file = names[0].lower(), archive.open(names[0])
    else:
        inner, file = name.stem, import_module(UNPACKERS[name.suffix]).open(packed)
    if len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise InputError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES >> 20:,} MiB.")
    return Path(inner), data
