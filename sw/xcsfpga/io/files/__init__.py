"""From a file to a sheet of named cells."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from xcsfpga.errors import InputError
from xcsfpga.io.files.options import FileOptions

if TYPE_CHECKING:
    from xcsfpga.io.sheet import Sheet

# Each reader imports its own library. Any other file is text.
READERS = {".xlsx": "workbook", ".xlsm": "workbook", ".parquet": "parquet", ".pq": "parquet"}


def read_file(path: Path, expected: Collection[str], options: FileOptions) -> "Sheet":
    """The `expected` names, if there are any, help to find the header."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that is not read. Save it as xlsx or CSV.")
    reader = import_module(f"{__name__}.{READERS.get(suffix, 'text')}")
    sheet: Sheet = reader.read(path, expected, options)
    sheet.check_names()
    sheet.decimal = options.decimal
    if options.day_first is not None:
        sheet.day_first = options.day_first
    return sheet
