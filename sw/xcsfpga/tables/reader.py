"""Reading a table to train on, or to predict."""

import difflib
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from xcsfpga.errors import InputError
from xcsfpga.storage.files import read_bytes
from xcsfpga.tables.encoder import Column, show_number
from xcsfpga.tables.grid import Grid, fold, read_text_grid, read_workbook_grid
from xcsfpga.tables.limits import MAX_FILE_BYTES, check_shape
from xcsfpga.tables.numbers import NumberReader

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def read_training_table(
    path: Path, target: str | None = None, decimal: str | None = None, exact_case: bool = False
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """The features, and the labels as written. With no `target`, the last column is the label."""
    grid = _read_grid(path, [target] if target else [])
    if not target and sum(bool(NUMBER.fullmatch(name)) for name in grid.names) * 2 >= len(
        grid.names
    ):
        raise InputError(
            f"{path} seems to have no header: its first row is numbers. Add a row of column names, "
            "or name the label's column with --target."
        )
    label = _find_column(path, grid.names, target) if target else len(grid.names) - 1
    others = [index for index in range(len(grid.names)) if index != label]
    if not others:
        raise InputError(
            f"{path} has only the column {grid.names[0]!r}. Columns must be separated by commas, "
            "semicolons, tabs or bars."
        )
    labels = _labels(path, grid, label)
    features = _convert(path, grid, dict.fromkeys(others), decimal)
    if not exact_case:
        for series in (labels, *features.values()):
            _check_spellings(path, series)
    return pd.DataFrame(
        {grid.names[index]: features[index] for index in others}, copy=False
    ), labels


def read_prediction_table(
    path: Path, columns: Sequence[Column], used: Collection[int], decimal: str | None = None
) -> pd.DataFrame:
    """A model's columns in its order, found by name. One that it never tests may be absent."""
    grid = _read_grid(path, [column.name for column in columns])
    places = {index: _find_column(path, grid.names, columns[index].name) for index in used}
    found = _convert(
        path, grid, {place: columns[index].kind for index, place in places.items()}, decimal
    )
    nothing = np.full(len(grid.row_numbers), np.nan)
    return pd.DataFrame(
        {c.name: found[places[i]] if i in places else nothing for i, c in enumerate(columns)},
        copy=False,
    )


def _read_grid(path: Path, expected: Collection[str]) -> Grid:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that is not read. Save it as xlsx or CSV.")
    readers = {
        ".xlsx": read_workbook_grid,
        ".xlsm": read_workbook_grid,
        ".parquet": _read_parquet,
        ".pq": _read_parquet,
    }
    grid = readers.get(suffix, read_text_grid)(path, expected)
    name, count = Counter(grid.names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{path} has {count} columns named {name!r}. Its header needs different names."
        )
    return grid


def _read_parquet(path: Path, expected: Collection[str]) -> Grid:
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(path, MAX_FILE_BYTES)))
        check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} is not a Parquet file, or is damaged.") from None
    table = table.drop_columns(
        [name for name in table.column_names if name.startswith("__index_level_")]
    )
    if not table.num_rows or not table.num_columns:
        raise InputError(f"{path} has no rows.")
    cells = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            cells.append(
                pc.cast(
                    column.cast(pa.float64()) if column.type == pa.float32() else column,
                    pa.string(),
                ).fill_null("")
            )
        except pa.ArrowException:
            raise InputError(
                f"Column {name!r} of {path} holds {column.type}, not text or numbers."
            ) from None
    return Grid(table.column_names, cells, np.arange(table.num_rows) + 1)


def _find_column(path: Path, names: list[str], name: str) -> int:
    if name in names:
        return names.index(name)
    folded = [fold(each) for each in names]
    if folded.count(fold(name)) == 1:
        return folded.index(fold(name))
    close = difflib.get_close_matches(name, names, n=1)
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise InputError(f"{path} has no column {name!r}. {hint}Its columns are: {listed}")


def _convert(path: Path, grid: Grid, kinds: dict[int, Any], decimal: str | None) -> dict[int, Any]:
    numbers = NumberReader(
        path, grid, [i for i, kind in kinds.items() if kind != "category"], decimal
    )
    converted = {}
    for index, kind in kinds.items():
        values = None if kind == "category" else numbers.read(index, required=kind == "number")
        converted[index] = _text(grid, index) if values is None else pd.Series(values, copy=False)
        # Text takes more memory than what it has become.
        grid.cells[index] = None
    return converted


def _text(grid: Grid, index: int) -> "pd.Series[Any]":
    cells = pc.utf8_normalize(grid.cells[index], "NFC")
    series: pd.Series[Any] = (
        pc.if_else(pc.equal(cells, ""), None, cells).dictionary_encode().to_pandas()
    )
    return series.rename(grid.names[index])


def _labels(path: Path, grid: Grid, index: int) -> "pd.Series[Any]":
    labels, name = _text(grid, index), grid.names[index]
    if (gaps := labels.isna().to_numpy()).any():
        raise InputError(
            f"Row {grid.row_numbers[gaps.argmax()]} of {path} has no {name!r}. Fill it "
            "in, or remove the row."
        )
    written = list(labels.cat.categories)
    if all(NUMBER.fullmatch(each) for each in written):
        values = [float(each.replace(",", ".")) for each in written]
        if len(written) > max(10, len(labels) // 4) or (
            len(written) > 10 and any(v % 1 for v in values)
        ):
            raise InputError(
                f"{name!r} looks continuous: it has {len(written):,} different "
                "numbers. A classifier "
                "needs classes, so choose another --target, or group the values."
            )
        # 007 and 7 may be two codes, but 1 and 1.0 are one number.
        for each, value in zip(written, values, strict=True):
            if (
                re.search("[.,]", each)
                and each != (plain := show_number(value))
                and plain in written
            ):
                raise InputError(
                    f"{name!r} in {path} has both {plain} and {each}. Write them alike."
                )
    return labels


def _check_spellings(path: Path, series: "pd.Series[Any]") -> None:
    if isinstance(series.dtype, pd.CategoricalDtype) and 2 * series.nunique() <= len(series):
        seen: dict[str, str] = {}
        for spelling in series.cat.categories:
            if (first := seen.setdefault(spelling.casefold(), spelling)) != spelling:
                raise InputError(
                    f"Column {series.name!r} of {path} has both {first!r} and "
                    f"{spelling!r}. Spell them "
                    "alike or, if they really differ, add --exact-case."
                )
