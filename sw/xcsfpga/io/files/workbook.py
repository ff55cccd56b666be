"""Excel workbooks, whose cells come typed."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl

from xcsfpga.errors import InputError
from xcsfpga.io.cells import from_objects
from xcsfpga.io.column import fold_name
from xcsfpga.io.files import layout
from xcsfpga.io.files.options import FileOptions
from xcsfpga.io.limits import MAX_WORKBOOK_BYTES, check_shape
from xcsfpga.io.sheet import Sheet, some
from xcsfpga.storage.files import read_bytes


@dataclass
class _Page:
    """A worksheet's cells that hold something, by row and column from 1."""

    rows: dict[int, dict[int, Any]] = field(default_factory=dict)
    percent: set[int] = field(default_factory=set)  # the columns that show percentages
    formulas: set[tuple[int, int]] = field(default_factory=set)

    def head(self) -> list[dict[int, Any]]:
        return list(islice(self.rows.values(), layout.HEAD_ROWS))

    def names(self) -> set[str]:
        return {fold_name(str(value)) for row in self.head() for value in row.values()}

    def is_table(self) -> bool:
        return sum(len(row) > 1 for row in self.head()) > 2


def read(path: Path, expected: Collection[str], options: FileOptions) -> Sheet:
    data = io.BytesIO(read_bytes(path, MAX_WORKBOOK_BYTES))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB. Save it as CSV."
            )
        # openpyxl warns of each feature that it would lose in saving the workbook.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(data, read_only=True)
            pages = {s.title: _page(s) for s in book.worksheets if s.sheet_state == "visible"}
            title = _choose(path, pages, expected, options.sheet)
            if pages[title].formulas:
                values = openpyxl.load_workbook(data, read_only=True, data_only=True)
                _fill_in_formulas(path, pages[title], values[title])
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError):
        raise InputError(f"{path} is not an xlsx workbook, or is damaged.") from None
    return _sheet(path, pages[title], expected, options.header)


def _cells(worksheet: Any) -> Iterator[Any]:
    # The size that a sheet states counts cells that are only coloured.
    worksheet.reset_dimensions()
    return (cell for row in worksheet.iter_rows() for cell in row if hasattr(cell, "row"))


def _page(worksheet: Any) -> _Page:
    page = _Page()
    for cell in _cells(worksheet):
        if cell.value is not None and str(cell.value).strip():
            page.rows.setdefault(cell.row, {})[cell.column] = cell.value
            if cell.data_type == "f":
                page.formulas.add((cell.row, cell.column))
            if cell.data_type in "nf" and cell.has_style and cell.number_format.endswith("0%"):
                page.percent.add(cell.column)
    return page


def _fill_in_formulas(path: Path, page: _Page, worksheet: Any) -> None:
    for cell in _cells(worksheet):
        if (cell.row, cell.column) in page.formulas:
            # A formula that gave empty text has the type of text.
            if cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"Cell {cell.coordinate} of {path} is a formula with no stored value. "
                    "Open the workbook in a spreadsheet program, and save it again."
                )
            page.rows[cell.row][cell.column] = cell.value


def _choose(path: Path, pages: dict[str, _Page], expected: Collection[str], chosen: str) -> str:
    if chosen:
        if chosen not in pages:
            raise InputError(f"{path} has no sheet {chosen!r}. Its sheets are: {some(list(pages))}")
        return chosen
    wanted = set(map(fold_name, expected))
    scores = {t: (len(wanted & p.names()), p.is_table()) for t, p in pages.items() if p.rows}
    if not scores:
        raise InputError(f"{path} is empty.")
    titles = [title for title, score in scores.items() if score == max(scores.values())]
    if len(titles) > 1:
        raise InputError(
            f"{path} has tables on the sheets {some(titles)}. Choose one with --sheet."
        )
    return titles[0]


def _sheet(path: Path, page: _Page, expected: Collection[str], header: bool | None) -> Sheet:
    columns = sorted(set().union(*page.rows.values()))
    check_shape(path, len(page.rows), len(columns))
    head = [["" if row.get(c) is None else str(row[c]) for c in columns] for row in page.head()]
    first, named = layout.find_header(path, head, expected, header), header is not False
    numbers = list(page.rows)[first + named :]
    names = head[first] if named else layout.positions(len(columns))
    cells = []
    for name, column in zip(names, columns, strict=True):
        values = from_objects(name, np.array([page.rows[n].get(column) for n in numbers], object))
        cells.append(replace(values, unit="%") if column in page.percent else values)
    below = range(list(page.rows)[first], max(page.rows))
    skipped = [number for number in below if number not in page.rows]
    return layout.tidy(Sheet(names, cells, numbers, str(path), named, skipped=skipped))
