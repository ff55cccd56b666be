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

# Each narrow type, its bits of precision, and a bound on its size.
_NARROW = (np.float32, 24, 1e38), (np.float16, 11, 65_505)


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
    cells = list(X.to_numpy(object)[0].tolist())
    # A frame is slow to give its dtypes, so they are asked for only if they could matter.
    if any(map(_may_be_narrow, cells)):
        for at, kind in enumerate(X.dtypes.tolist()):
            if kind.kind == "f" and kind.itemsize < 8 and isinstance(cells[at], float):
                cells[at] = kind.type(cells[at])
    return cells


def encode_cells(encoder: Encoder, cells: Sequence[Any], checked: Iterable[int]) -> Words | None:
    """None unless each `checked` column holds a plain value. The tested ones must be among them."""
    answers, lookups = 0, encoder.lookups
    for at in checked:
        if (value := _value(cells[at], encoder.columns[at])) is None:
            return None
        if at in lookups:
            answers |= lookups[at].answers(value)
    return to_words(answers, len(encoder.cuts))[None]


def _may_be_narrow(cell: Any) -> bool:
    """Whether a narrow float could be this number, and be written as another."""
    if type(cell) is not float or (abs(cell) < 2048 and not cell % 1):
        return False
    mantissa = math.frexp(cell)[0]
    kinds = (kind for kind, bits, top in _NARROW if abs(cell) < top and not mantissa * 2**bits % 1)
    return any(as_written(kind(cell)) != cell for kind in kinds)


def _value(cell: Any, column: Column) -> Any:
    """A number, a category that needs no looking up, or None."""
    plain = column.kind == "number" and not (column.required or column.unit)
    if plain and type(cell) in (float, int) and abs(cell) < 2**53:
        return cell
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
    value = as_written(cell)
    return None if math.isinf(value) else value
