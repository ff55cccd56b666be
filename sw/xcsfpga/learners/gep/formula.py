"""A fitted formula: computing it, and printing it with every note needed to compute it by hand."""

import keyword
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xcsfpga.encoding.wording import in_quotes, quoted
from xcsfpga.io.column import Column, show_number
from xcsfpga.learners.gep import engine, expression
from xcsfpga.learners.gep.engine import Floats
from xcsfpga.learners.gep.expression import Node
from xcsfpga.rules.listing import Listing

TIME_UNITS = {"date": "seconds since 1970-01-01", "time": "seconds"}


@dataclass(frozen=True)
class Formula:
    columns: tuple[Column, ...]
    root: Node
    fillers: tuple[float, ...]  # for each column's missing values
    mean: float  # for a row on which the formula overflows
    generations: int
    fitness: float
    tiny: float = engine.TINY  # a smaller divisor, or argument of log, counts as 0

    def values(self, numbers: Floats) -> Floats:
        values = expression.real_values(self.root, filled(numbers, self.fillers), self.tiny)
        return np.where(np.isfinite(values), values, self.mean)

    def listing(self) -> Listing:
        names = [_symbol(column.name) for column in self.columns]
        return Listing((expression.text(self.root, names),), tuple(self._preamble(names)))

    def _preamble(self, names: list[str]) -> Iterator[str]:
        for index in sorted(self.root.inputs()):
            if unit := TIME_UNITS.get(self.columns[index].kind):
                yield f"{names[index]} is in {unit}."
            yield f"A missing {names[index]} counts as {show_number(self.fillers[index])}."
        tiny, used = show_number(self.tiny), self.root.functions()
        guards = {
            "/": f"a / b is 1 if |b| < {tiny}.",
            "sqrt": "sqrt(a) is the root of |a|.",
            "exp": f"exp(a) takes min(a, {engine.LARGEST_EXPONENT}).",
            "log": f"log(a) is the natural logarithm of |a|, or 0 if |a| < {tiny}.",
        }
        yield from (words for name, words in guards.items() if name in used)
        if used:
            yield f"A result that overflows 64-bit floats becomes {show_number(self.mean)}."


def filled(numbers: Floats, fillers: tuple[float, ...]) -> Floats:
    return np.where(np.isnan(numbers), np.array(fillers)[:, None], numbers)


def _symbol(name: str) -> str:
    if name.isidentifier() and not keyword.iskeyword(name) and name not in engine.NAMES:
        return quoted(name)
    return in_quotes(name)
