"""How well a scorecard fits its rows so far, and what more points would do for them.

A loss is a negative log likelihood, and so are the gains and prices that go with it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.reference.compiled import allocating
from xcsfpga.rules.aggregation import POINTS_IN_A_LOG
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.payoff_scale import Floats, PayoffScale
from xcsfpga.rules.rule_search import ONE, Members, Prices

# Past these log odds, points cost no more each. Otherwise a sure rule would pay to be split in two.
MOST_DAMPED = 2.0
LEAST_DAMPING = 0.01
MOST_LOG_ODDS, NEWTON_STEPS, CLOSE_ENOUGH = 12.0, 30, 0.05
# The more rows stay in doubt, the more a test can gain by chance. Its price rises between these.
CLASS_TEST_PRICE, FEW_IN_DOUBT, MANY_IN_DOUBT = 0.5, 60, 540
# A number is not fitted more closely than this share of its standard deviation.
LEAST_NOISE = 0.03


class Draft(NamedTuple):
    """A rule whose tests and points may still change."""

    tests: Integers
    action: int
    rows: Members
    points: float
    worth: float = 0  # what it gains beside the others, less its price

    @property
    def key(self) -> tuple[int, ...]:
        return self.action, *sorted(self.tests.tolist())

    def clause(self, points: int) -> Clause:
        tests = [divmod(test, 2) for test in self.tests.tolist()]
        care = sum(1 << bit for bit, _ in tests)
        return Clause(care, sum(answer << bit for bit, answer in tests), self.action, points=points)


class ClassLoss:
    """Points are log odds: a class's probability goes with the exponential of their sum."""

    def __init__(self, labels: Integers, weights: Floats, classes: int) -> None:
        self.prices = Prices(CLASS_TEST_PRICE, points=0.5, damping=1.0, whole_curvature=0.0)
        self._weights = weights
        self._own = labels == np.arange(classes)[:, None]
        self._odds = np.ones(self._own.shape)
        self._totals = self._odds.sum(axis=0)

    def add(self, action: int, rows: Members, points: float) -> None:
        odds = self._odds[action]
        change = odds[rows] * math.expm1(points)
        odds[rows] += change
        self._totals[rows] += change

    def review_prices(self) -> None:
        self._totals = self._odds.sum(axis=0)  # free of the rounding errors that `add` leaves
        in_doubt = (self._weights * (1 - (self._odds * self._own).sum(axis=0) / self._totals)).sum()
        sizes = (self._own * self._weights).sum(axis=1)
        share_left = round(in_doubt / max(sizes.sum() - (sizes**2).sum() / sizes.sum(), 1), 3)
        rise = math.sqrt(np.clip(round(in_doubt), FEW_IN_DOUBT, MANY_IN_DOUBT) / FEW_IN_DOUBT)
        # It rises up to fivefold where the rules remove little of the doubt that guessing leaves.
        self.prices = self.prices._replace(test=CLASS_TEST_PRICE * max(rise, 7 * share_left - 2))

    def slopes(self, action: int, points: float) -> Integers:
        """Those of a parabola that is exact at 0 and around these points.

        Newton's, which is exact only around 0, misjudges a rule that has many.
        """
        shares, points = self._odds[action] / self._totals, max(points, CLOSE_ENOUGH)
        growth = 1 + shares * math.expm1(points)
        after = shares * math.exp(points) / growth
        curvatures = (after * points - np.log(growth)) * (2 / points**2)
        return _fixed(self._own[action] - after + curvatures * points, curvatures, self._weights)

    def best_points(self, rule: Draft) -> tuple[float, float]:
        """The points that gain most for a rule that is not in the scorecard, and that gain."""
        _, action, rows, near, _ = rule
        shares, weights = self._odds[action][rows] / self._totals[rows], self._weights[rows]
        own = (weights * self._own[action][rows]).sum() - self.prices.points
        return _best_log_odds(shares, weights, own, self._damping(rule), near)

    def parabola(self, rules: Sequence[Draft]) -> tuple[Floats, Floats]:
        """The slopes and the matrix of curvatures, for all the rules' points together."""
        shares, prices = self._odds / self._totals, self.prices
        slopes, curvatures = _sums(rules, self._own - shares, shares, self._weights, rivals=True)
        damped = [self._damping(rule) * min(rule.points, MOST_DAMPED) for rule in rules]
        slopes -= prices.points + np.array(damped)
        return slopes, curvatures + prices.damping * np.eye(len(rules))

    def rounded(self, rules: Sequence[Draft]) -> tuple[list[int], int]:
        """Whole points for each rule, and a fallback, which counting will replace."""
        return [round(rule.points * POINTS_IN_A_LOG) for rule in rules], 0

    def _damping(self, rule: Draft) -> float:
        """All rows bear out a rule with no tests, so it needs next to none."""
        return self.prices.damping if len(rule.tests) else LEAST_DAMPING


