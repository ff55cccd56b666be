"""Where the table is among a file's rows: its header, and the clutter around and within it."""

import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from xcsfpga.errors import InputError
from xcsfpga.io.cells import MISSING_WORDS, Cells, mask
from xcsfpga.io.column import fold_name
from xcsfpga.io.limits import check_shape
from xcsfpga.io.numbers import plain_number
from xcsfpga.io.sheet import Sheet, some

HEAD_ROWS = 200
Rows = Sequence[Sequence[str]]
_MISSING = {"", *MISSING_WORDS}
MOST_NOTES = 20


def find_header(path: Path, head: Rows, expected: Collection[str], header: bool | None) -> int:
    """The index among the first rows of the header or, if the user says there is none, the data."""
    comments = _count_comments(head, expected, header)
    head = [row if index >= comments else () for index, row in enumerate(head)]
    filled = [[cell for cell in row if cell.strip()] for row in head]
    if not any(filled):
        raise InputError(f"{path} is empty.")
    typical = int(np.median([len(cells) for cells in filled if cells]) + 0.5)
    width = statistics.mode(len(row) for row, cells in zip(head, filled, strict=True) if cells)
    if header is False:
        return next(i for i, row in enumerate(head) if filled[i] and len(row) >= width)
    wanted = set(map(fold_name, expected))
    named = [len(wanted & set(map(fold_name, row))) * (2 * len(row) > typical) for row in filled]
    # Titles and notes fill fewer cells. A header may leave the column of row labels unnamed.
    wide = (
        index
        for index, cells in enumerate(filled)
        if (len(cells) >= max(typical - 1, min(typical, 2)) and len(head[index]) >= width)
        or len(cells) >= typical
        or lacks_row_label(head[index], head[index + 1 :])
    )
    first = named.index(max(named)) if max(named) else next(wide)
    below = [row for row in head[first:] if row != head[first]]
    # An expected name marks the header, unless it is one of its column's values.
    pairs = (pair for row in below for pair in zip(head[first], row, strict=False))
    marked = max(named) and not any(n == cell and fold_name(n) in wanted for n, cell in pairs)
    if header is None and not marked and _is_data(head[first], below):
        raise InputError(
            f"{path} seems to have no header: its first row, {some(head[first], 4)}, is like the "
            "others. Add --no-header to read it so, or --header if those are the columns' names."
        )
    return first


def _count_comments(head: Rows, expected: Collection[str], header: bool | None) -> int:
    """The first rows that start with #, but for a last one that names the columns."""
    lines = (",".join(row) for row in head)
    count = next((i for i, s in enumerate(lines) if not re.match(r" *#(?!N/A|NULL!)|,*$", s)), 0)
    if not count or header is False or len(head[count - 1]) != len(head[count]):
        return count
    last, *below = head[count - 1 :]
    named = last[0] == "#" or set(map(fold_name, expected)) & set(map(fold_name, last))
    return count - bool(named or _is_data(below[0], below[1:]))


def is_note(text: str, after_blank: bool) -> bool:
    """Whether a short row under the table is a footer, such as `Source: ONS` or `(200 rows)`."""
    prose = re.match(r"[#(*]|.*:[ ,]|[^,]+ \S+ [^,]+$", text)
    return bool(re.search(r"[^\W\d]", text) and (after_blank or prose))


def lacks_row_label(names: Sequence[str], below: Rows) -> bool:
    """R writes no cell at all above its row names."""
    rows = [row for row in below if row]
    if len(names) < 2 or len(rows) < 2 or any(len(row) != len(names) + 1 for row in rows):
        return False
    labels = {row[0] for row in rows if (plain_number(row[0]) or 0) % 1 == 0}
    return len(labels) == len(rows) and any(row[-1].strip() for row in rows) and all(names)


def _is_data(first: Sequence[str], rest: Rows) -> bool:
    """Whether more of a row's cells are like the cells below them than are unlike them."""
    if lacks_row_label(first, rest):
        return False
    like = unlike = 0
    for index, cell in enumerate(each.strip() for each in first[:HEAD_ROWS]):
        below = [row[index].strip() for row in rest if index < len(row)]
        below = [each for each in below if each.lower() not in _MISSING]
        if not below or cell.lower() in _MISSING:
            continue
        if all(map(_is_figure, below[:20])):
            if not _is_figure(cell):
                return False
            like += 1
        elif cell in below:
            like += 1
        elif 3 * len(set(below)) <= len(below):
            unlike += 1
    return like > unlike


def _is_figure(text: str) -> bool:
    """A number, or digits such as a date's."""
    return plain_number(text) is not None or bool(re.fullmatch(r"\d[-\d/:. T]*", text))


def tidy(sheet: Sheet) -> Sheet:
    """Without blank rows, footers, repeats of the header, and columns that have no name."""
    names = [name.strip() if sheet.named else f"x{i}" for i, name in enumerate(sheet.names)]
    cells: list[Cells] = sheet.given
    numbers = np.asarray(sheet.row_numbers)
    blank, repeated = np.ones(len(numbers), bool), np.full(len(numbers), sheet.named)
    for name, column in zip(names, cells, strict=True):
        if blank.any():
            blank &= column.blank
        if name and repeated.any():
            repeated &= column.has_text and mask(pc.equal(column.text, name))
    # A row of units may have only dashes.
    if sheet.named and len(cells) > 2 and len(numbers):
        blank[0] = all(each.take(slice(1)).written()[0] in "-" for each in cells)
    # A spreadsheet pads a footer with empty cells.
    for row in range(len(numbers) - 1, max(len(numbers) - MOST_NOTES, 0), -1):
        if len(cells) < 2 or not all(each.take(slice(row, row + 1)).blank for each in cells[:0:-1]):
            break
        after_blank = blank[row - 1] or numbers[row] - numbers[row - 1] > 1
        blank[row] |= is_note(cells[0].take(slice(row, row + 1)).written()[0], after_blank)
    if not len(kept := np.flatnonzero(~blank & ~repeated)):
        raise InputError(f"{sheet} has a header but no rows.")
    check_shape(sheet, len(kept), len(names))
    skipped = sorted([*sheet.skipped, *numbers[blank | repeated].tolist()])
    rows = slice(len(kept)) if kept[-1] + 1 == len(kept) else kept
    tidied = replace(sheet, names=[], given=[], row_numbers=numbers[rows], skipped=skipped)
    tidied.file_width = 0 if sheet.named else len(names)
    for index, name in enumerate(names):
        cells[index] = column = cells[index].take(rows)
        if name:
            tidied.names.append(name)
            tidied.given.append(column)
        # pandas and R write row labels first, under no name.
        elif not index:
            tidied.row_labels = not column.blank.all()
        elif not column.blank.all():
            row = tidied.row_numbers[int(column.blank.argmin())]
            found = f"Column {index + 1} of {sheet} has no name, but row {row} has a value in it."
            raise InputError(f"{found} Name the column, or remove it.")
    return tidied
