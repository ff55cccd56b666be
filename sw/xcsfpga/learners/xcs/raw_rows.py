"""A stream's rows as they were given: those of one call, and those kept to choose cuts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.plain_row import encode_cells
from xcsfpga.io.cells import Cells, from_objects
from xcsfpga.io.column import Column
from xcsfpga.io.reading import describe_column, describe_sheet, read_table
from xcsfpga.io.sheet import AmbiguousValueError, Sheet
from xcsfpga.io.table import Table


class Batch(NamedTuple):
    """Some rows, with their columns in the model's order."""

    cells: Sequence[Any]  # each column's `Cells`, or its value in one plain row
    sheet: Sheet | None = None  # where they came from, unless they are one plain row

    @classmethod
    def of(cls, sheet: Sheet, columns: Sequence[Column], needed: Sequence[int]) -> Self:
        """A column that is not `needed` may be left out, and then has no values."""
        places, absent = sheet.locate(columns, needed), np.full(len(sheet.row_numbers), np.nan)
        by_position = len(sheet.names) == len(columns) and all(i == at for i, at in places.items())
        cells = []
        for index, column in enumerate(columns):
            place = places.get(index, sheet.find(column.name))
            if place is None and by_position and not (sheet.named and column.named):
                place = index
            cells.append(Cells(typed=absent) if place is None else sheet.cells(place))
        names = [column.name for column in columns]
        return cls(cells, replace(sheet, names=names, given=list(cells), named=True))

    @property
    def rows(self) -> int:
        return len(self.sheet.row_numbers) if self.sheet else 1

    def take(self, start: int, end: int) -> "Batch":
        """A copy, which stays as it is if the caller goes on to change its arrays."""
        if self.sheet is None:
            return self
        cells = [each.take(np.arange(start, end)) for each in self.cells]
        numbers = self.sheet.row_numbers[start:end]
        return Batch(cells, replace(self.sheet, given=list(cells), row_numbers=numbers))

    def encode(self, encoder: Encoder, checked: Sequence[int]) -> Words:
        """It refuses a bad cell in any `checked` column. A new category is no surprise."""
        if not self.sheet and (plain := encode_cells(encoder, self.cells, checked)) is not None:
            return plain
        columns = [replace(column, digests=None) for column in encoder.columns]
        sheet = self.sheet or _gathered([self], columns, checked)
        return encoder.encode(read_table(sheet, columns, checked).values)


@dataclass(frozen=True, eq=False)
class RawRows:
    """They are kept only in memory: a pickle of them is empty, and no file holds them."""

    batches: tuple[Batch, ...] = ()
    situations: tuple[Words, ...] = ()  # of each batch, by the cuts of its time
    targets: tuple[Any, ...] = ()  # of each row, as `y` gave them

    def __len__(self) -> int:
        return len(self.targets)

    def __reduce__(self) -> tuple[Any, ...]:
        return RawRows, ()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def plus(self, batch: Batch, situations: Words, y: NDArray[Any]) -> "RawRows":
        return RawRows((*self.batches, batch), (*self.situations, situations), (*self.targets, *y))

    def batch(self, columns: Sequence[Column], wanted: Sequence[int]) -> Batch:
        """All the rows together. Only the `wanted` columns have their cells."""
        sheet = _gathered(self.batches, columns, wanted)
        return Batch(sheet.given, sheet)

    def table(self, columns: Sequence[Column], final: bool) -> Table:
        """Described afresh. Until later rows show what 01/02/2024 means, it is a category."""
        sheet = _gathered(self.batches, columns, range(len(columns)))
        sheet.named = columns[0].named
        for index in range(0 if final else len(columns)):
            try:
                describe_column(sheet, index)
            except AmbiguousValueError:
                sheet.given[index] = replace(sheet.cells(index), categorical=True)
        return describe_sheet(sheet)


def _gathered(batches: Sequence[Batch], columns: Sequence[Column], wanted: Sequence[int]) -> Sheet:
    given: list[Cells | None] = [None] * len(columns)
    for index in wanted:
        values, categorical = list[Any](), False
        for batch in batches:
            cells = batch.cells[index]
            values += cells.plain() if batch.sheet else [cells]
            categorical |= bool(batch.sheet and cells.categorical)
        gathered = from_objects(columns[index].name, np.fromiter(values, object))
        given[index] = replace(gathered, categorical=categorical)
    return Sheet([each.name for each in columns], given, range(sum(each.rows for each in batches)))
