"""A file's cells as text, with the header found and the clutter around it gone."""

import csv
import io
import statistics
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import webencodings
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.storage.files import read_bytes
from xcsfpga.tables.limits import MAX_FILE_BYTES, MAX_WORKBOOK_BYTES, check_shape

# In the order that breaks a tie: a comma is the likeliest to be part of a value.
SEPARATORS = "\t;|,"
HEAD_ROWS = 200
HEAD_CHARACTERS = 1 << 22


@dataclass
class Grid:
    names: list[str]
    cells: list[Any]  # a pyarrow string array for each column
    row_numbers: NDArray[np.integer]  # as a spreadsheet would show them
    separator: str = ""


def fold(name: str) -> str:
    """A name without what people change by accident."""
    return unicodedata.normalize("NFC", " ".join(name.replace("_", " ").split())).casefold()


def read_text_grid(path: Path, expected: Collection[str]) -> Grid:
    try:
        text = webencodings.decode(read_bytes(path, MAX_FILE_BYTES), "utf-8", errors="strict")[0]
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, xlsx or Parquet.")
    separator, head, width = _find_separator(path, text[:HEAD_CHARACTERS])
    check_shape(path, text.count("\n") - HEAD_ROWS, width)
    header = _find_header(path, head, expected)
    width = len(head[header])
    data = (text if text.endswith("\n") else text + "\n").encode()
    del text

    skipped: list[int] = []
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        if row.number > header and row.text.strip(f' \t\r\n"{separator}\x1a'):
            ragged.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise InputError(f"{path} has a quotation mark that is never closed.") from None
        row = ragged[0]
        raise InputError(
            f"Row {row.number} of {path} has {row.actual_columns} cells, but the "
            f"header has {width}. "
            "Fix or remove the row, and quote any value that holds the separator."
        ) from None
    if table.num_rows and table.columns[-1][-1].as_py().endswith("\n") and data.count(b'"') % 2:
        raise InputError(f"{path} has a quotation mark that is never closed.")
    del data
    numbers = np.delete(np.arange(1, table.num_rows + len(skipped) + 1), np.array(skipped, int) - 1)
    body = int(np.searchsorted(numbers, header + 2))
    columns = table.slice(body).columns
    del table
    return _tidy(path, Grid(head[header], columns, numbers[body:], separator))


def _find_separator(path: Path, text: str) -> tuple[str, list[list[str]], int]:
    """The separator that gives the most rows of one width, with the first rows and that width."""
    best: tuple[int, str, list[list[str]], int] | None = None
    for separator in SEPARATORS:
        try:
            head = list(
                islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator), HEAD_ROWS)
            )
        except csv.Error:
            continue
        widths = Counter(len(row) for row in head if any(map(str.strip, row)))
        width, rows = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        agreeing = rows if width > 1 and rows > min(1, widths.total() - 1) else 0
        # A table of one column has no separator at all.
        if set(widths) == {1} and not best:
            best = 0, separator, head, 1
        if best is None or agreeing > best[0] or (best[0] == 0 and max(widths, default=0) > 1):
            best = agreeing, separator, head, width
    if best is None:
        raise InputError(f"{path} has a quotation mark that is never closed.")
    return best[1:]


def _find_header(path: Path, head: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The index of the header among the first rows. Titles and notes above it fill fewer cells."""
    filled = [[cell for cell in row if cell.strip()] for row in head]
    if not any(filled):
        raise InputError(f"{path} is empty.")
    usual = int(np.median([len(cells) for cells in filled if cells]) + 0.5)
    wanted = set(map(fold, expected))
    named = [
        len(wanted & set(map(fold, cells))) if 2 * len(cells) > usual else 0 for cells in filled
    ]
    if max(named):
        return named.index(max(named))
    # A header may leave the column of row labels unnamed, but then it is still as wide as the rest.
    width = statistics.mode(len(row) for row, cells in zip(head, filled, strict=True) if cells)
    return next(
        index
        for index, cells in enumerate(filled)
        if len(cells) >= (max(usual - 1, min(usual, 2)) if len(head[index]) >= width else usual)
    )


def read_workbook_grid(path: Path, expected: Collection[str]) -> Grid:
    import openpyxl

    data = io.BytesIO(read_bytes(path, MAX_WORKBOOK_BYTES))
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(data).infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB. Save it as CSV."
            )
        book = openpyxl.load_workbook(data, read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
            if sheet.sheet_state == "visible" and any(map(any, rows)):
                sheets[sheet.title] = rows
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):
        raise InputError(f"{path} is not an xlsx workbook, or is damaged.") from None
    wanted = set(map(fold, expected))
    fitting = [
        t
        for t, rows in sheets.items()
        if any(wanted & set(map(fold, row)) for row in rows[:HEAD_ROWS])
    ]
    if len(titles := fitting or list(sheets)) > 1:
        raise InputError(
            f"{path} has tables on the sheets {', '.join(titles)}. Save the one you mean alone."
        )
    rows = sheets[titles[0]] if titles else []
    header = _find_header(path, rows[:HEAD_ROWS], expected)
    width = max(map(len, rows))
    check_shape(path, len(rows), width)
    names, *body = (row + [""] * (width - len(row)) for row in rows[header:])
    cells = [
        pa.chunked_array([[row[index] for row in body]], pa.string()) for index in range(width)
    ]
    return _tidy(path, Grid(names, cells, np.arange(len(body)) + header + 2))


def _tidy(path: Path, grid: Grid) -> Grid:
    """Trim every cell. Drop blank rows, repeats of the header, and columns with no name."""
    names = [name.strip() for name in grid.names]
    blank, repeated = np.ones((2, len(grid.row_numbers)), bool)
    for index, name in enumerate(names):
        grid.cells[index] = cells = pc.utf8_trim_whitespace(grid.cells[index])
        blank &= pc.equal(cells, "").to_numpy()
        repeated &= pc.equal(cells, name).to_numpy()
    kept = ~blank & ~repeated
    if not kept.any():
        raise InputError(f"{path} has a header but no rows.")
    tidy = Grid([], [], grid.row_numbers[kept], grid.separator)
    for index, name in enumerate(names):
        cells = grid.cells[index] if kept.all() else grid.cells[index].filter(kept)
        if name:
            tidy.names.append(name)
            tidy.cells.append(cells)
        # pandas and R write row labels first, under no name.
        elif index and (row := pc.index(pc.not_equal(cells, ""), True).as_py()) >= 0:
            raise InputError(
                f"Column {index + 1} of {path} has no name, but row {tidy.row_numbers[row]} has a "
                "value in it. Name the column, or remove it."
            )
    return tidy
