"""Where the table is among a file's rows: its header, and the clutter around and within it."""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from xcsfpga.errors import InputError
from xcsfpga.tables.cells import GAP_WORDS, Cells, mask
from xcsfpga.tables.column import fold_name
from xcsfpga.tables.limits import check_shape
from xcsfpga.tables.numbers import plain_number
from xcsfpga.tables.sheet import Sheet, some

HEAD_ROWS = 200
Rows = Sequence[Sequence[str]]
_GAPS = {"", *GAP_WORDS.to_pylist()}


def find_header(path: Path, head: Rows, expected: Collection[str], header: bool | None) -> int:
    """The index among the first rows of the header or, if the user says there is none, the data."""
    filled = [[cell for cell in row if cell.strip()] for row in head]
    if not any(filled):
        raise InputError(f"{path} is empty.")
    usual = int(np.median([len(cells) for cells in filled if cells]) + 0.5)
    width = statistics.mode(len(row) for row, cells in zip(head, filled, strict=True) if cells)
    if header is False:
        return next(i for i, row in enumerate(head) if filled[i] and len(row) >= width)
    wanted = set(map(fold_name, expected))
    named = [len(wanted & set(map(fold_name, row))) * (2 * len(row) > usual) for row in filled]
    if max(named):
        return named.index(max(named))
    # Titles and notes fill fewer cells. A header may leave the column of row labels unnamed.
    first = next(
        index
        for index, cells in enumerate(filled)
        if len(cells) >= (max(usual - 1, min(usual, 2)) if len(head[index]) >= width else usual)
    )
    if header is None and _is_data(
        head[first], [row for row in head[first:] if row != head[first]]
    ):
        raise InputError(
            f"{path} seems to have no header: its first row, {some(head[first], 4)}, is like the "
            "others. Add --no-header to read it so, or --header if those are the columns' names."
        )
    return first


def _is_data(first: Sequence[str], rest: Rows) -> bool:
    """Whether more of a row's cells are like the cells below them than are unlike them."""
    like = unlike = 0
    for index, cell in enumerate(each.strip() for each in first[:HEAD_ROWS]):
        below = [row[index].strip() for row in rest if index < len(row)]
        below = [each for each in below if each.lower() not in _GAPS]
        if not below or cell.lower() in _GAPS:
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
    return plain_number(text) is not None or (
        text[0].isdigit() and not text.strip("0123456789-/:. T")
    )


def tidy(sheet: Sheet) -> Sheet:
    """Without blank rows, repeats of the header, and columns that have no name."""
    names = [name.strip() for name in sheet.names]
    cells: list[Cells] = sheet.given
    numbers = np.asarray(sheet.row_numbers)
    blank, repeated = np.ones(len(numbers), bool), np.full(len(numbers), sheet.named)
    for name, column in zip(names, cells, strict=True):
        if blank.any():
            blank &= column.blank
        if name and repeated.any():
            repeated &= column.has_text and mask(pc.equal(column.text, name))
    if not len(kept := np.flatnonzero(~blank & ~repeated)):
        raise InputError(f"{sheet} has a header but no rows.")
    check_shape(sheet, len(kept), len(names))
    skipped = sorted([*sheet.skipped, *numbers[blank | repeated].tolist()])
    rows = slice(len(kept)) if kept[-1] + 1 == len(kept) else kept
    tidied = replace(sheet, names=[], given=[], row_numbers=numbers[rows], skipped=skipped)
    for index, name in enumerate(names):
        cells[index] = column = cells[index].take(rows)
        if name:
            tidied.names.append(name)
            tidied.given.append(column)
        # pandas and R write row labels first, under no name.
        elif index and not column.blank.all():
            raise InputError(
                f"Column {index + 1} of {sheet} has no name, but row "
                f"{tidied.row_numbers[int(column.blank.argmin())]} has a value in it. "
                "Name the column, or remove it."
            )
    return tidied


def positions(width: int) -> list[str]:
    return [f"x{index}" for index in range(width)]
