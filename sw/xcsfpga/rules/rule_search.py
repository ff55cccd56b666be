"""Judging and improving one rule among others, on rows that are held as sets of bits.

A row goes to the most precise rule that matches it. A rule gains the rows that it puts right, and
loses those that it puts wrong.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.reference.compiled import allocating, count_ones

Floats = NDArray[np.float64]
NO_GAIN = -1e18
# How far along its column a test may move at once.
REACH = 6


class Rows(NamedTuple):
    """A test is a number: twice its input, plus the answer that it asks for."""

    passing: Words  # [test, word]
    of_class: Words  # [class, word]
    everything: Words
    columns: Integers  # of each test


class Standing(NamedTuple):
    """What the chosen rules make of the rows, and the prices, in rows, that another must pay."""

    imprecisions: Floats  # 1 less each precision, rising
    taken: Words  # [n, word]: the rows that the n most precise rules match
    right: Words
    unmatched_worth: float  # beside 1 for a right row and 0 for a wrong one
    least_precision: float
    test_price: float
    mismatch_price: float  # for each row of another class that it matches, decisive or not


@allocating
def smoothed_precision(own: int, matched: int) -> float:
    return (own + 1) / (matched + 2)


@allocating
def rank(matches: Words, of_class: Words, labels: Integers, order: Integers) -> tuple[Words, Words]:
    """`taken` and `right`, for rules in this order."""
    taken = np.zeros((len(order) + 1, of_class.shape[1]), np.uint64)
    right = np.zeros(of_class.shape[1], np.uint64)
    for place, rule in enumerate(order):
        for word in range(len(right)):
            matched = matches[rule, word]
            right[word] |= matched & ~taken[place, word] & of_class[labels[rule], word]
            taken[place + 1, word] = taken[place, word] | matched
    return taken, right


@allocating
def _count(rows: Words, passing: Words, wanted: Words, words: NDArray[np.intp]) -> tuple[int, int]:
    """The wanted rows among `rows & passing`, and all of those."""
    matched = own = 0
    for word in words:
        both = rows[word] & passing[word]
        matched += count_ones(both)
        own += count_ones(both & wanted[word])
    return own, matched


@allocating
def _gain_at(
    standing: Standing, rows: Words, passing: Words, wanted: Words, words: NDArray[np.intp]
) -> float:
    """The gain of a rule that matches `rows & passing`, all of which lie in these words."""
    own, matched = _count(rows, passing, wanted, words)
    precision = smoothed_precision(own, matched)
    if precision <= standing.least_precision or not own:
        return NO_GAIN
    place = np.searchsorted(standing.imprecisions, 1 - precision, side="right")
    taken, right, last = standing.taken, standing.right, len(standing.imprecisions)
    won = unmatched = 0
    for word in words:
        decided = rows[word] & passing[word] & ~taken[place, word]
        won += count_ones(decided & wanted[word]) - count_ones(decided & right[word])
        unmatched += count_ones(decided & ~taken[last, word])
    return won - standing.unmatched_worth * unmatched - standing.mismatch_price * (matched - own)


@allocating
def gains(
    rows: Rows,
    standing: Standing,
    matches: Words,
    labels: Integers,
    words: NDArray[np.intp],
    starts: NDArray[np.intp],
) -> Floats:
    """For many rules, before the price of their tests. Rule n's words begin at `starts[n]`."""
    found = np.empty(len(labels))
    for rule in range(len(labels)):
        own_words = words[starts[rule] : starts[rule + 1]]
        wanted = rows.of_class[labels[rule]]
        found[rule] = _gain_at(standing, matches[rule], rows.everything, wanted, own_words)
    return found


@allocating
def matching(rows: Rows, tests: NDArray[np.bool_]) -> Words:
    matched = rows.everything.copy()
    for test in range(len(tests)):
        if tests[test]:
            for word in range(len(matched)):
                matched[word] &= rows.passing[test, word]
    return matched


@allocating
def climb(rows: Rows, standing: Standing, tests: NDArray[np.bool_], label: int) -> float:
    """Drop, move or add the test that gains most, until none does. Returns the rule's gain."""
    wanted, price = rows.of_class[label], standing.test_price
    while True:
        matched, present = matching(rows, tests), np.flatnonzero(tests)
        words = np.flatnonzero(matched)
        gain = _gain_at(standing, matched, rows.everything, wanted, words)
        best, dropped, added = gain + 1e-6, -1, -1
        for old in map(int, present):
            tests[old] = False
            wider = matching(rows, tests)
            tests[old], more = True, np.flatnonzero(wider)
            after = _gain_at(standing, wider, rows.everything, wanted, more) + price
            if after > best:
                best, dropped, added = after, old, -1
            for new in range(old - 2 * REACH, old + 2 * REACH + 1, 2):
                if 0 <= new < len(tests) and rows.columns[new] == rows.columns[old]:
                    after = _gain_at(standing, wider, rows.passing[new], wanted, more)
                    if after > best:
                        best, dropped, added = after, old, new
        for new in range(len(tests) if dropped < 0 else 0):
            after = _gain_at(standing, matched, rows.passing[new], wanted, words) - price
            if after > best:
                best, added = after, new
        if dropped < 0 and added < 0:
            return gain - price * len(present)
        if dropped >= 0:
            tests[dropped] = False
        if added >= 0:
            tests[added] = True


@allocating
def cover(rows: Rows, standing: Standing, label: int) -> NDArray[np.bool_]:
    """Tests that part a class's rows that are not yet right from other classes, by FOIL's gain."""
    tests = np.zeros(len(rows.passing), np.bool_)
    wanted = rows.of_class[label] & ~standing.right
    matched = wanted | (rows.everything & ~rows.of_class[label])
    while True:
        words, best, added = np.flatnonzero(matched), 1e-9, -1
        before = smoothed_precision(*_count(matched, rows.everything, wanted, words))
        for test in range(len(tests)):
            own, count = _count(matched, rows.passing[test], wanted, words)
            gain = own * np.log(smoothed_precision(own, count) / before)
            if gain > best:
                best, added = gain, test
        if added < 0:
            return tests
        tests[added] = True
        matched &= rows.passing[added]
