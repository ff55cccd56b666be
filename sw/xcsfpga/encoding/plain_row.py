"""A short cut for single rows, where reading column by column would be most of the work.

It takes only cells that need no interpreting. Any other row is left to `reading.read_table`.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xcsfpga.bits import Words, to_words
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.io.column import Column, as_written

_PLAIN_TYPES = np.dtype, pd.StringDtype, pd.CategoricalDtype


def encode_plain_row(encoder: Encoder, X: Any) -> Words | None:
    """What `encoder.encode` would give, if X is one plain row with the training columns."""
    cells = plain_cells(encoder.columns, X)
    return None if cells is None else encode_cells(encoder, cells, encoder.used_columns)


def plain_cells(columns: Sequence[Column], X: Any) -> list[Any] | None:
    """The cells of X, if it is one row with exactly these columns."""
    if type(X) is list and len(X) == 1 and type(row := X[0]) in (dict, list):
        if type(row) is dict and list(row) != [column.name for column in columns]:
            return None
        cells = list(row.values() if type(row) is dict else row)
        return cells if len(cells) == len(columns) else None
    if type(X) not in (np.ndarray, pd.DataFrame) or X.shape != (1, len(columns)):
        return None
    if isinstance(X, np.ndarray):
        # As Python's floats, narrow ones would lose the way in which they are written.
        narrow = X.dtype in (np.float32, np.float16)
        return list(X[0]) if narrow else X[0].tolist() if X.dtype.kind in "iufO" else None
    if X.columns.tolist() != [column.name for column in columns]:
        return None
    kinds, cells = X.dtypes.tolist(), X.to_numpy(object)[0].tolist()
    if not all(isinstance(kind, _PLAIN_TYPES) for kind in kinds):
        return None
    for at, kind in enumerate(kinds):
        if isinstance(kind, pd.CategoricalDtype):
            # The dtype says that numerals are categories, and a plain cell cannot.
            if columns[at].kind != "category" or not _is_word(cells[at]):
                return None
        elif kind.kind == "f" and kind.itemsize < 8:
            cells[at] = kind.type(cells[at])
    return cells


def encode_cells(encoder: Encoder, cells: list[Any], checked: Iterable[int]) -> Words | None:
    """None unless each `checked` column holds a plain value. The tested ones must be among them."""
    values = {at: _value(cells[at], encoder.columns[at]) for at in checked}
    if None in values.values():
        return None
    answers = 0
    for bit, cut in enumerate(encoder.cuts):
        value = values[cut.column]
        if value > cut.value if cut.test == ">" else _passes(cut.test, cut.value, value):
            answers |= 1 << bit
    return to_words(answers, len(encoder.cuts))[None]


def _passes(test: str, operand: object, value: object) -> bool:
    return value != value if test == "missing" else value == operand


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and cell.isalpha()


def _value(cell: Any, column: Column) -> Any:
    """A number, a category that needs no looking up, or None."""
    if isinstance(cell, bool):
        return str(cell) if column.kind == "boolean" and str(cell) in column.spellings else None
    if isinstance(cell, str):
        untested = not column.spellings and column.digests is None and column.numerals
        return (
            cell if column.kind == "category" and (cell in column.spellings or untested) else None
        )
    numeric = isinstance(cell, float | np.floating | np.integer) or (
        isinstance(cell, int) and abs(cell) < 2**63
    )
    if not numeric or column.kind != "number" or column.required or column.unit == "%":
        return None
    value = cell if type(cell) is float else as_written(cell)
    return None if math.isinf(value) else value
