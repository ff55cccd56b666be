"""Equivalence classes, and the search for a few attributes that are enough."""

import random
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.learners.rough_sets.annealing import Landscape, State, anneal
from xcsfpga.learners.rough_sets.thresholds import Losses
from xcsfpga.reference.compiled import allocating

METHODS = ("annealing", "heuristic")
# A tiny cost for each attribute, in rows, so that the smallest of equally costly sets wins.
TIE_BREAK = 1e-6

# From the [equivalence class, label] counts to a cost, in rows.
Criterion = Callable[[NDArray[np.int64]], float]


@allocating
def class_counts(codes: Integers, chosen: NDArray[np.int64], labels: Integers) -> NDArray[np.int64]:
    """How many rows of each label agree on the chosen attributes. `codes` is [attribute, row]."""
    groups, count = np.zeros(len(labels), np.int64), 1
    for attribute in chosen:
        width = codes[attribute].max() + 1
        renamed, count = np.full(count * width, -1, np.int32), 0
        for row in range(len(labels)):
            key = groups[row] * width + codes[attribute, row]
            if renamed[key] < 0:
                renamed[key] = count
                count += 1
            groups[row] = renamed[key]
    counts = np.zeros((count, labels.max() + 1), np.int64)
    for row in range(len(labels)):
        counts[groups[row], labels[row]] += 1
    return counts


def outside_positive_region(counts: NDArray[np.int64]) -> float:
    sizes = counts.sum(axis=1)
    return float(sizes[counts.max(axis=1) < sizes].sum())


def decision_cost(losses: Losses) -> Criterion:
    """The loss of the best decision on each equivalence class's commonest label."""

    def cost(counts: NDArray[np.int64]) -> float:
        sizes = counts.sum(axis=1)
        return float(losses.risks(counts.max(axis=1) / sizes).min(axis=0) @ sizes)

    return cost


@allocating
def held_out_cost(counts: NDArray[np.int64]) -> float:
    """The squared error with which each row is predicted by the others of its equivalence class."""
    prior, cost = counts.sum(axis=0) / counts.sum(), 0.0
    for group in counts:
        size, square = group.sum(), 0.0
        for label in range(len(group)):
            square += (group[label] + prior[label]) ** 2
        for label in range(len(group)):
            others = group[label] - 1 + prior[label]
            cost += group[label] * (1 - 2 * others / size + (square - 2 * others - 1) / size**2)
    return cost / 2


class ReductSearch(Landscape):
    """A state is a sorted tuple of attributes. Each one costs `price` rows."""

    def __init__(
        self, codes: Integers, labels: Integers, criterion: Criterion, price: float = TIE_BREAK
    ) -> None:
        super().__init__()
        self.codes, self.labels = np.ascontiguousarray(codes, np.int32), np.array(labels, np.int32)
        self.criterion, self.price = criterion, price
        self.attributes = range(len(codes))
        self.temperature = max(0.02 * self.cost(()), TIE_BREAK)

    def evaluate(self, state: State) -> float:
        counts = class_counts(self.codes, np.array(state, np.int64), self.labels)
        return round(self.criterion(counts), 7) + self.price * len(state)

    def start(self, rng: random.Random) -> State:
        size = rng.randint(1, min(len(self.attributes), 12))
        return tuple(sorted(rng.sample(self.attributes, size)))

    def move(self, state: State, rng: random.Random) -> State:
        dropped = {rng.choice(state)} if state and rng.random() < 0.7 else set()
        toggled = {rng.choice(self.attributes)} if not dropped or rng.random() < 0.7 else set()
        return tuple(sorted((set(state) - dropped) ^ toggled))

    def neighbours(self, state: State) -> Sequence[State]:
        return [tuple(sorted(set(state) ^ {attribute})) for attribute in self.attributes]

    def heuristic(self) -> State:
        """Add the best attribute until the set is as good as all of them. Drop spare ones."""
        state: State = ()
        goal = self.cost(tuple(self.attributes))
        while self.cost(state) > goal:
            larger = (each for each in self.neighbours(state) if len(each) > len(state))
            state = min(larger, key=self.cost)
        return self.descend(state)

    def solve(self, method: str, seed: int, n_jobs: int | None = None) -> State:
        """The cheapest set that is found. It has at least one attribute, even if none helps."""
        found = [self.heuristic()]
        if method == "annealing":
            found.append(anneal(self, seed, n_jobs=n_jobs))
        return min(found, key=self.cost) or min(self.neighbours(()), key=self.cost)
