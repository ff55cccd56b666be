"""Decoding, evaluating and breeding whole populations, in compiled code.

A symbol is a function's number, or FIRST_TERMINAL plus a terminal's. A population is [individual,
gene, position]. One file holds all, because Numba's cache notices only a function's own file.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.reference.compiled import allocating, count_ones

Floats = NDArray[np.float64]

ARITIES = {
    **dict.fromkeys(("+", "-", "*", "/"), 2),
    **dict.fromkeys(("sqrt", "exp", "log", "sin", "cos"), 1),
    **{"and": 2, "or": 2, "not": 1, "if": 3},
}
NAMES = tuple(ARITIES)
ADD, SUBTRACT, MULTIPLY, DIVIDE, SQRT, EXP, LOG, SIN, COS, AND, OR, NOT, IF = range(len(NAMES))
FIRST_TERMINAL = len(NAMES)
_ARITY = np.array(list(ARITIES.values()))
LARGEST_EXPONENT = 50
# A divisor or a logarithm's argument this small counts as 0, among numbers near 1.
TINY = 1e-12
# A term gets no weight if the terms before it explain all but this share of its variance.
COLLINEAR = 1e-6
SELECTION_POWER = 3
CONSTANT_MUTATION = 0.02
# Symbols that do not affect the error allow neutral drift, so size is free for this share of a run.
FREE_SHARE = 0.8
LONGEST_TRANSPOSON = 3


class Plan(NamedTuple):
    functions: Integers
    terminals: int
    head: int
    link: int
    levels: int  # read breadth-first at a time: 1 is depth-first
    mutation: float
    recombination: tuple[float, float, float]  # one-point, two-point, gene
    transposition: tuple[float, float, float]  # IS, RIS, gene


class Task(NamedTuple):
    """Real-valued, or Boolean with a bit for each row. The other kind's arrays are empty."""

    numbers: Floats  # [terminal, row]; an individual's constants are the terminals after these
    targets: Floats
    tolerance: float
    scaling: bool
    bits: Words  # [terminal, word]
    wanted: Words  # [0] the rows that should be true, and [1] false
    worth: tuple[float, float]  # of one row of each
    tiny: float = TINY
    weigh_genes: bool = False  # scale each gene, in place of their linked value


