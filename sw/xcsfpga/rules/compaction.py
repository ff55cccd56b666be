"""From an XCS population to a scorecard: a few rules whose points add up."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xcsfpga.bits import Integers, Words, unpack_rows
from xcsfpga.formats import MAX_TESTS
from xcsfpga.rules import rule_search
from xcsfpga.rules.aggregation import SumOfPoints
from xcsfpga.rules.clause import Clause, condition_words
from xcsfpga.rules.losses import ClassLoss, Draft, NumberLoss
from xcsfpga.rules.payoff_scale import Floats
from xcsfpga.rules.rule_search import Limits, Rows
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples

RULES_FOR_A_CLASS, RULES_IN_ALL = 10, 40
# With more rows, a sum of slopes could overflow. Fewer count as so many, or no rule would pay.
MOST_ROWS, FEWEST_ROWS = 30_000, 128
# A rule matches this many rows, unless its class has fewer, or that is over this share of all.
LEAST_SUPPORT, LEAST_SUPPORT_SHARE = 10, 1 / 8
RULE_PRICE = 1.5
# A search may start from so many of each class's strongest rules.
SEEDS = 128
# Each pass picks more rules than may stay, since a later one can make an earlier one needless.
PASSES, SURPLUS = 3, 1.2
# In a pass, a class gets no more rules once so many searches have found none.
MOST_MISSES = 2
# The log odds that a new rule is expected to get.
FIRST_GUESS = 1.0
# A scorecard's point is as much as so many of a population's.
POINT_WORTH = 30


def default_max_rules(classes: int) -> int:
    return max(RULES_FOR_A_CLASS * classes, RULES_IN_ALL)


def compact(
    population: RuleSet,
    samples: Samples,
    max_rules: int | None = None,
    max_tests: int | None = None,
    weights: Floats | None = None,
) -> RuleSet:
    """A scorecard for these rows, not yet counted, with its most useful rules first.

    `weights` has one for each row. The result depends on nothing but the arguments.
    """
    weights = np.ones(len(samples.labels)) if weights is None else weights
    empty = RuleSet.of(population, [], SumOfPoints(POINT_WORTH))
    if not len(rows := np.flatnonzero(weights)):
        return empty
    if len(rows) > MOST_ROWS:
        rows = np.random.RandomState(0).permutation(rows)[:MOST_ROWS]
    card = _Scorecard(population, samples.take(rows), weights[rows], max_tests or MAX_TESTS)
    most = max_rules or default_max_rules(population.actions)
    if not population.scale and most > 2 * population.actions:
        card.favour_common_classes()
    for _ in range(PASSES):
        card.grow(max(math.ceil(SURPLUS * most), population.actions))
        card.loss.review_prices()
        card.refit()
        card.revise()
        card.refit(most)
    card.revise()
    card.refit()
    card.refit()
    chosen = sorted(card.rules.values(), key=lambda rule: (bool(len(rule.tests)), -rule.worth))
    points, fallback = card.loss.rounded(chosen)
    rules = (rule.clause(own) for rule, own in zip(chosen, points, strict=True) if own)
    return replace(empty, rules=tuple(rules), fallback=fallback)


def _worth(rule: Draft) -> float:
    return rule.worth


class _Seeds(NamedTuple):
    """The population's conditions for one class."""

    tests: list[Integers]
    matches: Words
    lengths: Floats  # infinite once a search has started there


