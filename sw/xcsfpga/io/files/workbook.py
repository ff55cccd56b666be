"""Excel workbooks, whose cells come typed."""

import io
import warnings
import zipfile
from collections.abc import Collection
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl

from xcsfpga.errors import InputError
from xcsfpga.io.cells import FRACTION, from_objects
from xcsfpga.io.column import fold_name
from xcsfpga.io.files import layout
from xcsfpga.io.files.options import FileOptions
from xcsfpga.io.limits import MAX_WORKBOOK_BYTES, check_shape
from xcsfpga.io.sheet import Sheet, some

# A worksheet's cells that hold something, by row and column from 1.
Page = dict[int, dict[int, Any]]


def read(path: Path, data: bytes, expected: Collection[str], options: FileOptions) -> Sheet:
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB. Use CSV.")
        # openpyxl warns of each feature that it would lose in saving the workbook.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data))
            pages = {s.title: _page(s) for s in book.worksheets if s.sheet_state == "visible"}
            page = pages[title := _choose(path, pages, expected, options.sheet)]
            if formulas := [c for r in page.values() for c in r.values() if c.data_type == "f"]:
                stored = openpyxl.load_workbook(io.BytesIO(data), data_only=True)[title]
                for cell in formulas:
                    page[cell.row][cell.column] = _result(path, stored[cell.coordinate])
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError):
        raise InputError(f"{path} is not an xlsx workbook, or is damaged.") from None
    return _sheet(path, page, book[title].merged_cells.ranges, expected, options.header)


def _page(worksheet: Any) -> Page:
    page: Page = {}
    # `iter_rows` would make every empty cell, up to the last one that is only coloured.
    for (row, column), cell in sorted(worksheet._cells.items()):
        if cell.value is not None and str(cell.value).strip():
            page.setdefault(row, {})[column] = cell
    return page


def _result(path: Path, formula: Any) -> Any:
    # A formula that gave empty text has the type of text.
    if formula.value is None and formula.data_type == "n":
        raise InputError(
            f"Cell {formula.coordinate} of {path} is a formula with no stored value. "
            "Open the workbook in a spreadsheet program, and save it again."
        )
    return formula


def _choose(path: Path, pages: dict[str, Page], expected: Collection[str], chosen: str) -> str:
    if chosen and chosen not in pages:
        raise InputError(f"{path} has no sheet {chosen!r}. Its sheets are: {some(list(pages))}")

    def score(page: Page) -> tuple[int, bool, bool]:
        head = list(islice(page.values(), layout.HEAD_ROWS))
        names = {fold_name(str(cell.value)) for row in head for cell in row.values()}
        is_table = sum(len(row) > 1 for row in head) > 2
        return len(names & set(map(fold_name, expected))), is_table, bool(page)

    best = max(map(score, pages.values()))
    titles = [chosen] if chosen else [title for title in pages if score(pages[title]) == best]
    if len(titles) > 1 and any(best):
        raise InputError(f"{path} has tables on the sheets {some(titles)}. Give one as --sheet.")
    return titles[0]


def _sheet(
    path: Path, page: Page, merged: Any, expected: Collection[str], header: bool | None
) -> Sheet:
    columns, numbers = sorted(set().union(*page.values())), list(page)
    check_shape(path, len(page), len(columns))

    def values(rows: list[int]) -> list[list[Any]]:
        return [[page[n][c].value if c in page[n] else None for c in columns] for n in rows]

    head = [["" if v is None else str(v) for v in r] for r in values(numbers[: layout.HEAD_ROWS])]
    first, named = layout.find_header(path, head, expected, header), header is not False
    names, body = head[first], numbers[first + named :]
    for span in merged:
        # A merged cell gives its value to all that it covers, unless it is a title or a note.
        row = page.get(span.min_row, {}) if span.min_row >= numbers[first] + named else {}
        if span.min_col in row and len(row) > 1:
            for number, column in product(range(span.min_row, span.max_row + 1), columns):
                if number in page and span.min_col <= column <= span.max_col:
                    page[number][column] = row[span.min_col]
    cells, grid = [], np.array(values(body), object).reshape(-1, len(columns))
    for name, column, given in zip(names, columns, grid.T, strict=True):
        typed = (
            page[n][column] for n, v in zip(body, given, strict=True) if type(v) in (int, float)
        )
        percent = any("0%" in cell.number_format for cell in typed)
        cells.append(replace(from_objects(name, given), unit=FRACTION if percent else ""))
    skipped = [number for number in range(numbers[first], numbers[-1]) if number not in page]
    return layout.tidy(Sheet(names, cells, body, str(path), named, skipped=skipped))
