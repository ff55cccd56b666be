"""The largest tables that are accepted."""

from xcsfpga.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_FILE_BYTES = 1 << 30
# A workbook is a ZIP file, and is read a cell at a time.
MAX_WORKBOOK_BYTES = 1 << 28


def check_shape(name: object, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        limits = f"{MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns"
        raise InputError(f"{name} is too large: the limits are {limits}.")
