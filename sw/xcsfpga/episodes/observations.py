"""From a Gymnasium observation to the inputs of a rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from xcsfpga.bits import Words, pack_rows
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.learners.scales import shortest
from xcsfpga.tables.column import Categories, Column, Values, show_number, widened
from xcsfpga.tables.encoder import Cut, Encoder

# A discrete value with more choices than this is encoded as its binary digits.
MOST_ONE_HOT = 32
CACHED_OBSERVATIONS = 4096
EVEN_CUTS = 5
# An even cut may move by this share of its range, to be shorter to write.
CUT_ROUNDING = 5e-7
UNBOUNDED = 1e30


@dataclass(frozen=True)
class ObservationEncoder:
    """Each input is one test on one of an observation's values."""

    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    tests: tuple[tuple[int, str, float], ...]  # (value, ">" or "=" or "bit", operand)
    whole: bool  # whether the values are integers

    @classmethod
    def of(cls, space: Any, cuts: Sequence[Sequence[float]] | None) -> Self:
        if isinstance(space, spaces.Box):
            return cls._of_box(space, cuts)
        if isinstance(space, spaces.MultiBinary):
            starts, counts = np.zeros(space.shape, int), np.full(space.shape, 2)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            starts, counts = (
                np.array(space.start),
                np.array(space.n if isinstance(space, spaces.Discrete) else space.nvec),
            )
        else:
            raise InputError(
                f"Observations must be Discrete, MultiBinary, MultiDiscrete or Box, not {space}."
            )
        if cuts is not None:
            raise InputError("cuts are only for a Box of observations.")
        _check_width(starts.size)
        tests: list[tuple[int, str, float]] = []
        for index, (start, count) in enumerate(
            zip(starts.ravel().tolist(), counts.ravel().tolist(), strict=True)
        ):
            if count <= MOST_ONE_HOT:
                tests += [(index, "=", start + step) for step in range(count == 2, count)]
            else:
                tests += [(index, "bit", bit) for bit in range((count - 1).bit_length())]
        _check_width(len(tests))
        return cls(
            tuple(starts.ravel().tolist()),
            tuple((starts + counts - 1).ravel().tolist()),
            tuple(tests),
            True,
        )

    @classmethod
    def _of_box(cls, space: Any, cuts: Sequence[Sequence[float]] | None) -> Self:
        low, high = (
            bound.astype(float).ravel().clip(-UNBOUNDED, UNBOUNDED)
            for bound in (space.low, space.high)
        )
        _check_width(len(low))
        if cuts is None:
            if (unbounded := np.maximum(-low, high) >= UNBOUNDED).any():
                raise InputError(
                    f"Value {unbounded.argmax()} of the Box has no bounds. Give cuts: a "
                    "list of thresholds for each value."
                )
            cuts = [
                [
                    shortest(cut, CUT_ROUNDING * (top - bottom))
                    for cut in np.linspace(bottom, top, EVEN_CUTS + 2)[1:-1].tolist()
                ]
                for bottom, top in zip(low, high, strict=True)
            ]
        if len(cuts) != len(low) or not all(
            np.ndim(each) == 1 and np.isfinite(each).all() for each in cuts
        ):
            raise InputError(
                f"cuts must be {len(low)} lists of numbers, one for each value of the Box."
            )
        tests = tuple(
            (index, ">", float(cut)) for index, each in enumerate(cuts) for cut in sorted(each)
        )
        _check_width(len(tests))
        return cls(tuple(low.tolist()), tuple(high.tolist()), tests, False)

    def encode(self, observation: Any) -> Words:
        try:
            values = widened(np.asarray(observation)).ravel()
        except (TypeError, ValueError):
            values = np.empty(0)
        return self._inputs(tuple(values.tolist()))

    @cached_property
    def _inputs(self) -> Callable[[tuple[float, ...]], Words]:
        """Cached, since a discrete environment repeats its observations."""
        return lru_cache(CACHED_OBSERVATIONS)(self._work_out)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_inputs", "_named")
        }

    def _work_out(self, observation: tuple[float, ...]) -> Words:
        values = np.array(observation)
        fits = len(values) == len(self.lowest) and not np.isnan(values).any()
        if not fits or (
            self.whole and (values != values.clip(self.lowest, self.highest).round()).any()
        ):
            raise InputError(f"The observation {list(observation)} is not in the agent's space.")
        encoder, sources = self._named
        row = [
            self._value(values, column, *source)
            for column, source in zip(encoder.columns, sources, strict=True)
        ]
        inputs: Words = pack_rows(
            [[encoder.passes(cut, row[cut.column])[0] for cut in encoder.cuts]]
        )[0]
        return inputs

    def _value(self, values: Any, column: Column, index: int, digit: int | None) -> Values:
        if digit is not None:
            return np.array([int(values[index] - self.lowest[index]) >> digit & 1], float)
        if column.ordered:
            return np.asarray(values[index : index + 1])
        return Categories(np.zeros(1, np.int8), (show_number(values[index]),))

    @property
    def encoder(self) -> Encoder:
        """The tests as a table's cuts, which both decide the inputs and word the rules."""
        return self._named[0]

    @cached_property
    def _named(self) -> tuple[Encoder, list[tuple[int, int | None]]]:
        """With each column's value in an observation, and its binary digit if it is one."""
        columns: dict[tuple[int, int | None], Column] = {}
        cuts = []
        for index, test, operand in self.tests:
            name, digit = f"x{index}", int(operand) if test == "bit" else None
            if digit is not None:
                column = Column(f"bit {digit} of {name}", "bit", required=True)
            elif test == ">":
                column = Column(name, "number", required=True)
            elif (self.lowest[index], self.highest[index]) == (0, 1):
                column = Column(name, "bit", required=True)
            else:
                choices = range(int(self.lowest[index]), int(self.highest[index]) + 1)
                column = Column(name, "category", required=True, spellings=tuple(map(str, choices)))
            columns[index, digit] = column
            place = len(columns) - 1
            threshold = 0.5 if column.kind == "bit" else float(operand)
            cuts.append(
                Cut(place, ">", threshold) if column.ordered else Cut(place, "=", str(int(operand)))
            )
        return Encoder(tuple(columns.values()), tuple(cuts)), list(columns)


def _check_width(inputs: int) -> None:
    if not 1 <= inputs <= MAX_INPUTS:
        raise InputError(
            f"The observations need {inputs:,} inputs, and XCS takes 1 to {MAX_INPUTS:,}."
        )
