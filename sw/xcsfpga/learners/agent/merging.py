"""Generalising without loss: general rules that forecast just what the specific ones should."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import to_rows
from xcsfpga.devices.base import Learner
from xcsfpga.formats import FITNESS_MAX, PAYOFF_MAX, SET_SIZE_FRACTION
from xcsfpga.learners.agent.experience import Experience
from xcsfpga.learners.agent.payoffs import PayoffScale
from xcsfpga.state import NO_RULE, Rule

UNTRIED = -1

# Each situation's payoff for each action.
PayoffTable = dict[int, list[int]]


def settled_payoffs(experience: Experience, scale: PayoffScale, actions: int) -> PayoffTable | None:
    """The payoffs at which learning would come to rest, in the chip's arithmetic.

    There are none if a payoff depends on chance.
    """
    if experience.gambles:
        return None
    rows = {situation: row for row, situation in enumerate(sorted(experience.outcomes))}
    # Two more rows: the end of an episode, and any situation in which nothing has been tried.
    end, unknown = len(rows), len(rows) + 1
    moves = [
        (rows[situation], action, scale.reward(reward, not successors), reached)
        for situation, tried in experience.outcomes.items()
        for action, (reward, successors) in tried.items()
        for reached in [rows.get(each, unknown) for each in successors] or [end]
    ]
    row, action, reward, reached = np.array(moves).T
    payoffs, best = np.full((end, actions), UNTRIED), np.full(end + 2, PAYOFF_MAX)
    best[end] = 0
    # Starting from the top, no payoff ever rises, so this ends.
    while True:
        paid = (reward + (best[reached] * scale.gamma).astype(np.int64)).clip(0, PAYOFF_MAX)
        payoffs.fill(UNTRIED)
        np.maximum.at(payoffs, (row, action), paid)
        lower = np.where(payoffs == UNTRIED, PAYOFF_MAX, payoffs).max(axis=1)
        if (lower == best[:end]).all():
            break
        best[:end] = lower
    certain = (payoffs[row, action] == paid).all()
    return dict(zip(rows, payoffs.tolist(), strict=True)) if certain else None


def still_holds(table: PayoffTable, latest: PayoffTable | None) -> bool:
    """Whether the latest payoffs differ only in pairs that had not been tried."""
    if latest is None or latest.keys() != table.keys():
        return False
    old, new = (np.array([each[situation] for situation in table]) for each in (table, latest))
    return bool(((old == new) | (old == UNTRIED)).all())


def has_learned(learner: Learner, table: PayoffTable, inputs: int) -> bool:
    """Whether it already takes a best action in every situation."""
    greedy = learner.predict(to_rows(table, inputs)).actions
    return all(row[action] == max(row) for row, action in zip(table.values(), greedy, strict=True))


def specific_rules(table: PayoffTable, inputs: int) -> list[Rule]:
    return [
        _rule((1 << inputs) - 1, situation, action, payoff)
        for situation, row in table.items()
        for action, payoff in enumerate(row)
        if payoff != UNTRIED
    ]


def general_rules(table: PayoffTable, inputs: int) -> Iterator[Rule]:
    """They cover every tried pair, and none covers a pair that is untried or has another payoff."""
    situations = list(table)
    bits = np.array([s >> i & 1 for s, i in product(situations, range(inputs))], bool)
    bits = bits.reshape(-1, inputs)
    for action, payoffs in enumerate(np.array(list(table.values())).T):
        uncovered = payoffs != UNTRIED
        while uncovered.any():
            seed = int(uncovered.argmax())
            differs, alike = bits != bits[seed], payoffs == payoffs[seed]
            tests = _separating_tests(differs[alike & uncovered], differs[~alike])
            uncovered &= differs[:, tests].any(axis=1)
            care = sum(1 << test for test in tests)
            yield _rule(care, situations[seed], action, int(payoffs[seed]))


def _separating_tests(wanted: NDArray[np.bool_], unwanted: NDArray[np.bool_]) -> list[int]:
    """Few tests that shut out every unwanted row, and few wanted ones. True means shut out."""
    tests = []
    while len(unwanted):
        test = int((unwanted.sum(axis=0) * (~wanted).sum(axis=0)).argmax())
        tests.append(test)
        wanted, unwanted = wanted[~wanted[:, test]], unwanted[~unwanted[:, test]]
    return tests


def _rule(care: int, situation: int, action: int, payoff: int) -> Rule:
    return NO_RULE._replace(
        care=care,
        value=care & situation,
        action=action,
        prediction=payoff,
        fitness=FITNESS_MAX,
        set_size=1 << SET_SIZE_FRACTION,
        numerosity=1,
    )
