"""Fitting a `Calibration` to what rules said about rows that they did not learn from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.rules.probabilities import Calibration, Floats, class_shares, led_by, log_softmax

FLOORS = (0.0003, 0.003, 0.03, 0.3)
TRUSTS = (0, 0.25, 0.5, 0.75, 0.9)
NEWTON_STEPS, HALVINGS, CLOSE_ENOUGH = 30, 8, 1e-5
# It keeps `prior` at 0 where the classes are of one size, and so say nothing about it.
RIDGE = 1e-5


class Answers(NamedTuple):
    """For each held-out row: the truth, and what the rules said."""

    labels: Integers
    weights: Floats
    scores: Floats  # by class; a regressor's only one is its prediction
    actions: Integers
    matched: NDArray[np.bool_]
    fallback: Floats  # the classes' shares that an unmatched row would get

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def calibrate(answers: Answers, class_counts: Sequence[float]) -> tuple[Calibration, Floats]:
    """The calibration with about the least log loss, and each row's loss under it."""
    labels, weights, scores, actions, matched, fallback = answers
    sizes, losses = class_shares(class_counts), np.zeros(len(labels))
    # However well a few rows went, the next may not. So one row's worth of each label is doubted.
    doubt = 1 / (len(labels) + 2)
    truth = np.eye(len(sizes))[labels] * (1 - doubt) + doubt * sizes

    def best(rows: NDArray[np.bool_], tried: list[Floats]) -> int:
        logs = [np.log(np.maximum(shares, 1e-300)) for shares in tried]
        totals = [weights[rows] @ (truth[rows] * each).sum(axis=1) for each in logs]
        index = int(np.argmax(np.round(totals, 6)))
        losses[rows] = -logs[index][np.arange(rows.sum()), labels[rows]]
        return index

    found = Calibration(trust=0.5)
    if matched.any():
        seen = scores[matched], truth[matched], weights[matched] / weights[matched].sum()
        curves = [_best_with_floor(floor, *seen, np.log(sizes)) for floor in FLOORS]
        shares = [each.probabilities(scores[matched], class_counts) for each in curves]
        found = curves[best(matched, shares)]._replace(trust=found.trust)
    if not matched.all():
        mixes = (trust * fallback[~matched] + (1 - trust) * sizes for trust in TRUSTS)
        shares = [led_by(actions[~matched], each) for each in mixes]
        found = found._replace(trust=TRUSTS[best(~matched, shares)])
    return found, losses


def _best_with_floor(
    floor: float, scores: Floats, truth: Floats, weights: Floats, log_sizes: Floats
) -> Calibration:
    """Logistic regression on two features, by Newton's method."""
    odds = Calibration(floor).logits(scores)
    odds -= odds.max(axis=1, keepdims=True)
    unit = float(odds.std()) or 1.0
    features = np.stack(np.broadcast_arrays(odds / unit, log_sizes))
    of_truth = (features * truth).sum(axis=2) @ weights

    def judge(factors: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(factors, features, 1))
        return RIDGE / 2 * factors @ factors - weights @ (truth * logs).sum(axis=1), np.exp(logs)

    factors = np.array([1.0, 0.0])
    loss, shares = judge(factors)
    for _ in range(NEWTON_STEPS):
        means = (features * shares).sum(axis=2)
        spread = ((features - means[..., None]) * np.sqrt(shares * weights[:, None])).reshape(2, -1)
        slope = means @ weights - of_truth + RIDGE * factors
        step = np.linalg.solve(spread @ spread.T + RIDGE * np.eye(2), slope)
        if step @ slope < CLOSE_ENOUGH:
            break
        for halving in range(HALVINGS):
            if (tried := judge(factors - step / 2**halving))[0] < loss:
                factors, (loss, shares) = factors - step / 2**halving, tried
                break
    if factors[0] <= 0:
        # The scores tell nothing, but a trace of them keeps the rows in order.
        return Calibration(floor, _rounded(0.001 / unit), 1.0)
    return Calibration(floor, _rounded(factors[0] / unit), round(float(factors[1]), 3))


def _rounded(value: float) -> float:
    """So that the last digits of a sum, which differ between machines, seldom show."""
    return float(f"{value:.4g}")
