"""The one way from a frame, an array or a file to values, in training and ever after."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from xcsfpga.io import categories, dates, numbers
from xcsfpga.io.cells import Cells
from xcsfpga.io.column import MISSING, Categories, Column, Values, is_missing
from xcsfpga.io.sheet import Sheet
from xcsfpga.io.table import Table

# Past this it is worth having Arrow hand back the memory of each column's text.
LONG_ROWS = 100_000
_WIDE = {np.dtype(float), np.dtype(int)}


def read_table(X: Any, columns: Sequence[Column] = (), used: Sequence[int] = ()) -> Table:
    """X through a model's `columns`, of which it needs only the `used` ones.

    With no columns, X is training rows, and its columns are described from their values.
    """
    if not columns:
        return X if isinstance(X, Table) else describe_sheet(as_sheet(X))
    if (plain := _plain_numbers(X, columns)) is not None:
        return Table(tuple(columns), tuple(plain.T))
    sheet = as_sheet(X)
    places, rows = sheet.locate(columns, used), len(sheet.row_numbers)
    values = (
        read_column(sheet, places[index], column) if index in places else no_values(column, rows)
        for index, column in enumerate(columns)
    )
    return Table(tuple(columns), tuple(values))


def _plain_numbers(X: Any, columns: Sequence[Column]) -> Any:
    """A short frame's floats, if there is nothing in them to interpret, in one step."""
    if not isinstance(X, pd.DataFrame) or not 0 < len(X) <= numbers.HEAD_ROWS:
        return None
    plain = [c.name for c in columns if c.kind == "number" and not (c.unit or c.required)]
    if len(plain) < len(columns) or X.columns.tolist() != plain or set(X.dtypes) - _WIDE:
        return None
    return values if not np.isinf(values := X.to_numpy(float)).any() else None


def as_sheet(X: Any) -> Sheet:
    if isinstance(X, Table):
        cells = list(map(_cells, X.columns, X.values))
        return Sheet([column.name for column in X.columns], cells, range(X.rows))
    return X if isinstance(X, Sheet) else Sheet.of(X)


def to_frame(table: Table) -> pd.DataFrame:
    """For other libraries. Dates and times are seconds."""
    series = (
        pd.Categorical.from_codes(each.codes, pd.Index(each.names))
        if isinstance(each, Categories)
        else each
        for each in table.values
    )
    return pd.DataFrame(dict(zip((column.name for column in table.columns), series, strict=True)))


def describe_sheet(sheet: Sheet) -> Table:
    """It leaves the sheet only its first rows, as text takes more memory than values do."""
    columns, values = [], []
    for index in range(len(sheet.names)):
        column, read = describe_column(sheet, index)
        columns.append(column.observing(read))
        values.append(read)
        sheet.given[index] = sheet.cells(index).take(slice(numbers.HEAD_ROWS))
        if len(sheet.row_numbers) > LONG_ROWS:
            pa.default_memory_pool().release_unused()
    # A column of whole numbers may have others later, written as its neighbours' are.
    marks = {sheet.decimal} if sheet.decimal else {each.decimal for each in columns} - {""}
    for index, column in enumerate(columns):
        if column.kind == "number" and len(marks) == 1:
            grouped = column.grouped or bool(sheet.decimal)
            columns[index] = replace(column, decimal=min(marks), grouped=grouped)
    return Table(tuple(columns), tuple(values))


def describe_column(sheet: Sheet, index: int) -> tuple[Column, Values]:
    cells = sheet.cells(index)
    column = Column(sheet.names[index], "number", sheet.named, file_width=sheet.file_width)
    if categories.holds_booleans(cells):
        return replace(column, kind="boolean"), categories.read_booleans(sheet, index)
    if not cells.categorical:
        if kind := dates.temporal_kind(cells):
            return dates.read_temporal(sheet, index, replace(column, kind=kind), training=True)
        typed_otherwise = cells.kind != "number" and cells.is_typed.any()
        if not typed_otherwise and (read := numbers.read_numbers(sheet, index, column, True)):
            return read
    sheet.converted.pop(column.name, None)  # among categories, NA is one of them
    return categories.first_categories(sheet, index, replace(column, kind="category"))


def read_column(sheet: Sheet, index: int, column: Column) -> Values:
    values: Values
    if column.kind == "boolean":
        values = categories.read_booleans(sheet, index)
    elif column.kind == "category":
        values = categories.read_categories(sheet, index, column)
    elif column.kind in ("date", "time"):
        values = dates.read_temporal(sheet, index, column, training=False)[1]
    else:
        cells = sheet.cells(index)
        if cells.kind in ("date", "time"):
            sheet.refuse(index, cells.is_typed, "The column was numeric in training.")
        read = numbers.read_numbers(sheet, index, column, training=False)
        assert read
        values = read[1]
        if column.kind == "bit":
            sheet.refuse(index, ~np.isin(values, (0, 1)), "This input must be 0 or 1.")
    if column.required:
        sheet.refuse(index, is_missing(values), "This column needs a value in every row.")
    return values


def no_values(column: Column, rows: int) -> Values:
    if column.ordered:
        return np.broadcast_to(np.nan, rows)
    return Categories(np.broadcast_to(np.int8(MISSING), rows), ())


def _cells(column: Column, values: Values) -> Cells:
    if isinstance(values, Categories):
        names = Cells(pa.array(values.names, pa.string()), categorical=True)
        return names.take(values.codes)
    return Cells(typed=values, kind=column.kind, unit=column.unit)
