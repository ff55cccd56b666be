"""CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from types import SimpleNamespace

from xcsfpga.storage.files import FileKind, PathLike, write_file

RULES_CSV = FileKind("a CSV of rules", rb"(\xef\xbb\xbf)?(condition,conclusion[,\r\n]|rule[\r\n])")
# Text that already has apostrophes before a formula gets one more, so that removing one undoes it.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: object) -> object:
    """A spreadsheet shows a cell that starts with an apostrophe, and does not run it."""
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if runs and cell not in ("+", "-") else cell


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]], verbatim: bool = False) -> str:
    lines: list[str] = []
    # The writer quotes a carriage return only if its own line ends have one.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(row if verbatim else map(as_text, row) for row in chain([header], rows))
    return "".join(f"{line[:-2]}\n" for line in lines)


def write_csv(
    path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]], force: bool = False
) -> None:
    """Write rules. The byte-order mark makes Excel read UTF-8."""
    write_file(path, "\ufeff" + to_csv(header, rows), RULES_CSV, force)
