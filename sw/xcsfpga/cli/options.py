"""Options that several commands share."""

import ast
import difflib
import enum
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from xcsfpga.errors import InputError
from xcsfpga.io.files.options import ColumnOptions, FileOptions
from xcsfpga.sources import Problem
from xcsfpga.sources.custom import load_problem
from xcsfpga.sources.problems import NAMES, find_problem
from xcsfpga.sources.real_multiplexer import RealMultiplexer, find_real_multiplexer

TABLE_PANEL = "Reading a table"
Found = Problem | RealMultiplexer | Path


class DecimalMark(enum.StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(enum.StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    YEAR_FIRST = "year-first"


def _table_option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=TABLE_PANEL, **settings)


Source = Annotated[
    str, typer.Argument(help="A table's path, a problem such as mux6, or your own as FILE.py:NAME.")
]
Target = Annotated[str | None, _table_option("The label column.", show_default="the last")]
Drop = Annotated[list[str] | None, _table_option("Leave this column out.", metavar="COLUMN")]
Keep = Annotated[
    list[str] | None,
    _table_option("Use this column, though it looks like an identifier.", metavar="COLUMN"),
]
Text = Annotated[
    list[str] | None, _table_option("Read this column as categories.", metavar="COLUMN")
]
ExactCase = Annotated[
    bool,
    _table_option("Take categories that differ only in letter case as different.", "--exact-case"),
]
Decimal = Annotated[DecimalMark | None, _table_option("The decimal mark, if it is in doubt.")]
Dates = Annotated[DateOrder | None, _table_option("How to read 01/02/24, if it is in doubt.")]
Encoding = Annotated[
    str | None, _table_option("A text file's encoding.", show_default="Unicode, or else cp1252")
]
Header = Annotated[
    bool | None,
    _table_option(
        "Whether a row names the columns. If not, they are x0, x1, ...", show_default=False
    ),
]
SheetName = Annotated[str | None, _table_option("The workbook's sheet, if it is in doubt.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set an estimator's parameter."),
]


def file_options(
    decimal: Decimal, dates: Dates, encoding: Encoding, header: Header, sheet: SheetName
) -> FileOptions:
    mark = {None: "", DecimalMark.POINT: ".", DecimalMark.COMMA: ","}[decimal]
    order = (dates or "").removesuffix("-first")
    return FileOptions(mark, order, encoding or "", header, sheet or "")


def column_options(
    target: Target, drop: Drop, keep: Keep, text: Text, exact_case: ExactCase
) -> ColumnOptions:
    return ColumnOptions(target, drop or (), keep or (), text or (), exact_case)


def find_source(name: str) -> Found:
    if not Path(name).is_file():
        if found := find_problem(name) or find_real_multiplexer(name):
            return found
        if (own := name.rpartition(":"))[0].endswith(".py"):
            return load_problem(Path(own[0]), own[2])
    elif name.endswith(".py"):
        raise InputError(f"Say which problem of {name} to learn, as in {name}:problem.")
    if not Path(name).exists():
        raise InputError(
            f"There is no file or built-in problem {name!r}. "
            f"The problems have names such as {NAMES}."
        )
    return Path(name)


def split_setting(text: str, known: Collection[str]) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"A setting has the form NAME=VALUE, unlike {text!r}.")
    if name not in known:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
        raise InputError(f"There is no parameter {name!r} here. {hint}")
    return name, value


def parse_value(text: str) -> Any:
    """A Python literal, true, false or none; anything else is text."""
    try:
        return ast.literal_eval(text.capitalize() if text.isalpha() else text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def parse_settings(texts: list[str] | None, known: Collection[str]) -> dict[str, Any]:
    return {
        name: parse_value(value) for name, value in (split_setting(t, known) for t in texts or ())
    }