class NumberLoss:
    """The squared errors, over twice their mean so far. The base value is always the best one."""

    def __init__(self, labels: Integers, weights: Floats, scale: PayoffScale) -> None:
        self._weights, self._whole, self._scale = weights, float(weights.sum()), scale
        self.prices = Prices(
            test=2.5, points=2.0, damping=LEAST_DAMPING, whole_curvature=self._whole
        )
        self._base = float((labels * weights).sum() / self._whole)
        self._errors, self._least_noise = labels.astype(float) - self._base, 1.0
        self._least_noise = max(LEAST_NOISE * self._noise(), 1)

    def add(self, action: int, rows: Members, points: float) -> None:
        shift = points * self._weights[rows].sum() / self._whole
        self._errors[rows] -= points
        self._errors += shift
        self._base -= shift

    def review_prices(self) -> None:
        """They follow the noise by themselves."""

    def slopes(self, action: int, points: float) -> Integers:
        return _fixed(self._errors / self._noise(), 1, self._weights)

    def best_points(self, rule: Draft) -> tuple[float, float]:
        weights, noise = self._weights[rule.rows], self._noise()
        slope, weight = (self._errors[rule.rows] * weights).sum() / noise, weights.sum()
        pull = max(abs(slope) - self.prices.points, 0)
        points = pull / (weight * (1 - weight / self._whole) + self.prices.damping)
        return math.copysign(points * noise, slope), points * pull / 2

    def parabola(self, rules: Sequence[Draft]) -> tuple[Floats, Floats]:
        errors, noise = self._errors[None], self._noise()
        slopes, overlaps = _sums(rules, errors, np.ones_like(errors), self._weights, rivals=False)
        slopes -= self.prices.points * noise * np.sign([rule.points for rule in rules])
        overlaps -= np.outer(overlaps.diagonal(), overlaps.diagonal()) / self._whole
        return slopes / noise**2, (overlaps + self.prices.damping * np.eye(len(rules))) / noise**2

    def rounded(self, rules: Sequence[Draft]) -> tuple[list[int], int]:
        """In payoffs that are round numbers in the target's unit, well within the noise."""
        step = self._scale.step or 1
        unit, whole = 10 ** math.floor(math.log10(self._noise() * step / 5)) / step, []
        for _, _, rows, points, _ in rules:
            whole.append(min(max(round(round(points / unit) * unit), -PAYOFF_MAX), PAYOFF_MAX))
            self.add(0, rows, whole[-1] - points)
        zero = -self._scale.low / step
        base = zero + round((self._base - zero) / unit) * unit
        return whole, round(base if self._scale.step else self._base)

    def _noise(self) -> float:
        mean_square = (self._errors**2 * self._weights).sum() / self._whole
        return max(math.sqrt(mean_square), self._least_noise)


def _fixed(slopes: Floats, curvatures: Floats | float, weights: Floats) -> Integers:
    both, scale = np.empty((len(weights), 2), np.int32), weights * ONE
    both[:, 0], both[:, 1] = np.rint(slopes * scale), np.rint(curvatures * scale)
    return both


def _sums(
    rules: Sequence[Draft], errors: Floats, shares: Floats, weights: Floats, rivals: bool
) -> tuple[Floats, Floats]:
    matches = np.zeros((len(weights), len(rules)), bool)
    for index, rule in enumerate(rules):
        matches[rule.rows, index] = True
    actions = np.array([rule.action for rule in rules])
    return _sum_over_rows(matches, actions, errors * weights, shares, weights, rivals)


@allocating
def _sum_over_rows(
    matches: NDArray[np.bool_],
    actions: Members,
    errors: Floats,
    shares: Floats,
    weights: Floats,
    rivals: bool,
) -> tuple[Floats, Floats]:
    """Each rule's errors, and each pair's curvature. What a class gains, its `rivals` lose."""
    slopes, curvatures = np.zeros(len(actions)), np.zeros((len(actions), len(actions)))
    listed = np.empty(len(actions), np.intp)
    for row in range(len(matches)):
        count = 0
        for rule in range(len(actions)):
            listed[count] = rule
            count += matches[row, rule]
        for one in listed[:count]:
            slopes[one] += errors[actions[one], row]
            share = weights[row] * shares[actions[one], row]
            for other in listed[:count]:
                same = actions[one] == actions[other]
                curvatures[one, other] += share * (same - rivals * shares[actions[other], row])
    return slopes, curvatures


@allocating
def _best_log_odds(
    shares: NDArray[np.float64], weights: Floats, own: float, damping: float, points: float
) -> tuple[float, float]:
    """By Newton's method from these points, within bounds that close in."""
    low, high = -1.0, MOST_LOG_ODDS
    for _ in range(NEWTON_STEPS):
        slope, curvature = own - damping * min(points, MOST_DAMPED), damping
        rise = math.expm1(points)
        for row in range(len(shares)):
            after = shares[row] * (rise + 1) / (1 + shares[row] * rise)
            slope -= weights[row] * after
            curvature += weights[row] * after * (1 - after)
        low, high = (points, high) if slope > 0 else (low, points)
        step = slope / curvature
        points = points + step if low <= points + step <= high else (low + high) / 2
        if abs(step) < CLOSE_ENOUGH or high <= 0:
            break
    points = max(points, 0.0)
    damped, rise = min(points, MOST_DAMPED), math.expm1(points)
    gain = own * points - damping * damped * (points - damped / 2)
    for row in range(len(shares)):
        gain -= weights[row] * math.log(1 + shares[row] * rise)
    return points, gain
