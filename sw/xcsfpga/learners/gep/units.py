"""Searching for a formula so that the units of the columns and of the targets do not matter.

The search sees each column as multiples of a typical value. But a law such as a² + a is simple only
in its own units, so a search in those comes first, and an exact find ends the matter.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from xcsfpga.io.column import shortest
from xcsfpga.learners.gep import engine, expression
from xcsfpga.learners.gep.engine import TINY, Floats
from xcsfpga.learners.gep.expression import Node, constant
from xcsfpga.learners.gep.settings import Search
from xcsfpga.learners.scales import origin

# Errors that are only rounding, as shares of the targets' size: in 64 bits, and in 32.
ROUNDING = 1e-12
COARSE_ROUNDING = 1e-6
# Very small columns lower the guard far enough for a product of this many of them.
GUARDED_FACTORS = 4


class Unit(NamedTuple):
    origin: float
    size: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        start = origin(values) if np.ptp(values) else 0.0
        sizes = np.sort(np.abs(values[values != start] - start))
        return cls(start, float(sizes[len(sizes) // 2]) if len(sizes) else 1.0)

    def measure(self, values: Floats) -> Floats:
        """Rounded, so that a change of unit leaves every bit, and so the search, as it was."""
        with np.errstate(over="ignore"):
            return ((values - self.origin) / self.size).astype(np.float32).astype(float)

    def of_input(self, index: int) -> Node:
        node = _plus(Node("input", (), index), -self.origin)
        if self.size < TINY:
            # Division would take this size for 0.
            return _times(1 / self.size, node)
        return node if self.size == 1 else Node("/", (node, constant(self.size)))


class Found(NamedTuple):
    root: Node  # in the user's units
    tiny: float
    generations: int
    fitness: float


@dataclass(frozen=True)
class Regression:
    search: Search
    inputs: Floats  # [column, row]
    targets: Floats
    linker: str
    constants: int
    scaling: bool
    tolerance: float

    def solve(self) -> Found:
        units = [Unit.of(values) for values in self.inputs]
        own = self._in_own_units(units)
        # A formula that may hold no number cannot convert a unit.
        if own.fitness >= 1 or not (self.scaling or self.constants):
            return own
        self.search.restart()
        free = self._free_of_units(units)
        # An angle's unit is not free to choose: sin and cos take radians.
        periodic = own.root.functions() & {"sin", "cos"} and own.fitness > (1 + free.fitness) / 2
        return (own if periodic else free)._replace(generations=own.generations + free.generations)

    def _in_own_units(self, units: list[Unit]) -> Found:
        smallest = min(math.ceil(math.log10(unit.size)) for unit in units)
        tiny = float(f"{TINY * 10.0 ** max(GUARDED_FACTORS * min(smallest, 0), -288):.0e}")
        task = _task(self.inputs, self.targets, self._tolerance(), self.scaling)
        genes, generations, fitness = self.search.run(task._replace(tiny=tiny), self.constants)
        root = expression.link(self.linker, genes)
        if not fitness:
            root = constant(self.targets.mean())
        elif self.scaling:
            root = self._weighted_sum([root], tiny)
        return Found(root, tiny, generations, fitness)

    def _free_of_units(self, units: list[Unit]) -> Found:
        unit = Unit.of(self.targets)
        inputs = np.array([each.measure(x) for each, x in zip(units, self.inputs, strict=True)])
        targets = unit.measure(self.targets)
        tolerance = max(self.tolerance / unit.size, COARSE_ROUNDING * float(np.ptp(targets)))
        # With a weight each, genes can add up columns whose units have been taken away.
        apart = self.scaling and self.linker in "+-"
        task = _task(inputs, targets, tolerance, self.scaling)._replace(weigh_genes=apart)
        genes, generations, fitness = self.search.run(task, self.constants)
        terms = genes if apart else [expression.link(self.linker, genes)]
        terms = [_with_units(term, units) for term in terms]
        if not fitness:
            root = constant(self.targets.mean())
        elif self.scaling:
            root = self._weighted_sum(terms, TINY)
        else:
            root = _plus(_times(unit.size, terms[0]), unit.origin)
        unrounded = _task(self.inputs, self.targets, self._tolerance(), False)
        values = expression.real_values(root, self.inputs, TINY)
        return Found(root, TINY, generations, engine.real_fitness(unrounded, values[None]))

    def _rounding(self) -> float:
        """The error that rounding alone explains. Far from 0, it must still be a small one."""
        largest, spread = float(np.abs(self.targets).max()), float(np.ptp(self.targets))
        return min(ROUNDING * largest, COARSE_ROUNDING * spread or math.inf)

    def _tolerance(self) -> float:
        return max(self.tolerance, self._rounding())

    def _weighted_sum(self, terms: list[Node], tiny: float) -> Node:
        """The least-squares fit, without the terms and the digits that do nothing."""
        values = np.array([expression.real_values(term, self.inputs, tiny) for term in terms])
        weights = engine.least_squares(values, self.targets, tiny)[:-1]
        slack = ROUNDING * float(np.ptp(self.targets)) / (2 * len(terms))
        parts, rest = [], self.targets
        for term, found, weight in zip(terms, values, weights.tolist(), strict=True):
            if weight and (short := shortest(weight, slack / float(np.ptp(found)))):
                parts.append(_times(short, term))
                rest = rest - short * found
        offset = shortest(float(rest.mean()), max(slack, 2 * math.ulp(np.abs(self.targets).max())))
        if not parts:
            return constant(offset)
        return _plus(reduce(lambda *pair: Node("+", pair), parts), offset)


def _task(inputs: Floats, targets: Floats, tolerance: float, scaling: bool) -> engine.Task:
    no_bits = np.empty((0, 0), np.uint64)
    return engine.Task(inputs, targets, tolerance, scaling, no_bits, no_bits, (0.0, 0.0))


def _with_units(node: Node, units: list[Unit]) -> Node:
    """The same formula, for inputs in the user's units."""
    if node.name == "input":
        return units[int(node.value)].of_input(int(node.value))
    return replace(node, arguments=tuple(_with_units(each, units) for each in node.arguments))


def _times(factor: float, node: Node) -> Node:
    return node if factor == 1 else Node("*", (constant(factor), node))


def _plus(node: Node, offset: float) -> Node:
    return Node("+" if offset > 0 else "-", (node, constant(abs(offset)))) if offset else node
