"""From a table's rows to points on a sphere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.selection import fixed_cuts
from xcsfpga.encoding.wording import describe, missing_values, quoted
from xcsfpga.io.column import Categories, Values, row_count, show_number, widened
from xcsfpga.io.table import Table
from xcsfpga.learners.covering.covers import Points
from xcsfpga.learners.scales import origin

# A coordinate stops here, so that its square cannot overflow.
FARTHEST = 1e100


@dataclass(frozen=True)
class Axis:
    column: int
    low: float
    span: float
    filler: float  # for a missing value


@dataclass(frozen=True)
class Sphere:
    """A coordinate for each number and each cut of the other columns, and one that lifts."""

    encoder: Encoder
    axes: tuple[Axis, ...]
    square_radius: float

    @classmethod
    def around(cls, described: Table, scale: bool) -> Self:
        columns, table = described.columns, described.values
        cuts = [
            cut
            for i, values in enumerate(table)
            for cut in fixed_cuts(i, columns[i], values)
            if cut.test != ">"
        ]
        numbers = {
            index: widened(known)
            for index, values in enumerate(table)
            if not isinstance(values, Categories) and len(known := values[~np.isnan(values)])
        }
        spans = {index: float(np.ptp(known)) for index, known in numbers.items()}
        # Unscaled numbers share one divisor. It matters only beside coordinates of 0 and 1, or
        # where squares would leave the range of a float.
        widest = max(spans.values(), default=1)
        shared = widest if cuts or not FARTHEST**-0.5 < widest < FARTHEST**0.5 else 1
        axes = [
            Axis(
                index,
                float(known.min()) if scale else origin(known),
                (spans[index] if scale else shared) or float(np.abs(known).max()) or 1,
                float(np.median(known)),
            )
            for index, known in numbers.items()
        ]
        flat = cls(Encoder.testing(columns, cuts), tuple(axes), 0)
        return replace(
            flat, square_radius=float((flat._coordinates(table) ** 2).sum(axis=1).max()) or 1
        )

    @property
    def used_columns(self) -> list[int]:
        return sorted({*self.encoder.used_columns, *(axis.column for axis in self.axes)})

    def _coordinates(self, table: Sequence[Values]) -> Points:
        numbers = [
            (np.nan_to_num(widened(table[a.column]), nan=a.filler) - a.low) / a.span
            for a in self.axes
        ]
        answers = [self.encoder.passes(cut, table[cut.column]) for cut in self.encoder.cuts]
        return np.array([*numbers, *answers], float).reshape(-1, row_count(table[0])).T

    def lift(self, table: Sequence[Values]) -> Points:
        """A row beyond the sphere is drawn in to its rim."""
        flat = self._coordinates(table).clip(-FARTHEST, FARTHEST)
        square = (flat**2).sum(axis=1, keepdims=True)
        shrink = np.sqrt(self.square_radius / np.maximum(square, self.square_radius))
        return np.hstack([flat * shrink, np.sqrt(np.maximum(self.square_radius - square, 0))])

    def definitions(self) -> Iterator[str]:
        """`lift` in words."""
        yield f"Give a row these coordinates, each held within ±{FARTHEST:g}:"
        for number, axis in enumerate(self.axes, 1):
            column = self.encoder.columns[axis.column]
            name = quoted(column.name)
            shifted = f"{name} {'+' if axis.low < 0 else '-'} {show_number(abs(axis.low))}"
            if column.kind in ("date", "time"):
                shifted = f"seconds from {column.show(axis.low)} to {name}"
            yield (
                f"  c{number} = ({shifted}) / {show_number(axis.span)}, "
                f"where a missing value counts as {column.show(axis.filler)}"
            )
        for bit in range(len(self.encoder.cuts)):
            test = describe(self.encoder, 1 << bit, 1 << bit)
            yield f"  c{len(self.axes) + bit + 1} = 1 if {test}, else 0"
        if missing := missing_values(self.encoder):
            yield f"In those tests, a missing value {missing}."
        square = show_number(self.square_radius)
        yield f"With s the sum of their squares, lift = sqrt(max({square} - s, 0))."
        yield f"If s > {square}, multiply each coordinate by sqrt({square} / s)."

    def product(self, centre: Sequence[float]) -> str:
        """The inner product of a row's point with this one, in the terms of `definitions`."""
        names = [*(f"c{number}" for number in range(1, len(centre))), "lift"]
        terms = [f"{show_number(at)} {name}" for at, name in zip(centre, names, strict=True) if at]
        return " + ".join(terms).replace("+ -", "- ") or "0"
