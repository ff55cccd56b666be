"""A table's described columns, with their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from xcsfpga.io.column import Column, Values, row_count, take


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    values: tuple[Values, ...]

    @property
    def rows(self) -> int:
        return row_count(self.values[0])

    def take(self, rows: Any) -> Self:
        """Some rows, described as if there were no others."""
        values = tuple(take(each, rows) for each in self.values)
        return type(self)(tuple(map(Column.observing, self.columns, values)), values)

    def select(self, columns: Sequence[int]) -> Self:
        values = tuple(self.values[index] for index in columns)
        return type(self)(tuple(self.columns[index] for index in columns), values)
