"""Simulated annealing: plain, or optimised with chains, descents and restarts (Xia 2017)."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

from joblib import Parallel, delayed

State = tuple[int, ...]

CHAINS = 4
ROUNDS = 8
MOVES_A_ROUND = 40
LAST_TEMPERATURE = 0.01
# The chance of a descent after a round. It grows by as much with each round that gains nothing.
DESCENT_CHANCE = 0.25


class Landscape(ABC):
    temperature: float  # the first: a rise in cost that should often be accepted

    def __init__(self) -> None:
        self._known: dict[State, float] = {}

    @abstractmethod
    def start(self, rng: random.Random) -> State: ...

    @abstractmethod
    def move(self, state: State, rng: random.Random) -> State: ...

    @abstractmethod
    def neighbours(self, state: State) -> Sequence[State]: ...

    @abstractmethod
    def evaluate(self, state: State) -> float: ...

    def cost(self, state: State) -> float:
        if state not in self._known:
            self._known[state] = self.evaluate(state)
        return self._known[state]

    def descend(self, state: State) -> State:
        """Move to the cheapest neighbour until none is cheaper."""
        while (best := min([state, *self.neighbours(state)], key=self.cost)) != state:
            state = best
        return state


def anneal(
    landscape: Landscape, seed: int, optimised: bool = True, n_jobs: int | None = None
) -> State:
    """Chains have their own seeds and meet only between rounds, so `n_jobs` changes nothing."""
    chains = [random.Random(f"{seed} {chain}") for chain in range(CHAINS if optimised else 1)]
    rounds = ROUNDS * CHAINS // len(chains)
    states = [landscape.start(rng) for rng in chains]
    best, stagnant = min(states, key=landscape.cost), 0
    with Parallel(n_jobs, prefer="threads") as parallel:
        for number in range(rounds):
            temperature = landscape.temperature * LAST_TEMPERATURE ** (number / (rounds - 1))
            descent = DESCENT_CHANCE * (1 + stagnant) if optimised else 0
            walk = partial(_walk, landscape, temperature, descent)
            ends, found = zip(*parallel(map(delayed(walk), states, chains)), strict=True)
            leader = min(found, key=landscape.cost)
            stagnant = 0 if landscape.cost(leader) < landscape.cost(best) else stagnant + 1
            best = min(best, leader, key=landscape.cost)
            states = list(ends)
            if optimised:
                # All chains but one restart from the best. That one starts afresh.
                states = [best] * (CHAINS - 1) + [landscape.start(chains[-1])]
    return landscape.descend(best) if optimised else best


def _walk(
    landscape: Landscape, temperature: float, descent: float, state: State, rng: random.Random
) -> tuple[State, State]:
    """Where a chain ends, and the best that it saw."""
    best = state
    for _ in range(MOVES_A_ROUND):
        moved = landscape.move(state, rng)
        rise = landscape.cost(moved) - landscape.cost(state)
        if rise <= 0 or rng.random() < math.exp(-rise / temperature):
            state = moved
            best = min(best, state, key=landscape.cost)
    return state, landscape.descend(best) if rng.random() < descent else best
