"""Options that several commands share."""

import ast
import difflib
import enum
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from xcsfpga.errors import InputError
from xcsfpga.sources import Problem
from xcsfpga.sources.problems import NAMES, find_problem


class DecimalMark(enum.StrEnum):
    POINT = "point"
    COMMA = "comma"

    @property
    def character(self) -> str:
        return "." if self == DecimalMark.POINT else ","


Source = Annotated[
    str, typer.Argument(help="A table's path, or a problem such as mux6 or parity5.")
]
Target = Annotated[
    str | None, typer.Option(help="The table's label column.", show_default="the last")
]
Decimal = Annotated[
    DecimalMark | None, typer.Option(help="The table's decimal mark, if it is in doubt.")
]
ExactCase = Annotated[
    bool,
    typer.Option(
        "--exact-case", help="Take categories that differ only in letter case as different."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set an estimator's parameter."),
]


def find_source(name: str) -> Problem | Path:
    if not Path(name).is_file() and (problem := find_problem(name)):
        return problem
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
    except (ValueError, SyntaxError):
        return text


def parse_settings(texts: list[str] | None, known: Collection[str]) -> dict[str, Any]:
    return {
        name: parse_value(value) for name, value in (split_setting(t, known) for t in texts or ())
    }
