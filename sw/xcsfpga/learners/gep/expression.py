"""Decoded expressions: their values, their text, SymPy, and ternary rules."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from xcsfpga.bits import Integers
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_POPULATION
from xcsfpga.io.column import show_number
from xcsfpga.learners.gep import engine
from xcsfpga.learners.gep.engine import ARITIES, FIRST_TERMINAL, NAMES, TINY, Floats

# A ternary condition: (care, value).
Cube = tuple[int, int]
Folded = TypeVar("Folded")
_BINDING = {"or": 1, "and": 2, "+": 1, "-": 1, "*": 2, "/": 2}


@dataclass(frozen=True)
class Node:
    """A function and its arguments, an "input" and its number, or a "constant" and its value."""

    name: str
    arguments: tuple["Node", ...] = ()
    value: float = 0

    def fold(self, leaf: Callable[["Node"], Folded], apply: Callable[..., Folded]) -> Folded:
        """Work up from the leaves. `apply` gets a function's name and its arguments' results."""
        if not self.arguments:
            return leaf(self)
        return apply(self.name, *(each.fold(leaf, apply) for each in self.arguments))

    def nodes(self) -> list["Node"]:
        return [self, *(node for each in self.arguments for node in each.nodes())]

    def inputs(self) -> set[int]:
        return {int(node.value) for node in self.nodes() if node.name == "input"}

    def functions(self) -> set[str]:
        return {node.name for node in self.nodes() if node.arguments}


def constant(value: float) -> Node:
    return Node("constant", (), float(value))


def express(gene: Integers, levels: int, terminals: Sequence[Node]) -> Node:
    children = np.zeros((2 * len(gene), 3), np.int32)
    engine.decode(gene, levels, children)

    def node(at: int) -> Node:
        if gene[at] >= FIRST_TERMINAL:
            return terminals[int(gene[at]) - FIRST_TERMINAL]
        name = NAMES[gene[at]]
        return Node(name, tuple(map(node, children[at, : ARITIES[name]])))

    return node(0)


def link(name: str, parts: Sequence[Node]) -> Node:
    joined, step = parts[0], ARITIES[name] - 1
    for start in range(1, len(parts), step):
        joined = Node(name, (joined, *parts[start : start + step]))
    return joined


def text(node: Node, names: Sequence[str], boolean: bool = False) -> str:
    """Write an expression out. In a Boolean one the names are tests, so they get brackets."""

    def leaf(node: Node) -> tuple[str, int]:
        words = names[int(node.value)] if node.name == "input" else show_number(node.value)
        return words, 0 if boolean or words.startswith("-") else 3

    def apply(name: str, *parts: tuple[str, int]) -> tuple[str, int]:
        if name not in _BINDING:
            return f"{name}({', '.join(words for words, _ in parts)})", 3
        # Arithmetic keeps its order: a * (b / 0) is a, but a * b / 0 is 1.
        least = _BINDING[name], _BINDING[name] + (not boolean)
        left, right = (
            w if b >= need else f"({w})" for (w, b), need in zip(parts, least, strict=True)
        )
        return f"{left} {name} {right}", _BINDING[name]

    return node.fold(leaf, apply)[0]


def real_values(node: Node, inputs: Floats, tiny: float) -> Floats:
    def leaf(node: Node) -> Floats:
        if node.name == "input":
            return np.array(inputs[int(node.value)])
        return np.full(inputs.shape[1], float(node.value))

    def apply(name: str, *parts: Floats) -> Floats:
        engine.calculate(NAMES.index(name), parts[0], parts[-1], parts[0], tiny)
        return parts[0]

    return node.fold(leaf, apply)


def truth_values(node: Node, bits: Any) -> Any:
    functions: dict[str, Any] = {
        "and": operator.and_,
        "or": operator.or_,
        "not": operator.invert,
        "if": np.where,
    }
    return node.fold(
        lambda node: bits[int(node.value)], lambda name, *parts: functions[name](*parts)
    )


def to_sympy(node: Node, names: Sequence[str], boolean: bool = False, tiny: float = TINY) -> Any:
    import sympy

    def guarded(name: str, *parts: tuple[Any, Any]) -> tuple[Any, Any]:
        """The expression with Piecewise guards, and its twin with step functions.

        A guard's condition holds the twin. SymPy would unfold a Piecewise there, and divide by 0.
        """
        shown, twins = zip(*parts, strict=True)
        if name not in ("/", "log"):
            return functions[name](*shown), functions[name](*twins)
        protected, size = int(name == "/"), sympy.Abs(twins[-1])
        zero = sympy.Heaviside(tiny - size, 0)
        twin = zero * protected + (1 - zero) * functions[name](*twins[:-1], twins[-1] + zero)
        if zero == 1:
            return twin, twin
        return sympy.Piecewise((protected, size < tiny), (functions[name](*shown), True)), twin

    functions: dict[str, Any] = {
        "+": operator.add,
        "-": operator.sub,
        "*": operator.mul,
        "/": operator.truediv,
        "sqrt": lambda a: sympy.sqrt(sympy.Abs(a)),
        "exp": lambda a: sympy.exp(sympy.Min(a, engine.LARGEST_EXPONENT)),
        "log": lambda a: sympy.log(sympy.Abs(a)),
        "sin": sympy.sin,
        "cos": sympy.cos,
        "and": sympy.And,
        "or": sympy.Or,
        "not": sympy.Not,
        "if": sympy.ITE,
    }
    kind = {} if boolean else {"real": True}

    def leaf(node: Node) -> tuple[Any, Any]:
        if node.name == "input":
            return (sympy.Symbol(names[int(node.value)], **kind),) * 2
        return (sympy.Float(node.value, 17),) * 2

    return node.fold(leaf, guarded)[0]


def cubes(node: Node, truth: bool = True) -> list[Cube]:
    """Conditions of which at least one matches exactly when the expression has that truth."""
    if node.name == "input":
        return [(1 << int(node.value), truth << int(node.value))]
    first, *others = node.arguments
    if node.name == "not":
        return cubes(first, not truth)
    if node.name == "if":
        then = _both(cubes(first, True), cubes(others[0], truth))
        otherwise = _both(cubes(first, False), cubes(others[1], truth))
        return _fewest(then + otherwise)
    left, right = cubes(first, truth), cubes(others[0], truth)
    return _both(left, right) if (node.name == "and") == truth else _fewest(left + right)


def _both(left: list[Cube], right: list[Cube]) -> list[Cube]:
    if len(left) * len(right) > MAX_POPULATION:
        raise InputError(
            f"The expression would need over {MAX_POPULATION:,} rules. "
            'Use linker="or", or a smaller head_length.'
        )
    return _fewest([(c | d, v | w) for c, v in left for d, w in right if not (v ^ w) & c & d])


def _fewest(found: list[Cube]) -> list[Cube]:
    """Drop each condition that a more general one covers."""
    kept: list[Cube] = []
    for care, value in sorted(set(found), key=lambda cube: (cube[0].bit_count(), cube)):
        if not any(care & c == c and value & c == v for c, v in kept):
            kept.append((care, value))
    return kept
