"""A short cut for a stream's single rows, where reading column by column would be most of the work.

It takes only cells that need no interpreting. Any other row is left to `reading.read_table`.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from xcsfpga.bits import Words, to_words
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.io.column import Column, as_written


def encode_plain_row(encoder: Encoder, X: Any) -> Words | None:
    """What `encoder.encode` would give, if X is one plain row with the training columns."""
    if (cells := _cells(encoder, X)) is None:
        return None
    values = {at: _value(cells[at], encoder.columns[at]) for at in encoder.used_columns}
    if None in values.values():
        return None
    answers = 0
    for bit, cut in enumerate(encoder.cuts):
        value = values[cut.column]
        if cut.test == "missing":
            answers |= (isinstance(value, float) and math.isnan(value)) << bit
        else:
            answers |= (value > cut.value if cut.test == ">" else value == cut.value) << bit
    return to_words(answers, len(encoder.cuts))[None]


def _cells(encoder: Encoder, X: Any) -> list[Any] | None:
    if type(X) not in (np.ndarray, pd.DataFrame) or X.shape != (1, len(encoder.columns)):
        return None
    if isinstance(X, np.ndarray):
        return list(X[0]) if X.dtype.kind in "iuf" else None
    if X.columns.tolist() != [column.name for column in encoder.columns]:
        return None
    # As objects, narrow floats would lose the way in which they are written.
    kinds, cells = X.dtypes.tolist(), X.to_numpy(object)[0].tolist()
    if not all(isinstance(kind, np.dtype | pd.StringDtype) for kind in set(kinds)):
        return None
    return [
        kind.type(cell) if isinstance(kind, np.dtype) and kind.kind == "f" else cell
        for kind, cell in zip(kinds, cells, strict=True)
    ]


def _value(cell: Any, column: Column) -> Any:
    """A number, a category that training listed, or None."""
    if isinstance(cell, bool):
        return str(cell) if column.kind == "boolean" and str(cell) in column.spellings else None
    if isinstance(cell, str):
        return cell if column.kind == "category" and cell in column.spellings else None
    numeric = isinstance(cell, float | np.floating | np.integer) or (
        isinstance(cell, int) and abs(cell) < 2**63
    )
    if not numeric or column.kind != "number" or column.required:
        return None
    value = as_written(cell)
    return None if math.isinf(value) else value
