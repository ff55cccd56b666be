"""From an XCS population to a few rules that a person can read."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, from_words, pack_rows, to_words, unpack_rows
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.rules import rule_search
from xcsfpga.rules.aggregation import MeanPayoff
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.rule_search import Rows, Standing
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

SAMPLE_ROWS = 20_000
RULES_FOR_A_CLASS, RULES_IN_ALL = 10, 40
# In rows put right: what a rule must earn, and what it pays for each test and each mismatch.
LEAST_GAIN, LEAST_GAIN_SHARE = 0.5, 0.0003
TEST_PRICE, MISMATCH_PRICE = 0.1, 0.05
# What an unmatched row is worth in each pass. Precise rules come first, and broad ones fill in.
UNMATCHED_WORTHS = (0.8, 0.5, 0.3, 0.3)
LEAST_PRECISION = 0.5
# So many of the population's most promising rules are improved for each place.
STARTS = 4


def default_max_rules(classes: int) -> int:
    return max(RULES_FOR_A_CLASS * classes, RULES_IN_ALL)


def compact(population: RuleSet, samples: Samples, max_rules: int | None = None) -> RuleSet:
    """A few of the population's rules, each refitted to the rows that the others leave.

    A rule's payoff becomes its smoothed precision, and all get the same weight.
    """
    most = max_rules or default_max_rules(len(population.classes))
    search, chosen = _Search(population, samples), list[_Choice]()
    for worth in UNMATCHED_WORTHS:
        for old in chosen[::-1]:
            chosen = [each for each in chosen if each is not old]
            chosen += search.best_beside(chosen, worth, old)
        while len(chosen) < most and (found := search.best_beside(chosen, worth)):
            chosen += found
        if search.all_right(chosen):
            break
    chosen.sort(key=lambda each: (-each.own, each.label, each.tests.tobytes()))
    return RuleSet.of(population, [each.rule() for each in chosen], MeanPayoff())


class _Choice(NamedTuple):
    tests: NDArray[np.bool_]
    label: int
    matches: Words
    own: int
    precision: float

    def rule(self) -> Clause:
        fails, passes = map(from_words, pack_rows([self.tests[0::2], self.tests[1::2]]))
        return Clause(fails | passes, passes, self.label, round(self.precision * PAYOFF_MAX))


class _Search:
    def __init__(self, population: RuleSet, samples: Samples) -> None:
        self._rows = rows = _as_sets(population, samples)
        self._count = _size(rows.everything)
        inputs = len(population.encoder.cuts)
        conditions = dict.fromkeys([*(rule[:2] for rule in population.rules), (0, 0)])
        answers = [
            to_words(part, inputs) for care, value in conditions for part in (care & ~value, value)
        ]
        tests = unpack_rows(np.array(answers), inputs).astype(bool).reshape(-1, 2, inputs)
        self._tests = tests.transpose(0, 2, 1).reshape(len(tests), -1).copy()
        self._lengths = self._tests.sum(axis=1)
        self._matches = np.array([rule_search.matching(rows, each) for each in self._tests])
        # A condition serves the class that it matches most, whatever XCS learned it for.
        counts = [np.bitwise_count(self._matches & each).sum(axis=1) for each in rows.of_class]
        self._labels = np.argmax(counts, axis=0).astype(np.int32)
        owners, words = np.nonzero(self._matches)
        self._words = words.copy(), np.searchsorted(owners, np.arange(len(tests) + 1))

    def best_beside(
        self, chosen: list[_Choice], worth: float, old: _Choice | None = None
    ) -> list[_Choice]:
        """The rule that adds most to these, if any adds enough. `old` wins a tie."""
        standing = self._standing(chosen, worth)
        gains = rule_search.gains(self._rows, standing, self._matches, self._labels, *self._words)
        promising = np.argsort(TEST_PRICE * self._lengths - gains, kind="stable")[:STARTS]
        starts = [(old.tests.copy(), old.label)] if old else []
        starts += [(self._tests[each].copy(), int(self._labels[each])) for each in promising]
        # The population may have no good rule for the rows that are still not right.
        wrong = np.bitwise_count(self._rows.of_class & ~standing.right).sum(axis=1)
        needy = np.argsort(-wrong.astype(int), kind="stable")[: np.count_nonzero(wrong)].tolist()
        covers = ((rule_search.cover(self._rows, standing, label), label) for label in needy)
        starts += islice(covers, 1)
        least = max(LEAST_GAIN, LEAST_GAIN_SHARE * self._count) if chosen else rule_search.NO_GAIN
        found = self._best_from(starts, standing, least)
        while not found and not old and (cover := next(covers, None)):
            found = self._best_from([cover], standing, least)
        return found

    def _best_from(
        self, starts: list[tuple[NDArray[np.bool_], int]], standing: Standing, least: float
    ) -> list[_Choice]:
        climbed = [rule_search.climb(self._rows, standing, *start) for start in starts]
        best = int(np.argmax(np.round(climbed, 6)))
        return [self._choice(*starts[best])] if climbed[best] > least else []

    def all_right(self, chosen: list[_Choice]) -> bool:
        return _size(self._standing(chosen, 0).right) == self._count

    def _standing(self, chosen: list[_Choice], worth: float) -> Standing:
        precisions = np.array([each.precision for each in chosen], float)
        order = np.argsort(-precisions, kind="stable").astype(np.int32)
        matches = np.array([each.matches for each in chosen], np.uint64)
        labels = np.array([each.label for each in chosen], np.int32)
        of_class = self._rows.of_class
        taken, right = rule_search.rank(
            matches.reshape(-1, of_class.shape[1]), of_class, labels, order
        )
        return Standing(
            1 - precisions[order],
            taken,
            right,
            worth,
            max(worth, LEAST_PRECISION),
            TEST_PRICE,
            MISMATCH_PRICE,
        )

    def _choice(self, tests: NDArray[np.bool_], label: int) -> _Choice:
        matches = rule_search.matching(self._rows, tests)
        own = _size(matches & self._rows.of_class[label])
        precision = rule_search.smoothed_precision(own, _size(matches))
        return _Choice(tests, label, matches, own, precision)


def _as_sets(population: RuleSet, samples: Samples) -> Rows:
    drawn = np.random.RandomState(0).permutation(len(samples.labels))[:SAMPLE_ROWS]
    # With like rows side by side, a rule's rows lie in few words.
    drawn = drawn[np.lexsort([*samples.situations[drawn].T, samples.labels[drawn]])]
    cuts, labels = population.encoder.cuts, samples.labels[drawn]
    bits = unpack_rows(samples.situations[drawn], len(cuts)).T.astype(bool)
    return Rows(
        pack_rows(np.stack([~bits, bits], axis=1).reshape(-1, len(labels))),
        pack_rows(labels == np.arange(len(population.classes))[:, None]),
        pack_rows(np.ones((1, len(labels)), bool))[0],
        np.repeat([cut.column for cut in cuts], 2).astype(np.int32),
    )


def _size(rows: Words) -> int:
    return int(np.bitwise_count(rows).sum())
