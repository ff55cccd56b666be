"""From a Gymnasium observation to the inputs of a rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, prod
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
# Rounding may take a value past a Box's bound by these shares of its width, and of the bound.
WIDTH_SLACK, BOUND_SLACK = 1e-3, 1e-6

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


@dataclass(frozen=True)
class Layout:
    """How a space arranges its values: as an array of some shape, or as parts, with keys or not."""

    shape: tuple[int, ...] | None = None
    parts: tuple["Layout", ...] = ()
    keys: tuple[str, ...] | None = None

    @classmethod
    def of(cls, space: Any) -> "Layout":
        if not isinstance(space, spaces.Tuple | spaces.Dict):
            return cls(tuple(map(int, space.shape)))
        keys = tuple(sorted(map(str, space.spaces))) if isinstance(space, spaces.Dict) else None
        return cls(None, tuple(map(cls.of, _parts(space.spaces))), keys)

    def numbers(self, observation: Any) -> list[float]:
        """A ValueError says what is wrong with it."""
        if self.shape is not None:
            array = np.asarray(observation)
            if array.dtype.kind not in "biufO" or isinstance(observation, Mapping):
                raise ValueError(f"{observation!r} is not made of numbers")
            if array.shape != self.shape:
                raise ValueError(f"the shape must be {self.shape}, not {array.shape}")
            numbers: list[float] = widened(array).ravel().tolist()
            return numbers
        if self.keys is not None:
            if not isinstance(observation, Mapping):
                raise ValueError(f"a dict with the keys {list(self.keys)} is needed")
            if (keys := sorted(map(str, observation))) != list(self.keys):
                raise ValueError(f"the keys must be {list(self.keys)}, not {keys}")
        elif isinstance(observation, Mapping) or np.isscalar(observation):
            raise ValueError(f"a tuple of {len(self.parts)} parts is needed")
        elif len(observation) != len(self.parts):
            raise ValueError(f"the tuple needs {len(self.parts)} parts, not {len(observation)}")
        pairs = zip(self.parts, _parts(observation), strict=True)
        return [number for layout, part in pairs for number in layout.numbers(part)]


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
    # Files of formats 1 and 2 have none. Their agents take any layout, and values outside a Box.
    layout: Layout | None = None

    @classmethod
    def of(cls, space: Any, cuts: Sequence[Sequence[float]] | None) -> Self:
        values = values_of(space)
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
            Layout.of(space),
        )

    def cuts(self, index: int) -> list[float]:
        return [operand for i, _, operand in self.tests if i == index]

    def with_cuts(self, cuts: Mapping[int, Sequence[float]]) -> Self:
        """With other cuts for some values, as many as before."""
        new = {index: iter(each) for index, each in cuts.items()}
        tests = ((i, test, next(new[i]) if i in new else old) for i, test, old in self.tests)
        return replace(self, tests=tuple(tests))

    def read(self, observation: Any) -> tuple[float, ...]:
        """Its values, once their layout is checked."""
        try:
            values = tuple((self.layout.numbers if self.layout else _numbers)(observation))
            if len(values) != len(self.lowest):
                raise ValueError(f"it has {len(values)} values, not {len(self.lowest)}")
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"The observation {observation!r} is not in the agent's space: {error}."
            ) from None
        return values

    def situation(self, values: Sequence[float]) -> int:
        """Bit i is input i. A value that the space does not allow is refused."""
        for index, (lowest, highest, whole) in enumerate(self._limits):
            if not lowest <= values[index] <= highest or (whole and values[index] % 1):
                raise self._outside(index, values[index])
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

    @cached_property
    def _limits(self) -> list[tuple[float, float, bool]]:
        """Each value's lowest and highest, and whether it must be whole."""
        limits = []
        for index, (lowest, highest) in enumerate(zip(self.lowest, self.highest, strict=True)):
            if index not in self._discrete:
                width = highest - lowest if max(-lowest, highest) < UNBOUNDED else 0
                below, above = (
                    WIDTH_SLACK * width + BOUND_SLACK * abs(end)
                    if self.layout and abs(end) < UNBOUNDED
                    else inf
                    for end in (lowest, highest)
                )
                lowest, highest = lowest - below, highest + above
            limits.append((lowest, highest, index in self._discrete))
        return limits

    def _outside(self, index: int, value: float) -> InputError:
        lowest, highest = (
            end * inf if abs(end) >= UNBOUNDED else end
            for end in (self.lowest[index], self.highest[index])
        )
        whole = index in self._discrete
        return InputError(
            f"An observation is not in the agent's space: x{index} is {value:.9g}, and must be a "
            f"{'whole ' * whole}number from {lowest:.9g} to {highest:.9g}. Correct the value, or "
            "make a new agent with a space that holds it."
        )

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
