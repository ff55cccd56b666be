"""CSV and its kin. Beautiful Soup decodes, CleverCSV finds the separator, and Arrow parses."""

import csv
import io
import os
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from xcsfpga.errors import InputError
from xcsfpga.io.cells import Cells, matches
from xcsfpga.io.files import layout
from xcsfpga.io.files.options import FileOptions
from xcsfpga.io.limits import MAX_FILE_BYTES, check_shape
from xcsfpga.io.numbers import plain_number
from xcsfpga.io.sheet import Sheet
from xcsfpga.storage.files import read_bytes

SEPARATORS = [",", ";", "\t", "|"]
HEAD_CHARACTERS = 1 << 22
SNIFFED_CHARACTERS = 1 << 14
# A character that no table holds, for a table of one column.
NO_SEPARATOR = "\x1f"
_ARFF = re.compile(r"(\s*%.*)*\s*@relation\b", re.IGNORECASE)


def read(path: Path, expected: Collection[str], options: FileOptions) -> Sheet:
    text, encoding = _decode(path, options.encoding)
    check_shape(path, max(text.count("\n"), text.count("\r")) - layout.HEAD_ROWS, 1)
    if _ARFF.match(text[:HEAD_CHARACTERS]):
        from xcsfpga.io.files.arff import read_arff

        return read_arff(path, text)
    separator = _find_separator(text[:HEAD_CHARACTERS])
    as_stored = encoding in ("ascii", "utf-8") and path.is_file()
    try:
        head = _head(text, separator)
        if any(re.match(' +"', cell) for row in head for cell in row):
            text, as_stored = _without_spaces_before_quotes(text, separator), False
            head = _head(text, separator)
    except csv.Error:
        raise _unclosed(path) from None
    check_shape(path, 0, max(map(len, head), default=0))
    header = layout.find_header(path, head, expected, options.header)
    named = options.header is not False
    names = (
        _names(head[header], head[header + 1 :]) if named else layout.positions(len(head[header]))
    )
    above = header + named
    quotes = text.count('"')
    # Trimming takes as long as parsing, and most long files have no use for it.
    padded = quotes or not text.isascii() or any(each in text for each in set(" \t") - {separator})
    if not text.endswith(("\n", "\r")):
        text, as_stored = text + "\n", False
    # Reading the file again, where it needs no change, saves holding it beside its cells.
    source = pa.OSFile(os.fsencode(path)) if as_stored else pa.BufferReader(text.encode())
    del text

    columns, numbers, skipped = _parse(path, source, separator, above, len(names))
    del source
    if quotes % 2 and len(numbers) and (columns[-1][-1].as_py() or "").endswith(("\n", "\r")):
        raise _unclosed(path)
    for index in range(len(names)):
        if quotes:
            _check_quotes(path, columns[index], numbers, separator, index, len(names))
        columns[index] = Cells.of_text(columns[index]) if padded else Cells(columns[index])
    sheet = Sheet(names, columns, numbers, str(path), named, skipped=skipped)
    if not options.encoding and not encoding.startswith(("utf", "ascii")):
        sheet.encoding = encoding
    sheet.separator = separator.strip(NO_SEPARATOR)
    return layout.tidy(sheet)


def _head(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text[:HEAD_CHARACTERS], newline="")
    return list(islice(csv.reader(lines, delimiter=separator), layout.HEAD_ROWS))


