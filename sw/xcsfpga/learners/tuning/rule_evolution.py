"""The GA whose individual is a whole rule set. A set of rows is a bit for each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words, pack_rows
from xcsfpga.learners.tuning.intervals import IntervalRule, Levels
from xcsfpga.reference.compiled import allocating, count_ones

# A bound costs this share of a rule's price.
BOUND_PRICE = 0.2
CROSSOVER_CHANCE = 0.5
MOST_MUTATIONS = 3


class RowIndex(NamedTuple):
    at_least: Words  # [attribute, level, word]
    of_class: Words  # [class, word]
    tops: Levels
    total: int


def index_rows(levels: Levels, labels: Integers, tops: Levels) -> RowIndex:
    steps = np.arange(tops.max() + 2)[:, None]
    at_least = np.array([pack_rows(column >= steps) for column in levels.T])
    of_class = pack_rows(labels == np.arange(labels.max() + 1)[:, None])
    return RowIndex(at_least, of_class, tops, len(labels))


@allocating
def fitness(
    rows: RowIndex, bounds: Levels, active: NDArray[np.bool_], labels: Integers, price: float
) -> float:
    """(matches - mismatches - prices) / rows. The most precise firing rule decides."""
    slots, words = np.flatnonzero(active), rows.of_class.shape[1]
    firing, precision = np.empty((len(slots), words), np.uint64), np.empty(len(slots))
    score = -price * len(slots)
    for index, slot in enumerate(slots):
        firing[index] = rows.at_least[0, 0]
        for attribute in range(len(rows.tops)):
            lowest, highest = bounds[slot, attribute, 0], bounds[slot, attribute, 1]
            if lowest > 0 or highest < rows.tops[attribute]:
                score -= price * BOUND_PRICE * ((lowest > 0) + (highest < rows.tops[attribute]))
                for word in range(words):
                    firing[index, word] &= (
                        rows.at_least[attribute, lowest, word]
                        & ~rows.at_least[attribute, highest + 1, word]
                    )
        fired = right = 0
        for word in range(words):
            fired += count_ones(firing[index, word])
            right += count_ones(firing[index, word] & rows.of_class[labels[slot], word])
        precision[index] = (right + 1) / (fired + 2)
    undecided = rows.at_least[0, 0].copy()
    for index in np.argsort(-precision, kind="mergesort"):
        for word in range(words):
            decided = firing[index, word] & undecided[word]
            correct = decided & rows.of_class[labels[slots[index]], word]
            score += 2 * count_ones(correct) - count_ones(decided)
            undecided[word] &= ~decided
    return float(score / rows.total)


def evolve(
    rows: RowIndex,
    sources: Sequence[Sequence[IntervalRule]],
    size: int,
    generations: int,
    price: float,
    seed: int,
) -> list[IntervalRule | None]:
    """Give each of the sources' rules as it ends up in the best set, or None if it is dropped."""
    random = np.random.default_rng(seed)
    pool = [rule for source in sources for rule in source]
    labels = np.array([rule.label for rule in pool], np.int32)
    origin = np.repeat(np.arange(len(sources)), [len(source) for source in sources])
    start = np.array([np.transpose([rule.lowest, rule.highest]) for rule in pool], np.int16)
    # Each source alone, and all of them pooled.
    turns = np.arange(size)[:, None] % (len(sources) + 1)
    bounds, active = np.array([start] * size), (origin == turns) | (turns == len(sources))
    best = _generations(rows, bounds, active, labels, price, generations, random)
    lowest, highest = bounds[best].transpose(2, 0, 1).tolist()
    return [
        IntervalRule(tuple(low), tuple(high), rule.label) if kept else None
        for rule, low, high, kept in zip(pool, lowest, highest, active[best], strict=True)
    ]


@allocating
def _generations(
    rows: RowIndex,
    bounds: Levels,
    active: NDArray[np.bool_],
    labels: Integers,
    price: float,
    generations: int,
    random: np.random.Generator,
) -> int:
    """A child replaces the worse of two, so the best is never lost. Give the best one's index."""
    size, slots = active.shape
    scores = np.empty(size)
    for each in range(size):
        scores[each] = fitness(rows, bounds[each], active[each], labels, price)
    for _ in range(generations * size):
        first, loser, mate = random.integers(0, size, 3)
        if scores[loser] > scores[first]:
            first, loser = loser, first
        child, on = bounds[first].copy(), active[first].copy()
        if random.random() < CROSSOVER_CHANCE:
            # Only like rules mate: those in the same slot, which have the same class.
            for slot in range(slots):
                if random.random() < 0.2:
                    child[slot] = bounds[mate, slot]
                    on[slot] = active[mate, slot]
        for _ in range(1 + int(random.random() * MOST_MUTATIONS)):
            _mutate(child, on, rows.tops, random)
        score = fitness(rows, child, on, labels, price)
        if score >= scores[loser]:
            bounds[loser], active[loser], scores[loser] = child, on, score
    return np.argmax(scores)  # type: ignore[return-value]


@allocating
def _mutate(
    bounds: Levels, active: NDArray[np.bool_], tops: Levels, random: np.random.Generator
) -> None:
    """Switch a rule on or off, or move or drop one of a working rule's bounds."""
    working = np.flatnonzero(active)
    if random.random() < 0.3 or not len(working):
        slot = random.integers(0, len(active))
        active[slot] = not active[slot]
        return
    rule = bounds[working[random.integers(0, len(working))]]
    tested = np.flatnonzero((rule[:, 0] > 0) | (rule[:, 1] < tops))
    attribute = random.integers(0, len(tops))
    if len(tested) and random.random() < 0.7:
        attribute = tested[random.integers(0, len(tested))]
    if random.random() < 0.3:
        rule[attribute, 0], rule[attribute, 1] = 0, tops[attribute]
    elif random.random() < 0.5:
        rule[attribute, 0] = random.integers(0, rule[attribute, 1] + 1)
    else:
        rule[attribute, 1] = random.integers(rule[attribute, 0], tops[attribute] + 1)
