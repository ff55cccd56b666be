"""CSV and its kin. CleverCSV finds the separator, and Arrow parses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from xcsfpga.errors import InputError
from xcsfpga.io.cells import Cells, matches
from xcsfpga.io.column import fold_name
from xcsfpga.io.files import layout
from xcsfpga.io.files.options import FileOptions
from xcsfpga.io.limits import check_shape
from xcsfpga.io.numbers import plain_number
from xcsfpga.io.sheet import Sheet

SEPARATORS = [",", ";", "\t", "|"]
HEAD_CHARACTERS = 1 << 22
SNIFFED_CHARACTERS = 1 << 14
# A character that no table holds, for a table of one column.
NO_SEPARATOR = "\x1f"
_ARFF = re.compile(r"(\s*%.*)*\s*@relation\b", re.IGNORECASE)
# The line under a header, as databases and Markdown draw it.
_RULE = re.compile(rb"(?m)^[-+|: ]*-[-+|: ]*(?=\r?$)(?<=[-+|: ]{5})")
# By how much chardet must prefer another encoding to Windows-1252.
CLEAR_LEAD = 0.03


def read(path: Path, data: bytes, expected: Collection[str], options: FileOptions) -> Sheet:
    data, encoding = _to_utf8(path, data, options.encoding)
    check_shape(path, max(data.count(b"\n"), data.count(b"\r")) - layout.HEAD_ROWS, 1)
    if _ARFF.match(_start(data)):
        from xcsfpga.io.files.arff import read_arff

        return read_arff(path, data.decode())
    if rule := _RULE.search(b"\n".join(data[:SNIFFED_CHARACTERS].split(b"\n", 2)[:2])):
        data = data[: rule.start()] + data[rule.end() :]
    separator = _find_separator(start := _start(data), expected)
    try:
        if separator == " " or any(re.match(' +"', c) for r in _head(data, separator) for c in r):
            data = _without_padding(data.decode(), separator).encode()
        head = _head(data, separator)
    except csv.Error:
        raise _unclosed(path) from None
    check_shape(path, 0, max(map(len, head), default=0))
    header = layout.find_header(path, head, expected, options.header)
    named = options.header is not False
    first, *below = head[header:]
    names = _names(first, below) if named else first
    if separator == " " and len(names) > len(first):
        # A row label is one word, to the left of an aligned header. Else a value holds a space.
        top, row = start.splitlines()[header : header + 2]
        label = re.match(r' *("[^"]*"|\w+)(?= )', row)
        names = names if label and (top[0] != " " or top[: label.end()].isspace()) else first
    quotes = data.count(b'"')
    # Trimming takes as long as parsing, and most long files have no use for it.
    padded = quotes or not data.isascii() or any(c in data for c in set(b" \t") - {ord(separator)})
    source = pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n")
    columns, numbers, skipped = _parse(path, source, separator, header + named, len(names))
    if quotes % 2 and len(numbers) and (columns[-1][-1].as_py() or "").endswith(("\n", "\r")):
        raise _unclosed(path)
    for index in range(len(names)):
        if quotes:
            _check_quotes(path, columns[index], numbers, separator, index, len(names))
        columns[index] = Cells.of_text(columns[index]) if padded else Cells(columns[index])
    sheet = Sheet(names, columns, numbers, str(path), named, skipped=skipped)
    sheet.encoding, sheet.separator = encoding, separator.strip(NO_SEPARATOR)
    return layout.tidy(sheet)


def _start(data: bytes) -> str:
    return data[:HEAD_CHARACTERS].decode(errors="ignore")


def _head(data: bytes, separator: str) -> list[list[str]]:
    lines = io.StringIO(_start(data), newline="")
    return list(islice(csv.reader(lines, delimiter=separator), layout.HEAD_ROWS))


def _without_padding(text: str, separator: str) -> str:
    """To Arrow, each space is a separator, and a quotation mark after one is part of the value."""
    lines: Any = io.StringIO(text, newline="")
    if separator == " ":
        lines = (re.sub("^# +", "#", line.replace("\t", " ").strip()) + "\n" for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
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


def _to_utf8(path: Path, data: bytes, given: str) -> tuple[bytes, str]:
    """The text as UTF-8, and the name of its encoding if that had to be assumed."""
    encoding = given or ("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    assumed = ""
    try:
        recoded = data if data.isascii() and not given else data.decode(encoding).encode()
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        if given or encoding != "utf-8":
            raise InputError(f"{path} is not {encoding} text. Give another --encoding.") from None
        recoded, assumed = _as_western(path, data).encode(), "windows-1252"
    if b"\0" in recoded:
        line = recoded.count(b"\n", 0, recoded.index(b"\0")) + 1
        fix = "Save it as CSV UTF-8, xlsx or Parquet, or name its --encoding."
        raise InputError(f"Line {line} of {path} holds a NUL character, so it is not text. {fix}")
    return recoded.removeprefix("\ufeff".encode()), assumed


def _as_western(path: Path, data: bytes) -> str:
    """Nearly any bytes are valid Windows-1252, so chardet is asked whether they read like it."""
    text, lines = data.decode("cp1252", "replace"), dict.fromkeys(data.splitlines())
    sample = b"\n".join(islice((line for line in lines if not line.isascii()), layout.HEAD_ROWS))
    best, *_ = guesses = chardet.detect_all(sample, ignore_threshold=True)
    close = (g["encoding"] for g in guesses if g["confidence"] > best["confidence"] - CLEAR_LEAD)
    readings = {sample.decode(each or "cp1252", "replace") for each in close}
    if "\ufffd" in text or sample.decode("cp1252") not in readings:
        fix = f"Name its encoding, perhaps with --encoding {best['encoding'] or 'latin-1'}."
        raise InputError(f"{path} is neither Unicode nor, it seems, Windows-1252. {fix}")
    return text


def _find_separator(start: str, expected: Collection[str]) -> str:
    if hint := re.match(r'"?sep=([,;\t|])', start):
        return hint[1]
    lines = re.split(r"[\r\n]+", start, maxsplit=layout.HEAD_ROWS)[: layout.HEAD_ROWS]
    lines = [line for line in lines if line.strip()[:1] not in "#"] or lines
    # Under a lone name, 7,5 is a number.
    lone_name = lines[1:] and not set(lines[0]) & set(SEPARATORS)
    if lone_name and all(plain_number(line.strip()) is not None for line in lines[1:]):
        return NO_SEPARATOR
    rows = max(SNIFFED_CHARACTERS // max([1, *map(len, lines)]), 10)
    sample = "\n".join(line[:SNIFFED_CHARACTERS] for line in lines[:rows])
    dialect = clevercsv.Detector().detect(sample, SEPARATORS) if sample else None
    # In a tie, or with too little to go on, the first row decides.
    found = dialect.delimiter if dialect else ""
    found = found or next((s for s in SEPARATORS[::-1] if s in "".join(lines[:1])), NO_SEPARATOR)
    one_name = not lines or fold_name(lines[0]) in map(fold_name, expected)
    return found if one_name or not _spaces_separate(lines, found) else " "


def _spaces_separate(lines: list[str], rival: str) -> bool:
    """If most lines get one width, and the rival is absent, decimal or among aligning spaces."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines]
    [(width, count)] = Counter(len(line.split()) for line in bare).most_common(1)
    [(rivals, rival_count)] = Counter(line.count(rival) for line in bare).most_common(1)
    aligned = rival_count < count or all(re.search(r"\S  +\S", line) for line in bare[-5:])
    decimal = rival == "," and "," not in bare[0] and not re.search(r"\D,|,\D", "\n".join(bare))
    weak = not rivals or decimal or (rival == "\t" and aligned)
    return width > 1 and count >= 0.6 * len(lines) and weak


