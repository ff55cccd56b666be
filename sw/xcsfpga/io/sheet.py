"""A table as it was given: a file's or a frame's named cells, and how to point at one of them."""

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from xcsfpga.errors import InputError
from xcsfpga.io.cells import Cells, Mask
from xcsfpga.io.column import Column, fold_name
from xcsfpga.io.limits import check_shape

SHORT_FRAME = 1000


class AmbiguousValueError(InputError):
    """A column could be read in two ways, and more rows might show which."""


@dataclass
class Sheet:
    names: list[str]
    given: list[Any]  # each column's `Cells`, or what they are made from when they are needed
    row_numbers: Sequence[int] | np.ndarray[Any, Any]  # as its user would count them
    path: str = ""  # empty for what a program passes
    named: bool = True  # False if the names only give positions
    separator: str = ""
    decimal: str = ""  # if the user gave the mark
    date_order: str = ""  # likewise: day, month or year, whichever comes first
    file_width: int = 0  # the number of columns, in a file with no header
    target: str = ""  # the label's column, if the file says
    encoding: str = ""  # if it was not Unicode
    skipped: list[int] = field(default_factory=list)  # blank rows, notes and repeats of the header
    row_labels: bool = False  # a first column with no name was left out
    converted: dict[str, list[str]] = field(default_factory=dict)  # remarks, by column
    shown_marks: set[str] | None = None  # the decimal marks of its first rows, once they are known

    @classmethod
    def of(cls, X: Any) -> Self:
        """From a data frame, an array or a list of rows, without copying its numbers."""
        frame = as_frame(X)
        # A stream's short frames would spend longer on making series than on being read.
        if len(frame) <= SHORT_FRAME and set(frame.dtypes) == {np.dtype(float)}:
            given: list[Any] = [Cells(typed=values) for values in frame.to_numpy().T]
        else:
            given = [series for _, series in frame.items()]
        names = list(map(_name, frame.columns.tolist()))
        sheet = cls(names, given, range(len(frame)), named=has_names(frame))
        sheet.check_names()
        return sheet

    def __str__(self) -> str:
        return self.path or "X"

    def check_names(self) -> None:
        for name, count in Counter(self.names).items():
            if count > 1:
                raise InputError(f"{self} has {count} columns named {name!r}. Give each its own.")

    def cells(self, index: int) -> Cells:
        if not isinstance(self.given[index], Cells):
            self.given[index] = Cells.of(self.names[index], self.given[index])
        cells: Cells = self.given[index]
        return cells

    def remove(self, index: int) -> None:
        del self.names[index], self.given[index]

    def find(self, name: str) -> int | None:
        if name in self.names:
            return self.names.index(name)
        folded = list(map(fold_name, self.names))
        return folded.index(fold_name(name)) if folded.count(fold_name(name)) == 1 else None

    def index(self, name: str) -> int:
        if (index := self.find(name)) is not None:
            return index
        close = difflib.get_close_matches(name, self.names, n=1)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        raise InputError(f"{self} has no column {name!r}. {hint}It has: {some(self.names)}")

    def locate(self, columns: Sequence[Column], used: Sequence[int]) -> dict[int, int]:
        """Where each used column is. Positions count only if one side has no names."""
        names = [column.name for column in columns]
        if self.named:
            by_position = not (self.path or columns[0].named or set(names) & set(self.names))
        else:
            # A file with no header may have all of training's columns, and the label among them.
            # An older model does not know how many those were.
            whole = len(self.names) == (columns[0].file_width or len(self.names)) > len(names)
            by_position = not (self.path and whole and set(names) <= set(self.names))
        if not by_position and names != self.names:
            places = {index: self.index(names[index]) for index in used}
            for index, place in places.items():
                if self.names[place] != names[index] and self.names[place] in names:
                    raise InputError(f"{self} has {self.names[place]!r}, but no {names[index]!r}.")
            return places
        if (width := len(self.names)) != len(columns):
            fix = " Name the others with --drop." if self.path and width > len(columns) else ""
            wanted = f"the model has {len(columns)}: {some(names)}"
            raise InputError(f"{self} has {width} columns, but {wanted}.{fix}")
        return {index: index for index in used}

    def cell(self, index: int, where: Mask) -> str:
        """The first of these cells, for a message."""
        row = int(where.argmax())
        [text] = self.cells(index).take(slice(row, row + 1)).written()
        held = f"holds {text[:60]!r}" if text else "is empty"
        return f"row {self.row_numbers[row]} of {self.names[index]!r} {held}"

    def refuse(
        self, index: int, where: Mask, reason: str, error: type[InputError] = InputError
    ) -> None:
        if where.any():
            raise error(f"In {self}, {self.cell(index, where)}. {reason}")

    def without_missing_words(self, index: int) -> Cells:
        """The column's cells, with a remark if a word such as NA became a missing value."""
        given = self.cells(index)
        cells = given.without_missing_words()
        if cells is not given:
            word = given.text[int((cells.blank & ~given.blank).argmax())].as_py()
            self.remark(index, f"{word!r} read as missing")
        return cells

    def remark(self, index: int, remark: str) -> None:
        self.converted.setdefault(self.names[index], []).append(remark)

    def if_categories(self, index: int) -> str:
        """How to say that a column holds categories, whatever it looks like."""
        how = f"add --text {self.names[index]!r}" if self.path else "give it the dtype category"
        return f"If the column holds codes, {how}."


def as_frame(X: Any) -> pd.DataFrame:
    frame = X if isinstance(X, pd.DataFrame) else _to_frame(X)
    rows, columns = frame.shape
    if not rows or not columns:
        raise InputError(f"X has {rows} rows and {columns} columns; it needs one of each.")
    check_shape("X", rows, columns)
    # scikit-learn refuses a frame of which only some names are text.
    if len({isinstance(name, str) for name in frame.columns.tolist()}) > 1:
        return frame.rename(columns=_name)
    return frame


def _name(label: object) -> str:
    return label if isinstance(label, str) else f"x{label}"


def _to_frame(X: Any) -> pd.DataFrame:
    if hasattr(X, "to_pandas"):
        return as_frame(X.to_pandas())
    listed = isinstance(X, list | tuple)
    records = listed and len(X) and isinstance(X[0], Mapping)
    structured = isinstance(X, np.ndarray) and X.dtype.names
    if records or structured or (np.ma.isMaskedArray(X) and X.ndim == 2):
        return pd.DataFrame(X)
    if listed and np.asarray(X).dtype.kind in "US":
        # NumPy would turn the numbers in a mixed list into text.
        X = np.array(X, dtype=object)
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return pd.DataFrame(array, dtype=object if array.dtype.kind in "OSU" else None, copy=False)


def one_row(row: Any) -> Any:
    """A dict, a Series or a list of values as an X."""
    if isinstance(row, Mapping | pd.Series):
        row = pd.DataFrame([list(dict(row).values())], columns=list(dict(row)), dtype=object)
    elif np.ndim(row) == 1:
        row = row[None] if np.ma.isMaskedArray(row) else np.array([list(row)], object)
    if np.ndim(row) != 2 or len(row) != 1:
        raise InputError("Give exactly one row: a dict, a Series, or a list of values.")
    return row


def some(items: Sequence[object], most: int = 20) -> str:
    """A list for a message."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def has_names(frame: pd.DataFrame) -> bool:
    """A frame that was made of an array has its columns' positions instead."""
    names: list[Any] = frame.columns.tolist()
    return names != list(range(frame.shape[1]))
