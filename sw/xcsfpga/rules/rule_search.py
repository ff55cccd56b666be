"""Improving one rule's tests, on rows that are held as sets of bits.

Each row has a slope and a curvature, which say how its loss falls as points are added to it. With G
and H their sums over a rule's rows, the rule's best points gain about G² / 2H.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words, pack_rows, unpack_rows
from xcsfpga.reference.compiled import allocating, count_ones, trailing_zeros

Members = NDArray[np.intp]  # the numbers of some rows
# Slopes and curvatures are in fixed point, so that their sums are exact.
ONE = 1 << 14
# A rule pays this for each row too few, and more for a test too many, so it mends those first.
FINE = 1e6
NO_TEST = -1


class Rows(NamedTuple):
    """A test is a number: twice its input, plus the answer that it asks for."""

    answers: NDArray[np.int8]  # [row, input]: 0 or all ones, padded to fill whole vectors
    passing: Words  # [test, word]: the rows that pass it. `NO_TEST` has them all.

    @classmethod
    def of(cls, situations: Words, inputs: int) -> Self:
        answers = unpack_rows(situations, 64 * situations.shape[1]).view(np.int8)
        yes, everything = pack_rows(answers.T[:inputs]), pack_rows(np.ones((1, len(answers))))
        by_test = np.stack([yes ^ everything, yes], axis=1).reshape(-1, everything.size)
        return cls(-answers, np.vstack([by_test, everything]))


class Prices(NamedTuple):
    test: float
    points: float  # for each unit of them, so that weak evidence earns few
    damping: float  # added to H
    # For a number: H over all rows. Points may then be negative, and the base value moves too.
    whole_curvature: float


class Limits(NamedTuple):
    max_tests: int
    least_support: int


@allocating
def passing_all(rows: Rows, tests: Integers) -> Words:
    found: Words = rows.passing[NO_TEST].copy()
    for test in tests:
        for word in range(len(found)):
            found[word] &= rows.passing[test, word]
    return found


@allocating
def _members(found: Words) -> Members:
    listed, count = np.empty(64 * len(found), np.intp), 0
    for word in range(len(found)):
        left = found[word]
        while left:
            listed[count] = 64 * word + trailing_zeros(left)
            left &= left - np.uint64(1)
            count += 1
    return listed[:count]


@allocating
def _gain(prices: Prices, slope: int, curvature: int) -> float:
    pull, resistance = slope / ONE, curvature / ONE
    if prices.whole_curvature:
        pull, resistance = abs(pull), resistance * (1 - resistance / prices.whole_curvature)
    return max(pull - prices.points, 0) ** 2 / (2 * (resistance + prices.damping))


@allocating
def gains(prices: Prices, slopes: Integers, matches: Words) -> NDArray[np.float64]:
    """For many sets of rows. `slopes` is [row, slope or curvature]."""
    found = np.empty(len(matches))
    for index in range(len(matches)):
        slope = curvature = 0
        for row in _members(matches[index]):
            slope += slopes[np.uint32(row), 0]
            curvature += slopes[np.uint32(row), 1]
        found[index] = _gain(prices, slope, curvature)
    return found


@allocating
def _add_rows(rows: Rows, slopes: Integers, found: Words, sums: Integers) -> None:
    """Add to sums[slope or curvature, input] where the answer is 1. The last input is for all."""
    answers = rows.answers
    for row in _members(found):
        slope, curvature = slopes[row, 0], slopes[row, 1]
        for bit in range(answers.shape[1]):
            sums[0, bit] += slope & answers[row, bit]
            sums[1, bit] += curvature & answers[row, bit]
        sums[0, -1] += slope
        sums[1, -1] += curvature


@allocating
def _fine(rows: Rows, limits: Limits, found: Words, test: int) -> float:
    support = 0
    for word in range(len(found)):
        support += count_ones(found[word] & rows.passing[test, word])
    return FINE * max(limits.least_support - support, 0)


@allocating
def _length(test: int) -> float:
    """A "no" counts for a little more, so that `= c` takes the place of `!= a` and `!= b`."""
    return 0.0 if test == NO_TEST else 1.0 if test & 1 else 1 + 2**-12


@allocating
def climb(
    rows: Rows, prices: Prices, limits: Limits, slopes: Integers, tests: Integers
) -> tuple[Integers, Members]:
    """Add, drop or replace the test that gains most, until none does. Give the rule's rows too."""
    width = rows.answers.shape[1] + 1
    while True:
        matched, own = passing_all(rows, tests), np.zeros((2, width), np.int32)
        _add_rows(rows, slopes, matched, own)
        best, dropped, added, count = -np.inf, len(tests), NO_TEST, len(tests)
        # The first choice changes nothing, and so wins a tie.
        for place in range(count, -1, -1):
            kept = tests.copy()
            kept[place : place + 1] = NO_TEST
            wider, sums = passing_all(rows, kept), own.copy()
            _add_rows(rows, slopes, wider ^ matched, sums)
            length = 0.0
            for test in kept:
                length += _length(test)
            for test in range(NO_TEST, len(rows.passing) - 1):
                slope, curvature = sums[0, test >> 1], sums[1, test >> 1]
                if not test & 1:
                    slope, curvature = sums[0, -1] - slope, sums[1, -1] - curvature
                worth = _gain(prices, slope, curvature) - prices.test * (length + _length(test))
                worth -= FINE * len(slopes) * max(int(length + _length(test)) - limits.max_tests, 0)
                if worth > best and (worth := worth - _fine(rows, limits, wider, test)) > best:
                    best, dropped, added = worth, place, test
        if dropped == count and added == NO_TEST:
            return tests, _members(matched)
        changed = [tests[place] for place in range(count) if place != dropped]
        if added != NO_TEST:
            changed.append(np.int32(added))
        tests = np.array(changed, np.int32)
