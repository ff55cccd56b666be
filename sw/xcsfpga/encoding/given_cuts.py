"""Cuts that the user supplies: `{"column": [thresholds or categories]}`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.selection import in_order
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.io.column import Categories, Column, as_written, is_missing
from xcsfpga.io.reading import describe_column, read_column
from xcsfpga.io.sheet import Sheet
from xcsfpga.io.table import Table


def _by_position(given: Any, names: Sequence[str]) -> dict[int, list[Any]]:
    """The values that are given for each column, under its position."""
    if not isinstance(given, Mapping):
        raise InputError(f'cuts must be a dict such as {{"{names[0]}": [0.5, 2]}}, not {given!r}.')
    header, found = Sheet(list(names), [], (), path="For cuts, the table"), dict[int, list[Any]]()
    for name, values in given.items():
        index = header.index(name if isinstance(name, str) else f"x{name}")
        listed = list(values) if pd.api.types.is_list_like(values) else [values]
        if any(map(pd.api.types.is_list_like, listed)):
            raise InputError(f"The cuts for {name!r} must be one flat list, not {values!r}.")
        if listed:
            found.setdefault(index, []).extend(listed)
    if not found:
        raise InputError("cuts holds no cut. Give at least one, or None to have them chosen.")
    return found


def given_cuts(columns: Sequence[Column], given: Any, max_bits: int | None) -> Encoder:
    """Exactly these cuts. Each value is read as a cell of its column, and a gap asks for gaps."""
    columns, cuts = list(columns), set[Cut]()
    for index, listed in _by_position(given, [column.name for column in columns]).items():
        columns[index], own = _read_cuts(index, columns[index], listed)
        cuts.update(own)
    if len(cuts) > (most := max_bits or MAX_INPUTS):
        limit = "max_bits" if max_bits else "the limit"
        raise InputError(f"cuts holds {len(cuts):,} cuts, but {limit} is {most}. Give fewer.")
    return in_order(columns, cuts)


def rows_that_show_kinds(table: Table, given: Any) -> int | None:
    """The first rows that give each column with cuts a value, if they are of the cuts' kinds.

    A first cell may mislead: `NA` in a column of numbers, or `2` in a column of text.
    """
    rows = 0
    for index, listed in _by_position(given, [column.name for column in table.columns]).items():
        column, known = table.columns[index], ~is_missing(table.values[index])
        try:
            kind = describe_column(_as_sheet(column, listed), 0)[0].kind
        except InputError:
            return None
        if kind != column.kind or not known.any():
            return None
        rows = max(rows, int(known.argmax()) + 1)
    return rows


def _as_sheet(column: Column, listed: list[Any]) -> Sheet:
    cells = pd.Series(listed, dtype=object)
    return Sheet([column.name], [cells], range(1, len(listed) + 1), path="cuts")


def _read_cuts(index: int, column: Column, listed: list[Any]) -> tuple[Column, list[Cut]]:
    values = read_column(_as_sheet(column, listed), 0, replace(column, digests=None))
    cuts = [Cut(index, "missing")] * bool(is_missing(values).any())
    if not isinstance(values, Categories):
        return column, cuts + [Cut(index, ">", as_written(at)) for at in values[~np.isnan(values)]]
    unlisted = tuple(name for name in values.names if name not in column.spellings)
    for name in unlisted:
        if column.digests is not None and column.digest(name) not in column.digests:
            message = f"cuts names {name!r}, but no training row has it as its {column.name!r}."
            warnings.warn(message, DataWarning, stacklevel=2)
    column = replace(column, spellings=column.spellings + unlisted)
    return column, cuts + [Cut(index, "=", name) for name in values.names]
