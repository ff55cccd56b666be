"""A file to train on: its label, its inputs, and a line that says how they were read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xcsfpga.errors import InputError
from xcsfpga.io.column import COMMONEST_CATEGORIES, Categories, Column, Values, fold_case
from xcsfpga.io.files import read_file
from xcsfpga.io.files.options import ColumnOptions, FileOptions
from xcsfpga.io.identifiers import find_identifiers
from xcsfpga.io.labels import read_labels
from xcsfpga.io.reading import describe_sheet
from xcsfpga.io.sheet import Sheet, some
from xcsfpga.io.table import Table

NOUNS = {"category": "text", "boolean": "Boolean", "number": "numeric"}


class TrainingFile(NamedTuple):
    table: Table
    labels: "pd.Series[Any]"
    summary: str


def read_training_file(
    path: Path,
    columns: ColumnOptions | None = None,
    options: FileOptions | None = None,
    numeric: bool | None = False,
) -> TrainingFile:
    """`numeric` says whether the target is a number. None leaves that to how it looks."""
    columns, options = columns or ColumnOptions(), options or FileOptions()
    sheet = read_file(path, [columns.target] if columns.target else [], options)
    if len(sheet.names) == 1:
        fix = "Columns must be separated by commas, semicolons, tabs, bars or spaces."
        raise InputError(f"{path} has only the column {sheet.names[0]!r}. {fix}")
    given = columns.drop, columns.keep, columns.text
    drop, keep, text = ([sheet.names[sheet.index(name)] for name in names] for names in given)
    last = next((name for name in reversed(sheet.names) if name not in drop), sheet.names[-1])
    label = sheet.index(columns.target or sheet.target or last)
    labels = read_labels(sheet, label, numeric)
    if both := set(drop) & {*keep, *text, sheet.names[label]}:
        raise InputError(f"{both.pop()!r} cannot be both used and dropped.")
    for name in dict.fromkeys([sheet.names[label], *drop]):
        sheet.remove(sheet.index(name))
    if not sheet.names:
        raise InputError(f"No column of {path} is left to learn from. Drop fewer.")
    for index in (sheet.index(name) for name in text if name != labels.name):
        sheet.given[index] = replace(sheet.cells(index), categorical=True)

    table = describe_sheet(sheet)
    found = find_identifiers(table, labels, keep, flags=True)
    remarks = [f"left out {sheet.names[i]!r}, {it} (--keep keeps it)" for i, it in found.items()]
    if drop:
        remarks.append(f"left out {some(list(map(repr, drop)))}")
    if sheet.skipped:
        remarks.append(f"skipped row {some(sheet.skipped, 5)}: blank, a note or the header again")
    if sheet.row_labels:
        remarks.append("left out the first column, which has no name, as row labels")
    table = table.select([index for index in range(len(sheet.names)) if index not in found])
    if not columns.exact_case:
        if labels.dtype == "category":
            _check_case(sheet, str(labels.name), labels.cat.categories, len(labels))
        for column, values in zip(table.columns, table.values, strict=True):
            if column.exact_case and isinstance(values, Categories):
                in_order = [values.names[code] for code in pd.unique(values.codes) if code >= 0]
                _check_case(sheet, column.name, in_order, len(labels))
    return TrainingFile(table, labels, _summary(sheet, table, remarks))


def _check_case(sheet: Sheet, name: str, spellings: Iterable[str], rows: int) -> None:
    spellings, seen = list(spellings), dict[str, str]()
    for spelling in spellings if 2 * len(spellings) <= rows else ():
        if (first := seen.setdefault(fold_case(spelling), spelling)) != spelling:
            fix = "Spell them alike or, if they really differ, add --exact-case."
            raise InputError(f"{name!r} in {sheet} has both {first!r} and {spelling!r}. {fix}")


def _summary(sheet: Sheet, table: Table, remarks: list[str]) -> str:
    kinds = Counter(NOUNS.get(column.kind, column.kind) for column in table.columns)
    counted = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    converted: dict[str, list[str]] = {}
    for column, values in zip(table.columns, table.values, strict=True):
        for remark in (*_remarks(column, values), *sheet.converted.get(column.name, ())):
            converted.setdefault(remark, []).append(repr(column.name))
    remarks = [*remarks, *(f"{some(names)}: {remark}" for remark, names in converted.items())]
    encoding = f" as {sheet.encoding} (--encoding gives another)" if sheet.encoding else ""
    inputs = f"{len(table.columns):,} input column{'s' * (len(table.columns) > 1)}"
    read = f"Read {table.rows:,} rows{encoding}, with {inputs}: {counted}"
    return "; ".join([read, *remarks]) + "."


def _remarks(column: Column, values: Values) -> Iterable[str]:
    if isinstance(values, Categories):
        if len(values.names) > COMMONEST_CATEGORIES:
            share = f"{COMMONEST_CATEGORIES} commonest of {len(values.names):,}"
            yield f"only the {share} categories can be tested"
        elif column.numerals and column.kind == "category":
            yield "read as categories, numbers too"
    elif np.isnan(values).all():
        yield "no values"
    elif column.kind != "number":
        yield f"read as {column.kind}s" + f", {column.date_order} first" * bool(column.date_order)
    elif column.unit:
        yield f"read as numbers in {column.unit}"
    if column.decimal == ",":
        yield "decimal comma"
