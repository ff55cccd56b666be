"""The thresholds of decision-theoretic rough sets (Yao), from losses or from the data."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xcsfpga.errors import InputError
from xcsfpga.learners import checks
from xcsfpga.learners.rough_sets.annealing import Landscape, State, anneal
from xcsfpga.rules.clause import Decision

OPTIMIZERS = ("annealing", "plain-annealing", "alcofa")


class Thresholds(NamedTuple):
    alpha: float  # accept from here up
    beta: float  # reject from here down
    gamma: float  # the two-way split

    def decide(self, p: NDArray[np.float64]) -> NDArray[np.int_]:
        alpha, beta, gamma = self
        if alpha <= beta:  # there is no room to defer
            alpha = beta = gamma
        sides = [p >= alpha, p <= beta]
        return np.select(sides, [Decision.ACCEPT, Decision.REJECT], default=Decision.DEFER)


class Losses(NamedTuple):
    """Of accepting (p), deferring (b) and rejecting (n): a positive row, then a negative one."""

    pp: float
    bp: float
    np: float
    pn: float
    bn: float
    nn: float

    @classmethod
    def checked(cls, given: Any) -> Self:
        if np.shape(given) != (6,):
            raise InputError(
                f"losses must be six numbers, (PP, BP, NP, PN, BN, NN), not {given!r}."
            )
        losses = cls(*(checks.check_real("Each of the losses", loss, 0) for loss in given))
        if not (losses.pp <= losses.bp < losses.np and losses.nn <= losses.bn < losses.pn):
            raise InputError(
                f"The losses (PP, BP, NP, PN, BN, NN) = {tuple(losses)} are in the wrong order. "
                "They need PP <= BP < NP and NN <= BN < PN."
            )
        return losses

    @classmethod
    def implied_by(cls, thresholds: Thresholds) -> Self:
        alpha, beta, gamma = thresholds
        scale = gamma * (alpha - beta)
        bp = (1 - alpha) * (gamma - beta) / scale if scale > 0 else 0
        bn = beta * (alpha - gamma) / scale if scale > 0 else 0
        return cls(0, bp, (1 - gamma) / gamma, 1, bn, 0)

    def thresholds(self) -> Thresholds:
        pp, bp, np_, pn, bn, nn = self
        return Thresholds(
            (pn - bn) / (pn - bn + bp - pp),
            (bn - nn) / (bn - nn + np_ - bp),
            (pn - nn) / (pn - nn + np_ - pp),
        )

    def risks(self, p: ArrayLike, floor: float = 0) -> NDArray[Any]:
        """[decision - 1, row]: the expected loss. Deferring costs at least `floor`."""
        p = np.asarray(p, float)
        if_positive, if_negative = self[:3], self[3:]
        risks: NDArray[Any] = np.outer(if_positive, p) + np.outer(if_negative, 1 - p)
        risks[Decision.DEFER - 1] = np.maximum(risks[Decision.DEFER - 1], floor)
        return risks


def total_cost(p: ArrayLike, rows: ArrayLike, thresholds: Thresholds, floor: float = 0) -> float:
    """The expected loss of so many `rows` at each p, under the losses that the thresholds imply."""
    chosen = thresholds.decide(np.asarray(p, float)) - 1
    return float(np.sum(np.choose(chosen, Losses.implied_by(thresholds).risks(p, floor)) * rows))


class ThresholdSearch(Landscape):
    """α and β among the rows' own probabilities. γ is fixed, or rejecting all would be free."""

    def __init__(self, probabilities: ArrayLike, gamma: float, floor: float) -> None:
        super().__init__()
        self.gamma, self.floor = gamma, floor
        self.p, self.rows = np.unique(np.asarray(probabilities, float), return_counts=True)
        self.alphas = [gamma, *self.p[self.p > gamma].tolist()]
        self.betas = [gamma, *self.p[self.p < gamma][::-1].tolist()]
        self.temperature = 0.01 * self.rows.sum()

    def thresholds(self, state: State) -> Thresholds:
        return Thresholds(self.alphas[state[0]], self.betas[state[1]], self.gamma)

    def evaluate(self, state: State) -> float:
        return total_cost(self.p, self.rows, self.thresholds(state), self.floor)

    def _within(self, alpha: int, beta: int) -> State:
        return min(max(alpha, 0), len(self.alphas) - 1), min(max(beta, 0), len(self.betas) - 1)

    def start(self, rng: random.Random) -> State:
        return rng.randrange(len(self.alphas)), rng.randrange(len(self.betas))

    def move(self, state: State, rng: random.Random) -> State:
        def step(choices: int) -> int:
            return round(rng.gauss(0, 1 + choices * rng.random() ** 2 / 2))

        return self._within(state[0] + step(len(self.alphas)), state[1] + step(len(self.betas)))

    def neighbours(self, state: State) -> Sequence[State]:
        return [self._within(state[0] + a, state[1] + b) for a in (-1, 0, 1) for b in (-1, 0, 1)]

    def alcofa(self, seed: int) -> State:
        """Try each probability once, in the place of the threshold on its side."""
        trials = [(0, index) for index in range(len(self.alphas))]
        trials += [(1, index) for index in range(len(self.betas))]
        state: State = len(self.alphas) - 1, len(self.betas) - 1
        for side, index in random.Random(seed).sample(trials, len(trials)):
            state = min(state, (state[0], index) if side else (index, state[1]), key=self.cost)
        return state

    def solve(self, optimizer: str, seed: int, n_jobs: int | None = None) -> Thresholds:
        if optimizer == "alcofa":
            return self.thresholds(self.alcofa(seed))
        return self.thresholds(anneal(self, seed, optimizer == "annealing", n_jobs))
