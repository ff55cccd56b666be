"""From a Gymnasium observation to the inputs of a rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan, prod
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from xcsfpga.bits import Words, to_words
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.io.column import Column, shortest, widened

# A discrete value with more choices than this is encoded as its binary digits.
MOST_ONE_HOT = 32
EVEN_CUTS = 5
# An even cut may move by this share of its range, to be shorter to write.
CUT_ROUNDING = 5e-7
UNBOUNDED = 1e30

Test = tuple[int, str, float]  # (value, ">" or "=" or "bit", operand)


class Value(NamedTuple):
    """One of the numbers in an observation."""

    lowest: float
    highest: float
    in_box: bool
    whole: bool

    @property
    def bounded(self) -> bool:
        return self.lowest > -UNBOUNDED and self.highest < UNBOUNDED

    @property
    def countable(self) -> bool:
        """Whether the inputs can tell all its values apart."""
        return not self.in_box or (self.whole and self.highest - self.lowest < MOST_ONE_HOT)

    def choices(self, index: int) -> list[Test]:
        count = int(self.highest - self.lowest) + 1
        if count <= MOST_ONE_HOT:
            return [(index, "=", self.lowest + step) for step in range(count == 2, count)]
        return [(index, "bit", bit) for bit in range((count - 1).bit_length())]

    def first_cuts(self) -> list[float]:
        """Where it has no bound, these are a guess that a survey replaces."""
        if self.countable:
            return [self.lowest + step + 0.5 for step in range(int(self.highest - self.lowest))]
        ends = [end for end in self[:2] if abs(end) < UNBOUNDED] or [0.0]
        bottom, top = max(self.lowest, ends[0] - 1), min(self.highest, ends[-1] + 1)
        cuts = np.linspace(bottom, top, EVEN_CUTS + 2)[1:-1].tolist()
        return [shortest(cut, CUT_ROUNDING * (top - bottom)) for cut in cuts]


def values_of(space: Any) -> list[Value]:
    """In order. A Dict's parts are in the order of their sorted keys."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return [value for part in _parts(space.spaces) for value in values_of(part)]
    if isinstance(space, spaces.Box):
        low, high = (
            end.astype(float).clip(-UNBOUNDED, UNBOUNDED) for end in (space.low, space.high)
        )
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low = np.array(space.start, np.int64)
        high = (
            low + np.array(space.n if isinstance(space, spaces.Discrete) else space.nvec, int) - 1
        )
    else:
        raise InputError(
            "Observations must be Discrete, MultiBinary, MultiDiscrete, Box, or a Tuple or Dict "
            f"of those, not {space}."
        )
    kind = isinstance(space, spaces.Box), np.dtype(space.dtype).kind != "f"
    ends = zip(low.ravel().tolist(), high.ravel().tolist(), strict=True)
    return [Value(lowest, highest, *kind) for lowest, highest in ends]


def _parts(whole: Any) -> Any:
    return [whole[key] for key in sorted(whole, key=str)] if isinstance(whole, Mapping) else whole


def _numbers(observation: Any) -> Iterator[float]:
    if isinstance(observation, tuple | list | Mapping):
        for part in _parts(observation):
            yield from _numbers(part)
    else:
        yield from widened(np.asarray(observation)).ravel().tolist()


def _checked(cuts: Any, count: int) -> list[list[float]]:
    if not count:
        raise InputError("cuts are only for a Box of observations.")
    try:
        lists = [np.asarray(each, float) for each in cuts]
    except (TypeError, ValueError):
        lists = []
    if len(lists) != count or not all(each.ndim == 1 and np.isfinite(each).all() for each in lists):
        raise InputError(f"cuts must be {count} lists of numbers, one for each value of the Box.")
    return [sorted(each.tolist()) for each in lists]


@dataclass(frozen=True)
class ObservationEncoder:
    """Each input is one test on one of an observation's values."""

    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    tests: tuple[Test, ...]

    @classmethod
    def of(cls, values: Sequence[Value], cuts: Sequence[Sequence[float]] | None) -> Self:
        boxed = [value for value in values if value.in_box]
        if cuts is None:
            _check_width(len(values))
        lists = iter(map(Value.first_cuts, boxed) if cuts is None else _checked(cuts, len(boxed)))
        tests: list[Test] = []
        for index, value in enumerate(values):
            tests += (
                [(index, ">", c) for c in next(lists)] if value.in_box else value.choices(index)
            )
        _check_width(len(tests))
        return cls(
            tuple(value.lowest for value in values),
            tuple(value.highest for value in values),
            tuple(tests),
        )

    def with_cuts(self, cuts: Mapping[int, Sequence[float]]) -> Self:
        """With other cuts for some values, as many as before."""
        new = {index: iter(each) for index, each in cuts.items()}
        tests = ((i, test, next(new[i]) if i in new else old) for i, test, old in self.tests)
        return replace(self, tests=tuple(tests))

    def read(self, observation: Any) -> list[float]:
        """Its values, once they are checked."""
        try:
            values = list(_numbers(observation))
        except (TypeError, ValueError):
            values = []
        if (
            len(values) != len(self.lowest)
            or any(map(isnan, values))
            or not all(
                self.lowest[i] <= values[i] <= self.highest[i] and values[i].is_integer()
                for i in self._discrete
            )
        ):
            raise InputError(f"The observation {observation!r} is not in the agent's space.")
        return values

    def situation(self, values: Sequence[float]) -> int:
        """Bit i is input i."""
        bits = 0
        for index, test, operand in reversed(self.tests):
            value = values[index]
            if test == "bit":
                bits = bits << 1 | int(value - self.lowest[index]) >> int(operand) & 1
            else:
                bits = bits << 1 | (value > operand if test == ">" else value == operand)
        return bits

    def encode(self, observation: Any) -> Words:
        return to_words(self.situation(self.read(observation)), len(self.tests))

    @property
    def possible_situations(self) -> int:
        cut = [index for index, test, _ in self.tests if test == ">"]
        return prod(
            int(self.highest[i] - self.lowest[i] if i in self._discrete else cut.count(i)) + 1
            for i in range(len(self.lowest))
        )

    @cached_property
    def _discrete(self) -> set[int]:
        return {index for index, test, _ in self.tests if test != ">"}

    @property
    def encoder(self) -> Encoder:
        """The tests as a table's cuts, which word the rules."""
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
        return Encoder(tuple(columns.values()), tuple(cuts))


def _check_width(inputs: int) -> None:
    if not 1 <= inputs <= MAX_INPUTS:
        raise InputError(
            f"The observations need {inputs:,} inputs, and XCS takes 1 to {MAX_INPUTS:,}."
        )