class _Scorecard:
    def __init__(
        self, population: RuleSet, samples: Samples, weights: Floats, max_tests: int
    ) -> None:
        labels, scale, actions = samples.labels, population.scale, population.actions
        weights = weights * max(len(labels), FEWEST_ROWS) / weights.sum()
        self.rules: dict[tuple[int, ...], Draft] = {}
        self.loss = (
            NumberLoss(labels, weights, scale) if scale else ClassLoss(labels, weights, actions)
        )

        self._rows = Rows.of(samples.situations, population.inputs)
        least = min(LEAST_SUPPORT, math.ceil(LEAST_SUPPORT_SHARE * len(labels)))
        sizes = np.bincount(population.class_of(labels), minlength=actions).tolist()
        self._limits = [Limits(max_tests, min(least, size)) for size in sizes]

        # A population for classes comes in order, unless it has points.
        strongest = sorted(
            population.rules, key=lambda rule: (-abs(rule.points), -rule.weight if scale else 0)
        )
        by_class: list[list[Clause]] = [[] for _ in sizes]
        for rule in strongest:
            by_class[rule.action].append(rule)
        self._seeds = [self._as_seeds(own[:SEEDS]) for own in by_class]

    def favour_common_classes(self) -> None:
        """By rules with no tests. They are worth their places unless there are very few."""
        for action in range(len(self._seeds)):
            if (rule := self._fitted(self._blank(action))).worth > 0:
                self._put(rule)

    def grow(self, most: int) -> None:
        """Add rules while they pay, each for the class whose last one paid best."""
        hopes = dict.fromkeys(range(len(self._seeds)), math.inf)
        misses = [0] * len(hopes)
        while hopes and len(self.rules) < most:
            action = max(hopes, key=hopes.__getitem__)
            rule = self._new_rule(action)
            hopes[action] = rule.worth
            misses[action] += rule.worth <= 0 or rule.key in self.rules
            if misses[action] == MOST_MISSES:
                del hopes[action]
            if rule.worth > 0:
                self._put(rule)

    def refit(self, most: float = math.inf) -> None:
        """Move all points at once, by a step of Newton's method, and drop the rules that can go.

        A rule can go if the others make up for it at less than its price, or if there are too many.
        """
        if not (rules := list(self.rules.values())):
            return
        old = np.array([rule.points for rule in rules])
        slopes, curvatures = self.loss.parabola(rules)
        inverse, kept = np.linalg.inv(curvatures), np.ones(len(rules), bool)
        # A parabola understates what a sure rule is worth, so `revise` judges the close cases.
        # Where there are too many, the gains that it found correct the parabola's.
        new, prices = old + inverse @ slopes, np.array(list(map(self._price, rules))) / 2
        sureness = np.ones(len(rules))
        if len(rules) > most:
            gains = np.array([rule.worth + self._price(rule) for rule in rules])
            sureness = np.maximum(2 * gains / (old**2 * curvatures.diagonal()), 1)
        while kept.any():
            worths = sureness * new**2 / (2 * np.where(kept, inverse.diagonal(), 1)) - prices
            # Points that would pass through 0 go first, in the order in which they reach it.
            worths = np.where(new * old > 0, worths, new / old - prices.max())
            least = int(np.argmin(np.where(kept, worths.round(6), np.inf)))
            if worths[least] > 0 and kept.sum() <= most:
                break
            shift, kept[least] = inverse[least] / inverse[least, least], False
            new, inverse = new - shift * new[least], inverse - np.outer(shift, inverse[least])
        self.rules = {}
        for rule, stays, points, worth in zip(rules, kept, new, worths, strict=True):
            self.loss.add(rule.action, rule.rows, stays * points - rule.points)
            if stays:
                self.rules[rule.key] = rule._replace(points=points, worth=round(worth, 6))

    def revise(self) -> None:
        """Each rule in turn gets the best tests beside the others, or goes if it no longer pays."""
        for key in list(self.rules):
            rule = self.rules.pop(key)
            self.loss.add(rule.action, rule.rows, -rule.points)
            rule = self._fitted(rule)
            # A rule with no tests stays so. It is the base from which the others are read.
            if len(rule.tests):
                climbed = self._climbed(rule, self.loss.slopes(rule.action, rule.points))
                if climbed.key != key:
                    rule = max(rule, self._fitted(climbed), key=_worth)
            if rule.worth > 0:
                self._put(rule)

    def _new_rule(self, action: int) -> Draft:
        """The better of what can be made from no tests, and from the most promising seed."""
        slopes, seeds = self.loss.slopes(action, FIRST_GUESS), self._seeds[action]
        starts = [self._blank(action)]
        if np.isfinite(seeds.lengths).any():
            gains = rule_search.gains(self.loss.prices, slopes, seeds.matches)
            best = int(np.argmax(gains - self.loss.prices.test * seeds.lengths))
            starts.append(starts[0]._replace(tests=seeds.tests[best]))
            seeds.lengths[best] = np.inf
        return max((self._fitted(self._climbed(start, slopes)) for start in starts), key=_worth)

    def _blank(self, action: int) -> Draft:
        return Draft(np.empty(0, np.int32), action, np.arange(len(self._rows.answers)), FIRST_GUESS)

    def _climbed(self, rule: Draft, slopes: Integers) -> Draft:
        limits = self._limits[rule.action]
        tests, rows = rule_search.climb(self._rows, self.loss.prices, limits, slopes, rule.tests)
        return rule._replace(tests=tests, rows=rows)

    def _fitted(self, rule: Draft) -> Draft:
        points, gain = self.loss.best_points(rule)
        # Rounded, so that equal worths are equal however they were reached.
        return rule._replace(points=points, worth=round(gain - self._price(rule), 6))

    def _price(self, rule: Draft) -> float:
        return RULE_PRICE + self.loss.prices.test * len(rule.tests)

    def _put(self, rule: Draft) -> None:
        """A rule joins its twin, if it has one."""
        self.loss.add(rule.action, rule.rows, rule.points)
        if twin := self.rules.get(key := rule.key):
            rule = twin._replace(points=twin.points + rule.points, worth=twin.worth + rule.worth)
        self.rules[key] = rule

    def _as_seeds(self, rules: list[Clause]) -> _Seeds:
        inputs = len(self._rows.passing) // 2
        care, value = (unpack_rows(each, inputs) for each in condition_words(rules, inputs))
        numbers = 2 * np.arange(inputs, dtype=np.int32) + value
        tests = [own[cared] for own, cared in zip(numbers, care.astype(bool), strict=True)]
        matches = np.empty((len(rules), self._rows.passing.shape[1]), np.uint64)
        for index, own in enumerate(tests):
            matches[index] = rule_search.passing_all(self._rows, own)
        return _Seeds(tests, matches, care.sum(axis=1, dtype=float))
