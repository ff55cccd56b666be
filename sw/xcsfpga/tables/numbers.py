"""Deciding which text is numbers, and reading it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.tables.grid import Grid

# Only among numbers. In a column of text these are categories like any other.
GAP = r"(?i)^(|na|n/a|#n/a|<na>|nan|null|none|nil|missing|\?|-|--|\.|\\n)$"
INFINITY = r"(?i)^[-+]?(inf|infinity|∞)$"
SPACES = " \u00a0\u202f'\u2019"
MINUS = "\u2212"
_DIGITS = rf"[-+{MINUS}]?\d[\d.,{SPACES}]*"
# A capital straight after the digits, as in seat 12A, is more likely a code than a unit.
WITH_UNIT = rf"^([-+]?\p{{Sc}} ?{_DIGITS}|{_DIGITS}([\p{{Sc}}%°\p{{Ll}}]| \pL)[\pL/²³]{{0,7}})$"
# More text than this makes a column text. Less is taken for a slip among numbers.
MOST_SLIPS = 0.2
# A column with fewer different numbers may be codes, such as 2, 4 and "more".
FEWEST_MEASURES = 7


def _pattern(decimal: str) -> str:
    grouping = ("," if decimal == "." else ".") + SPACES
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)"
    return rf"^[-+{MINUS}]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def _matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = pc.match_substring_regex(cells, pattern).to_numpy(
        zero_copy_only=False
    )
    return found


class NumberReader:
    """Reads a file's numbers with one decimal mark: the one that its values leave no doubt of."""

    def __init__(self, path: object, grid: Grid, columns: list[int], decimal: str | None) -> None:
        self._path, self._grid = path, grid
        self._decimal = decimal or self._find_decimal(columns)

    def _find_decimal(self, columns: list[int]) -> str:
        proofs: dict[str, str] = {}
        doubt = None
        for index in columns:
            cells = self._grid.cells[index]
            # In a plain file every column stops here.
            if not pc.any(pc.match_substring(cells, ",")).as_py() and "." in proofs:
                continue
            point, comma = (_matches(cells, _pattern(mark)) for mark in ".,")
            if not (point | comma | _matches(cells, GAP)).mean() > 1 - MOST_SLIPS:
                continue
            for mark, only in (".", point & ~comma), (",", comma & ~point):
                if only.any():
                    proofs.setdefault(mark, self._cell(index, only))
            unsure = point & comma & _matches(cells, "[.,]" if self._grid.separator == ";" else ",")
            doubt = doubt or (self._cell(index, unsure) if unsure.any() else None)
        if len(proofs) == 2:
            raise InputError(
                f"{self._path} mixes decimal marks: {proofs['.']}, but {proofs[',']}. Use one."
            )
        if doubt and not proofs:
            raise InputError(
                f"In {self._path}, {doubt}, whose mark may be a decimal one or "
                "may group thousands. "
                "Say which with --decimal point or --decimal comma."
            )
        return next(iter(proofs), ".")

    def read(self, index: int, required: bool) -> NDArray[np.float64] | None:
        """The column's numbers, or None if it is text and they are not `required`."""
        cells = self._grid.cells[index]
        number = _matches(cells, _pattern(self._decimal))
        if not number.all():
            infinite = _matches(cells, INFINITY)
            text = ~number & ~infinite & ~_matches(cells, GAP)
            if not required and (not number.any() or self._is_text(cells, number, text)):
                self._refuse_units(index, text)
                return None
            self._refuse(
                index, infinite, "Replace the infinity with a number, or leave the cell empty."
            )
            self._refuse(
                index, text, "The column is otherwise numbers: fix the cell, or leave it empty."
            )
            cells = pc.if_else(number, cells, None)
        grouping = "," if self._decimal == "." else "."
        if pc.any(
            pc.match_substring_regex(cells, r"[^-0-9.]" if grouping == "," else r"[^-0-9]")
        ).as_py():
            cells = pc.replace_substring_regex(cells, rf"^\+|[{grouping}{SPACES}]", "")
            cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), MINUS, "-")
        values: NDArray[np.float64] = pc.cast(cells, pa.float64()).to_numpy()
        self._refuse(index, np.isinf(values), "That is too large a number.")
        return values

    @staticmethod
    def _is_text(cells: Any, number: NDArray[np.bool_], text: NDArray[np.bool_]) -> bool:
        few_numbers = pc.count_distinct(cells.filter(number)).as_py() < FEWEST_MEASURES
        # A word that keeps coming back among a few codes is a code too.
        return bool(
            text.sum() > MOST_SLIPS * (text | number).sum() or (few_numbers and text.sum() > 2)
        )

    def _refuse_units(self, index: int, text: NDArray[np.bool_]) -> None:
        """As categories, measurements would lose their order."""
        cells = self._grid.cells[index]
        measures = _matches(cells, WITH_UNIT)
        if (
            measures.sum() > (1 - MOST_SLIPS) * text.sum()
            and pc.count_distinct(cells.filter(measures)).as_py() >= FEWEST_MEASURES
        ):
            self._refuse(index, measures, "Write plain numbers, and put the unit in the header.")

    def _cell(self, index: int, where: NDArray[np.bool_]) -> str:
        row, grid = int(where.argmax()), self._grid
        return (
            f"row {grid.row_numbers[row]} of {grid.names[index]!r} holds "
            f"{grid.cells[index][row].as_py()!r}"
        )

    def _refuse(self, index: int, where: NDArray[np.bool_], fix: str) -> None:
        if where.any():
            raise InputError(f"In {self._path}, {self._cell(index, where)}. {fix}")
