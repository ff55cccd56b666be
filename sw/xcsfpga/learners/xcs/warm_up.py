"""The first rows of a stream, held back until there are enough to choose cuts from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from xcsfpga.bits import Integers
from xcsfpga.io.cells import Plain, from_objects
from xcsfpga.io.column import Column
from xcsfpga.io.reading import describe_column, describe_sheet
from xcsfpga.io.sheet import AmbiguousValueError, Sheet
from xcsfpga.io.table import Table
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.rules.clause import Label

# The cuts come from the first of these numbers of rows in which every class has enough.
ENOUGH_ROWS = (250, 500, 1000, 2000, 4000)
FEWEST_OF_A_CLASS = 20
# Fewer rows may not show what a column holds.
FEWEST_TO_CHECK_CUTS = 20


@dataclass(frozen=True)
class Buffer:
    names: tuple[str, ...]
    named: bool
    seed: int
    target: str
    classes: tuple[Label, ...] = ()  # if the caller listed them
    labels: tuple[Label, ...] = ()
    cells: tuple[tuple[Plain, ...], ...] = ()  # [column, row]
    categorical: tuple[bool, ...] = ()

    def plus(self, sheet: Sheet, labels: tuple[Label, ...], most: int) -> Self:
        """With as many of the sheet's rows as can be needed."""
        room, everything = most - len(self.labels), range(len(self.names))
        places = sheet.locate(
            [Column(name, "number", self.named) for name in self.names], everything
        )
        new = [sheet.cells(places[index]).take(slice(room)) for index in everything]
        return replace(
            self,
            labels=self.labels + labels[:room],
            cells=tuple(
                (*(self.cells[i] if self.cells else ()), *each.plain())
                for i, each in enumerate(new)
            ),
            categorical=tuple(
                each.categorical or any(self.categorical[i : i + 1]) for i, each in enumerate(new)
            ),
        )

    def table(self) -> Table:
        cells = [
            replace(from_objects(name, np.array(column, object)), categorical=categorical)
            for name, column, categorical in zip(
                self.names, self.cells, self.categorical, strict=True
            )
        ]
        sheet = Sheet(list(self.names), cells, range(len(self.labels)), named=self.named)
        try:
            return describe_sheet(replace(sheet, given=list(cells)))
        except AmbiguousValueError:
            if len(self.labels) >= ENOUGH_ROWS[0]:
                raise
        # Later rows may show what 01/02/2024 means. Until then, it is a category.
        for index in range(len(cells)):
            try:
                describe_column(sheet, index)
            except AmbiguousValueError:
                cells[index] = replace(cells[index], categorical=True)
        return describe_sheet(sheet)


@dataclass(eq=False)
class WarmUp:
    """A stream whose cuts are not yet fixed."""

    buffer: Buffer
    remainder: dict[str, int] = field(default_factory=dict)  # as in `FitState`
    # The latest cuts with no rules yet, and all that decided their choice.
    latest_start: tuple[object, FitState] | None = None
    interim: FitState | None = field(default=None, init=False)  # what predicts for now

    @cached_property
    def table(self) -> Table:
        return self.buffer.table()


def rows_for_final_cuts(labels: Integers, classes: int) -> int | None:
    """How many of the first rows the cuts come from, or None if more are needed."""
    for rows in (rows for rows in ENOUGH_ROWS if rows <= len(labels) and classes > 1):
        rarest = np.bincount(labels[:rows], minlength=classes).min()
        if rarest >= FEWEST_OF_A_CLASS or rows == ENOUGH_ROWS[-1]:
            return rows
    return None


def rows_for_interim_cuts(held: int) -> int:
    """Nearly all, in steps that spare a search for cuts at every row."""
    shift = max(held.bit_length() - 3, 0)
    return held >> shift << shift
