"""What a user can say of a file, where the file itself leaves it in doubt."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    decimal: str = ""
    date_order: str = ""  # day, month or year, whichever comes first
    encoding: str = ""
    header: bool | None = None
    sheet: str = ""


@dataclass(frozen=True)
class ColumnOptions:
    target: str | None = None  # by default the last column
    drop: Collection[str] = ()
    keep: Collection[str] = ()  # even if it looks like an identifier
    text: Collection[str] = ()  # categories, whatever they look like
    exact_case: bool = False
