"""From a regressor's population to a few rules that a person can read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import unpack_rows
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.payoff_scale import Floats
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

DEFAULT_MAX_RULES = 40
SAMPLE_ROWS = 4000
# So many of the population's best rules are candidates, and so many are improved for each place.
CANDIDATES, STARTS = 600, 3
PASSES, REFITS = 2, 20
# In mean squared errors of the rules so far: what a rule must earn, and what it pays for a test.
RULE_PRICE, TEST_PRICE = 8, 6
# A value counts as if this many more rows had the mean target, so that no rule fits a row or two.
PRIOR_ROWS = 0.1

Mask = NDArray[np.bool_]
# Test 2i holds where input i is 0, and test 2i + 1 where it is 1.
Tests = tuple[int, ...]


class _Choice(NamedTuple):
    tests: Tests
    matches: Mask
    payoff: float

    def rule(self) -> Clause:
        return Clause(
            care=sum(1 << test // 2 for test in self.tests),
            value=sum(test % 2 << test // 2 for test in self.tests),
            payoff=round(self.payoff),
        )


def compact_values(population: RuleSet, samples: Samples, max_rules: int | None) -> RuleSet:
    """A few of the population's rules, refitted so that their plain mean errs least."""
    search, chosen = _Search(population, samples), list[_Choice]()
    for _ in range(PASSES):
        for old in chosen[::-1]:
            chosen = [each for each in chosen if each is not old]
            chosen += search.best_beside(chosen, old)
        while len(chosen) < (max_rules or DEFAULT_MAX_RULES) and (
            found := search.best_beside(chosen)
        ):
            chosen = search.refitted(chosen + found, 1)
        chosen = search.refitted(chosen, REFITS)
    chosen.sort(key=lambda each: (-each.matches.sum(), each.tests))
    rules, fallback = tuple(each.rule() for each in chosen), round(search.fallback(chosen))
    return replace(population, rules=rules, fallback=fallback, support=(), errors=())


class _Search:
    def __init__(self, population: RuleSet, samples: Samples) -> None:
        samples = samples.take(
            np.random.RandomState(0).permutation(len(samples.labels))[:SAMPLE_ROWS]
        )
        inputs = len(population.encoder.cuts)
        bits = unpack_rows(samples.situations, inputs).astype(bool)
        self._payoffs = samples.labels.astype(float)
        self._bits, self._mean = bits.astype(float), float(self._payoffs.mean())
        self._passes = np.stack([~bits.T, bits.T], axis=1).reshape(-1, len(bits))  # [test, row]
        self._candidates = [
            tuple(2 * i + (rule.value >> i & 1) for i in range(inputs) if rule.care >> i & 1)
            for rule in population.rules[:CANDIDATES]
        ] + [()]
        self._matches = np.array(list(map(self._matching, self._candidates)), float)

    def fallback(self, chosen: Sequence[_Choice]) -> float:
        """The mean of the rows that no rule matches, or of all if there are none."""
        left = self._payoffs[self._sums(chosen)[1] == 0]
        return float((left if len(left) else self._payoffs).mean())

    def best_beside(self, chosen: list[_Choice], old: _Choice | None = None) -> list[_Choice]:
        """The rule that adds most to these, if any adds enough."""
        terms, error = self._terms(chosen)
        # A step of payoff is the least error worth paying for.
        price = max(error, 1)
        promising = np.argsort(-self._gains(self._matches @ terms), kind="stable")[:STARTS]
        starts = [old.tests] if old else []
        starts += [*(self._candidates[each] for each in promising[: 1 if old else None]), ()]
        climbed = [self._climb(start, terms, TEST_PRICE * price) for start in starts]
        worth, tests = max(climbed, key=lambda each: each[0])
        if worth <= RULE_PRICE * price:
            return []
        matches = self._matching(tests)
        return [_Choice(tests, matches, float(self._best_payoffs(matches @ terms)))]

    def refitted(self, chosen: list[_Choice], rounds: int) -> list[_Choice]:
        """Each rule's payoff in turn becomes the best beside the others."""
        chosen, (total, count) = list(chosen), self._sums(chosen)
        for index in [*range(len(chosen))] * rounds:
            rows, old = chosen[index].matches, chosen[index].payoff
            share = 1 / count[rows]
            wanted = self._payoffs[rows] - (total[rows] - old) * share
            payoff = float(self._best_payoffs(np.array([0, wanted @ share, share @ share])))
            total[rows] += payoff - old
            chosen[index] = chosen[index]._replace(payoff=payoff)
        return chosen

    def _climb(self, tests: Tests, terms: Floats, price: float) -> tuple[float, Tests]:
        """Add, drop or replace a test at a time while that pays. Give the worth, and the tests."""
        while True:
            bases = [tests, *(tuple(t for t in tests if t != dropped) for dropped in tests)]
            within = np.array(list(map(self._matching, bases)))[:, None] * terms.T
            whole = within.sum(axis=2)[:, None]
            ones = (within.reshape(-1, len(terms)) @ self._bits).reshape(len(bases), 3, -1).mT
            added = np.stack([whole - ones, ones], axis=2).reshape(len(bases), -1, 3)
            # [base, test], where the last adds none.
            worths = self._gains(np.concatenate([added - (price, 0, 0), whole], axis=1))
            worths -= price * np.array(list(map(len, bases)))[:, None]
            base, test = map(int, np.unravel_index(worths.argmax(), worths.shape))
            if worths[base, test] <= worths[0, -1] + price / 10:
                return float(worths[0, -1]), tests
            tests = tuple(sorted({*bases[base], test} - {added.shape[1]}))

    def _matching(self, tests: Tests) -> Mask:
        return np.asarray(self._passes[list(tests)].all(axis=0))

    def _sums(self, chosen: Sequence[_Choice]) -> tuple[Floats, Floats]:
        """For each row, the sum of the matching rules' payoffs, and their number."""
        matches = np.array([each.matches for each in chosen], float).reshape(-1, len(self._payoffs))
        return np.array([each.payoff for each in chosen]) @ matches, matches.sum(axis=0)

    def _terms(self, chosen: Sequence[_Choice]) -> tuple[Floats, float]:
        """Each row's (a, b, c), and the mean squared error so far.

        If a new rule with the payoff p matches the row, its squared error falls by a + 2bp - cp².
        """
        total, count = self._sums(chosen)
        predicted = np.where(count > 0, total / np.maximum(count, 1), self.fallback(chosen))
        errors, share = (self._payoffs - predicted) ** 2, 1 / (count + 1)
        wanted = self._payoffs - total * share
        return np.column_stack([errors - wanted**2, wanted * share, share**2]), float(errors.mean())

    def _best_payoffs(self, sums: Floats) -> Any:
        b, c = sums[..., 1], sums[..., 2]
        return np.clip((b + PRIOR_ROWS * self._mean) / (c + PRIOR_ROWS), 0, PAYOFF_MAX)

    def _gains(self, sums: Floats) -> Any:
        """Rounded, so that equal gains are equal whatever the order in which they were summed."""
        (a, b, c), payoffs = np.moveaxis(sums, -1, 0), self._best_payoffs(sums)
        return np.round(a + 2 * b * payoffs - c * payoffs**2)