def _parse(
    path: Path, source: Any, separator: str, above: int, width: int
) -> tuple[list[Any], Any, list[int]]:
    """The columns as text, without the rows `above` them; their row numbers; and skipped rows'."""
    skipped: list[int] = []
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        text = row.text.strip(f' \t\r\n"{separator}\x1a')
        comment = text[:1] == "#" and (" " in text or row.actual_columns == 1)
        if row.number > above and text and not comment:
            ragged.append(row)
        skipped.append(row.number)
        return "error" if len(ragged) > layout.MOST_NOTES else "skip"

    names = list(map(str, range(width)))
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
        raise (_ragged(path, ragged[0], width) if ragged else _unclosed(path)) from None
    numbers = np.delete(np.arange(1, table.num_rows + len(skipped) + 1), np.array(skipped, int) - 1)
    if ragged:
        filled = np.any([~Cells.of_text(each).blank for each in table.columns], axis=0)
        below = ragged[0].number - numbers[filled].max(initial=0)
        for row in ragged:
            text = row.text.strip().replace(separator, ",")
            if below < 0 or "\n" in text or not layout.is_note(text, below > 1):
                raise _ragged(path, row, width)
    body = int(np.searchsorted(numbers, above + 1))
    return table.slice(body).columns, numbers[body:], [each for each in skipped if each > above]


def _ragged(path: Path, row: Any, width: int) -> InputError:
    fix = "Correct or remove the row, and quote any value that holds the separator."
    if "\n" in row.text.strip():
        fix = "It runs over several lines, so look for a stray quotation mark."
    found = f"Row {row.number} of {path} has {row.actual_columns} cells"
    return InputError(f"{found}, but the header has {width}. {fix}")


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
            found = f"in row {numbers[row]} of {path} makes one cell of what look like {lines} rows"
            raise InputError(f'A quotation mark {found}. Remove it, or write "" in a quoted cell.')


def _unclosed(path: Path) -> InputError:
    return InputError(f"{path} has a quotation mark that is never closed. Remove or close it.")