@allocating
def decode(gene: Integers, levels: int, children: Integers) -> int:
    """Fill in each position's children, which always come after it. Give the positions used.

    A block is read breadth-first for `levels` levels. Each child that it lacks starts a new block.
    """
    size = len(gene)
    pending, depth = children[size : 2 * size, 0], children[size : 2 * size, 1]
    pending[0], waiting, used = -1, 1, 0
    while waiting:
        waiting -= 1
        if pending[waiting] >= 0:
            children[pending[waiting] // 3, pending[waiting] % 3] = used
        node, base = used, waiting
        depth[node] = 1
        used += 1
        while node < used:
            for child in range(_ARITY[gene[node]] if gene[node] < FIRST_TERMINAL else 0):
                if depth[node] < levels:
                    children[node, child], depth[used] = used, depth[node] + 1
                    used += 1
                else:
                    pending[waiting] = 3 * node + child
                    waiting += 1
            node += 1
        for low in range(base, (base + waiting) // 2):
            high = base + waiting - 1 - low
            pending[low], pending[high] = pending[high], pending[low]
    return used


@allocating
def calculate(symbol: int, a: Floats, b: Floats, out: Floats, tiny: float) -> None:
    """The protected operators."""
    rows = range(len(out))
    if symbol == ADD:
        for row in rows:
            out[row] = a[row] + b[row]
    elif symbol == SUBTRACT:
        for row in rows:
            out[row] = a[row] - b[row]
    elif symbol == MULTIPLY:
        for row in rows:
            out[row] = a[row] * b[row]
    elif symbol == DIVIDE:
        for row in rows:
            out[row] = 1 if abs(b[row]) < tiny else a[row] / b[row]
    else:
        for row in rows:
            if symbol == SQRT:
                out[row] = np.sqrt(abs(a[row]))
            elif symbol == EXP:
                out[row] = np.exp(min(a[row], LARGEST_EXPONENT))
            elif symbol == LOG:
                out[row] = 0 if abs(a[row]) < tiny else np.log(abs(a[row]))
            else:
                out[row] = np.sin(a[row]) if symbol == SIN else np.cos(a[row])


@allocating
def _logic(symbol: int, a: Words, b: Words, c: Words, out: Words) -> None:
    for word in range(len(out)):
        if symbol == IF:
            out[word] = a[word] & b[word] | ~a[word] & c[word]
        elif symbol == NOT:
            out[word] = ~a[word]
        else:
            out[word] = a[word] & b[word] if symbol == AND else a[word] | b[word]


@allocating
def least_squares(terms: Floats, targets: Floats, tiny: float) -> Floats:
    """A weight for each term, and then an offset. A term that adds nothing gets 0."""
    count, rows = terms.shape
    means = np.array([terms[i].mean() for i in range(count)] + [targets.mean()])
    # The upper half of the normal equations, with the targets as their last column.
    sums = np.zeros((count, count + 1))
    for i in range(count):
        for j in range(i, count + 1):
            other, total = terms[j] if j < count else targets, 0.0
            for row in range(rows):
                total += (terms[i, row] - means[i]) * (other[row] - means[j])
            sums[i, j] = total
    floors = np.diag(sums) * COLLINEAR + tiny + TINY * rows * means[:count] ** 2
    for i in range(count):
        if sums[i, i] > floors[i]:
            for j in range(i + 1, count):
                for k in range(j, count + 1):
                    sums[j, k] -= sums[i, k] * (sums[i, j] / sums[i, i])
    weights = np.zeros(count + 1)
    weights[count] = means[count]
    for i in range(count - 1, -1, -1):
        if sums[i, i] > floors[i]:
            for j in range(i + 1, count):
                sums[i, count] -= sums[i, j] * weights[j]
            weights[i] = sums[i, count] / sums[i, i]
            weights[count] -= weights[i] * means[i]
    return weights


@allocating
def real_fitness(task: Task, terms: Floats) -> float:
    """1 / (1 + error), relative to the targets' spread. It is 1 only within the tolerance."""
    count, rows = terms.shape
    if task.scaling:
        weights = least_squares(terms, task.targets, task.tiny)
    else:
        weights = np.array([1.0, 0.0])
    square = worst = 0.0
    for row in range(rows):
        miss = weights[count] - task.targets[row]
        for term in range(count):
            miss += weights[term] * terms[term, row]
        square, worst = square + miss**2, max(worst, abs(miss))
    if not np.isfinite(square):
        return 0
    if worst <= task.tolerance:
        return 1
    error = np.sqrt(square / rows) / (task.targets.std() or abs(task.targets[0]) or 1.0)
    return float(min(1 / (1 + error), 1 - 1e-15))


@allocating
def _boolean_fitness(task: Task, found: Words) -> float:
    missed = false_alarms = 0
    for word in range(len(found)):
        missed += count_ones(task.wanted[0, word] & ~found[word])
        false_alarms += count_ones(task.wanted[1, word] & found[word])
    return 1 - missed * task.worth[0] - false_alarms * task.worth[1]


@allocating
def evaluate(
    plan: Plan, task: Task, population: Integers, constants: Floats, scores: Floats, sizes: Integers
) -> None:
    """Score the individuals whose score is NaN."""
    genes, length = population.shape[1:]
    children, place = np.zeros((2 * length, 3), np.int32), np.zeros(length, np.int32)
    boolean = len(task.bits) > 0
    terminals = plan.terminals
    # The terminals, then a row for each position, then one for each gene.
    numbers = np.empty((terminals + length + genes, task.numbers.shape[1]))
    bits = np.empty((terminals + length + genes, task.bits.shape[1]), np.uint64)
    numbers[: len(task.numbers)], bits[: len(task.bits)] = task.numbers, task.bits
    first = terminals + length
    for each in np.flatnonzero(np.isnan(scores)):
        for index in range(constants.shape[1]):
            numbers[len(task.numbers) + index] = constants[each, index]
        sizes[each] = 0
        for number in range(genes):
            gene = population[each, number]
            used = decode(gene, plan.levels, children)
            sizes[each] += used
            for at in range(used - 1, -1, -1):
                if gene[at] >= FIRST_TERMINAL:
                    place[at] = gene[at] - FIRST_TERMINAL
                    continue
                place[at] = out = terminals + at
                a, b, c = place[children[at, 0]], place[children[at, 1]], place[children[at, 2]]
                if boolean:
                    _logic(gene[at], bits[a], bits[b], bits[c], bits[out])
                else:
                    calculate(gene[at], numbers[a], numbers[b], numbers[out], task.tiny)
            for row in range(numbers.shape[1]):
                numbers[first + number, row] = numbers[place[0], row]
            for word in range(bits.shape[1]):
                bits[first + number, word] = bits[place[0], word]
        if task.weigh_genes:
            scores[each] = real_fitness(task, numbers[first:])
            continue
        for number in range(1, genes, _ARITY[plan.link] - 1):
            if boolean:
                _logic(
                    plan.link,
                    bits[first],
                    bits[first + number],
                    bits[min(first + number + 1, len(bits) - 1)],
                    bits[first],
                )
            else:
                calculate(
                    plan.link, numbers[first], numbers[first + number], numbers[first], task.tiny
                )
        scores[each] = (
            _boolean_fitness(task, bits[first])
            if boolean
            else real_fitness(task, numbers[first : first + 1])
        )


@allocating
def _below(limit: int, random: Any) -> int:
    return int(random.random() * limit)


@allocating
def _symbol(plan: Plan, position: int, random: Any) -> int:
    if position < plan.head and random.random() < 0.7:
        return int(plan.functions[_below(len(plan.functions), random)])
    return FIRST_TERMINAL + _below(plan.terminals, random)


@allocating
def _mutate(plan: Plan, genes: Integers, constants: Floats, random: Any) -> None:
    for gene in genes:
        for position in range(len(gene)):
            if random.random() < plan.mutation:
                gene[position] = _symbol(plan, position, random)
    for index in range(len(constants)):
        if random.random() < CONSTANT_MUTATION:
            constants[index] = np.round(
                constants[index] + random.normal() * 10 ** random.uniform(-2, 0.5), 3
            )


@allocating
def transpose(plan: Plan, genes: Integers, random: Any) -> None:
    """Copy a few symbols into a head (IS), or to its root (RIS); or move a gene to the front."""
    for to_root in range(2):
        if random.random() < plan.transposition[to_root]:
            source, target = genes[_below(len(genes), random)], genes[_below(len(genes), random)]
            start = _below(plan.head if to_root else len(source), random)
            while to_root and start < plan.head and source[start] >= FIRST_TERMINAL:
                start += 1
            at = 0 if to_root else 1 + _below(plan.head - 1, random)
            if start < plan.head or not to_root:
                piece = source[start : start + 1 + _below(LONGEST_TRANSPOSON, random)]
                target[at : plan.head] = np.concatenate((piece, target[at : plan.head]))[
                    : plan.head - at
                ]
    if random.random() < plan.transposition[2]:
        moved = _below(len(genes), random)
        for number in range(moved, 0, -1):
            _swap(genes[number], genes[number - 1], 0, genes.shape[1])


@allocating
def _swap(first: Integers, second: Integers, start: int, stop: int) -> None:
    for position in range(start, stop):
        first[position], second[position] = second[position], first[position]


@allocating
def recombine(plan: Plan, first: Integers, second: Integers, random: Any) -> None:
    a, b, length = first.reshape(-1), second.reshape(-1), first.shape[1]
    if random.random() < plan.recombination[0]:
        _swap(a, b, _below(len(a), random), len(a))
    if random.random() < plan.recombination[1]:
        one, other = _below(len(a), random), _below(len(a), random)
        _swap(a, b, min(one, other), max(one, other))
    if random.random() < plan.recombination[2]:
        start = length * _below(len(first), random)
        _swap(a, b, start, start + length)


@allocating
def evolve(
    plan: Plan,
    task: Task,
    population: Integers,
    constants: Floats,
    generations: int,
    price: float,
    random: Any,
) -> tuple[int, float]:
    """Leave the best individual first. Give the generations run, and its fitness.

    In the end each symbol in use costs `price` of fitness. The run ends early at a fitness of 1.
    """
    count, genes, length = population.shape
    for each, gene, position in np.ndindex(count, genes, length):
        population[each, gene, position] = _symbol(plan, position, random)
    scores, sizes = np.empty(count), np.zeros(count, np.int32)
    generation = 0
    while True:
        scores[:] = np.nan
        evaluate(plan, task, population, constants, scores, sizes)
        priced = generation >= FREE_SHARE * generations
        merit = scores - priced * price * sizes + (scores >= 1)
        # Among equals the latest wins, which lets the elite drift.
        order = np.argsort(merit, kind="mergesort")
        best = order[-1]
        if scores[best] >= 1 or generation == generations:
            population[0], constants[0] = population[best], constants[best]
            return generation, scores[best]
        # The wheel's shares go by rank, so that they do not depend on the scale of the error.
        chosen = order[
            (random.random(count) ** (1 / (1 + SELECTION_POWER)) * count).astype(np.int64)
        ]
        chosen[0] = best
        population[:], constants[:] = population[chosen], constants[chosen]
        for each in range(1, count):
            _mutate(plan, population[each], constants[each], random)
            transpose(plan, population[each], random)
        for each in range(1, count - 1, 2):
            recombine(plan, population[each], population[each + 1], random)
        generation += 1
