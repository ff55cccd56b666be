"""CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from xcsfpga.storage.files import FileKind, PathLike, write_file

RULES_CSV = FileKind("a CSV of rules", rb"(\xef\xbb\xbf)?(condition,conclusion[,\r\n]|rule[\r\n])")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: object) -> object:
    """A spreadsheet shows a cell that starts with an apostrophe, and does not run it."""
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if runs and cell not in ("+", "-") else cell


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def write_csv(
    path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]], force: bool = False
) -> None:
    """Write rules. The byte-order mark makes Excel read UTF-8."""
    write_file(path, "\ufeff" + to_csv(header, rows), RULES_CSV, force)
