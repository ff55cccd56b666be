"""Rules that are only read, because no device can run them."""

from dataclasses import dataclass

from xcsfpga.storage import spreadsheet
from xcsfpga.storage.files import PathLike


def first_lines(lines: list[str], total: int) -> list[str]:
    return [*lines, f"... and {total - len(lines):,} more"] if len(lines) < total else lines


@dataclass(frozen=True, repr=False)
class Listing:
    lines: tuple[str, ...]
    preamble: tuple[str, ...] = ()  # what else a reader needs to apply them

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, top: int | None = None) -> str:
        return "\n".join([*self.preamble, *first_lines(list(self.lines[:top]), len(self))])

    def __repr__(self) -> str:
        return self.text()

    def to_csv(self, path: PathLike, *, force: bool = False) -> None:
        spreadsheet.write_csv(path, ["rule"], zip(self.preamble + self.lines), force)
