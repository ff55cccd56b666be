"""From a table's rows to points on a sphere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xcsfpga.learners.covering.covers import Points
from xcsfpga.tables.encoder import Categories, Encoder, Values, row_count, show_number
from xcsfpga.tables.selection import describe_columns, fixed_cuts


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
    def around(cls, names: Sequence[str], table: Sequence[Values], scale: bool) -> Self:
        columns = describe_columns(names, table)
        cuts = [
            cut
            for i, values in enumerate(table)
            for cut in fixed_cuts(i, columns[i], values)
            if cut.test != ">"
        ]
        axes = []
        for index, values in enumerate(table):
            if not isinstance(values, Categories) and len(known := values[~np.isnan(values)]):
                low, span = (
                    (float(known.min()), float(known.max()) - float(known.min()))
                    if scale
                    else (0, 1)
                )
                axes.append(Axis(index, low, span or 1, float(np.median(known))))
        flat = cls(Encoder(columns, tuple(cuts)), tuple(axes), 0)
        return replace(
            flat, square_radius=float((flat._coordinates(table) ** 2).sum(axis=1).max()) or 1
        )

    def _coordinates(self, table: Sequence[Values]) -> Points:
        numbers = [
            (np.nan_to_num(np.array(table[a.column], float), nan=a.filler) - a.low) / a.span
            for a in self.axes
        ]
        answers = [self.encoder.passes(cut, table[cut.column]) for cut in self.encoder.cuts]
        return np.array([*numbers, *answers], float).reshape(-1, row_count(table[0])).T

    def lift(self, table: Sequence[Values]) -> Points:
        """A row beyond the sphere is drawn in to its rim."""
        flat = self._coordinates(table).clip(-1e100, 1e100)
        square = (flat**2).sum(axis=1, keepdims=True)
        shrink = np.sqrt(self.square_radius / np.maximum(square, self.square_radius))
        return np.hstack([flat * shrink, np.sqrt(np.maximum(self.square_radius - square, 0))])

    def describe(self, centre: Sequence[float]) -> str:
        names = [column.name for column in self.encoder.columns]
        numbers = [
            f"{names[a.column]} {show_number(float(f'{a.low + at * a.span:.4g}'))}"
            for a, at in zip(self.axes, centre, strict=False)
        ]
        answers = zip(self.encoder.cuts, centre[len(self.axes) :], strict=False)
        return ", ".join(
            [
                *numbers,
                *(
                    f"{names[cut.column]} {cut.value or 'missing'}"
                    for cut, at in answers
                    if at > 0.5
                ),
            ]
        )