def _without_spaces_before_quotes(text: str, separator: str) -> str:
    """To Arrow, a quotation mark after a space is part of the value."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    csv.writer(rewritten := io.StringIO(), delimiter=separator).writerows(rows)
    return rewritten.getvalue()


def _names(header: list[str], below: layout.Rows) -> list[str]:
    """A name for each cell of a row. Only one of the header and the rows may end in a separator."""
    if layout.lacks_row_label(header, below):
        return ["", *header]
    widths = {len(row) for row in below if any(map(str.strip, row))}
    width = widths.pop() if len(widths) == 1 else len(header)
    surplus = header[width:] + [cell for row in below for cell in row[len(header) :]]
    return header if any(map(str.strip, surplus)) else (header + [""] * width)[:width]


def _decode(path: Path, encoding: str) -> tuple[str, str]:
    """The text, and its encoding."""
    if not (data := read_bytes(path, MAX_FILE_BYTES)):
        raise InputError(f"{path} is empty.")
    try:
        if encoding:
            text, found = data.decode(encoding).removeprefix("\ufeff"), encoding
        else:
            decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
            text, found = decoded.unicode_markup or "", decoded.original_encoding or ""
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text. Give another --encoding.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"Line {line} of {path} holds a NUL character, so it is not plain text. Save it as "
            "CSV UTF-8, xlsx or Parquet, or name its --encoding."
        )
    return text, found


def _find_separator(start: str) -> str:
    if hint := re.match(r'"?sep=([,;\t|])', start):
        return hint[1]
    lines = [
        line
        for line in re.split(r"[\r\n]+", start, maxsplit=layout.HEAD_ROWS)[: layout.HEAD_ROWS]
        if line.strip()
    ]
    # Under a lone name, 7,5 is a number.
    lone_name = lines[1:] and not set(lines[0]) & set(SEPARATORS)
    if lone_name and all(plain_number(line.strip()) is not None for line in lines[1:]):
        return NO_SEPARATOR
    rows = max(SNIFFED_CHARACTERS // max(map(len, lines), default=1), 10)
    sample = "\n".join(line[:SNIFFED_CHARACTERS] for line in lines[:rows])
    dialect = clevercsv.Detector().detect(sample, SEPARATORS) if sample else None
    if dialect and dialect.delimiter:
        return str(dialect.delimiter)
    # In a tie, or with too little to go on, the first row decides.
    return next((each for each in reversed(SEPARATORS) if lines and each in lines[0]), NO_SEPARATOR)


def _parse(
    path: Path, source: Any, separator: str, above: int, width: int
) -> tuple[list[Any], Any, list[int]]:
    """The columns as text, without the rows `above` them; their row numbers; and blank rows'."""
    skipped: list[int] = []
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        if row.number > above and row.text.strip(f' \t\r\n"{separator}\x1a'):
            ragged.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    names = layout.positions(width)
    try:
        table = pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise _unclosed(path) from None
        row = ragged[0]
        fix = (
            "It runs over several lines, so look for a stray quotation mark."
            if "\n" in row.text.strip()
            else "Correct or remove the row, and quote any value that holds the separator."
        )
        raise InputError(
            f"Row {row.number} of {path} has {row.actual_columns} cells, but the header has "
            f"{width}. {fix}"
        ) from None
    numbers = np.delete(np.arange(1, table.num_rows + len(skipped) + 1), np.array(skipped, int) - 1)
    body = int(np.searchsorted(numbers, above + 1))
    return table.slice(body).columns, numbers[body:], [each for each in skipped if each > above]


def _check_quotes(
    path: Path, text: Any, numbers: Any, separator: str, index: int, width: int
) -> None:
    """Between two stray quotation marks, whole rows become one cell."""
    broken = np.flatnonzero(matches(text, r"[\r\n]"))

    def holds_rows(cell: str) -> bool:
        first, *middle, last = (line.count(separator) for line in re.split(r"[\r\n]+", cell))
        whole = 2 * middle.count(width - 1) >= len(middle)
        return (first, last) == (width - 1 - index, index) and whole

    cells = pc.take(text, broken).to_pylist()
    suspects = [(row, cell) for row, cell in zip(broken, cells, strict=True) if holds_rows(cell)]
    for row, cell in suspects:
        # Where cells of several lines are typical, a short one may look like rows by chance.
        if (lines := len(cell.splitlines())) > 4 or 2 * len(suspects) > len(broken):
            raise InputError(
                f"A quotation mark in row {numbers[row]} of {path} makes one cell of what "
                f'look like {lines} rows. Remove it, or write it as "" within a quoted cell.'
            )


def _unclosed(path: Path) -> InputError:
    return InputError(f"{path} has a quotation mark that is never closed. Remove or close it.")
