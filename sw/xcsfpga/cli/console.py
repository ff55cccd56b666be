"""Messages and progress go to stderr; results go to stdout."""

import json
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from xcsfpga.encoding.wording import printable
from xcsfpga.errors import DataWarning

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[
    bool, typer.Option("--force", help="Let an output replace a file of another kind.")
]
Device = Annotated[
    str,
    typer.Option(help="cpu, sim, sim:PRESET, auto, or a serial port (PORT@BAUD for another rate)."),
]


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def show_library_notes() -> None:
    logger = logging.getLogger("xcsfpga")
    logger.handlers, logger.level = [_Notes()], logging.INFO
    warnings.simplefilter("always", DataWarning)
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")


@contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)
