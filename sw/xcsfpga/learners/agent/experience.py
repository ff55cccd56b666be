"""What an agent has noticed about its task."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xcsfpga.formats import MAX_POPULATION

# A pair that leads to more situations than this counts as a gamble.
MOST_SUCCESSORS = 64


class Outcome(NamedTuple):
    """What has followed an action in a situation."""

    reward: float
    successors: tuple[int, ...]  # none if the episode terminated


@dataclass
class Experience:
    outcomes: dict[int, dict[int, Outcome]] = field(default_factory=dict)  # by situation and action
    pairs: int = 0  # of a situation and an action
    steps: int = 0
    episodes: int = 0
    last_new_situation: int = 0  # in episodes
    changed: bool = False  # whether an outcome is new, since merged rules were last checked
    noisy: bool = False  # whether a pair has had more than one outcome
    # Whether those differed in their reward or in ending the episode. Successors alone may differ
    # only in inputs that do not matter.
    gambles: bool = False

    def add(self, situation: int, action: int, reward: float, successor: int | None) -> None:
        self.steps += 1
        if situation not in self.outcomes:
            self.last_new_situation = self.episodes
        known = self.outcomes.get(situation, {}).get(action)
        if known is None:
            # One pair more than any population holds is enough to show that none will do.
            if self.pairs <= MAX_POPULATION:
                first = Outcome(reward, () if successor is None else (successor,))
                self.outcomes.setdefault(situation, {})[action] = first
                self.pairs += 1
                self.changed = True
            return
        reached = known.successors
        repeated = not reached if successor is None else successor in reached
        if self.gambles or (repeated and reward == known.reward):
            return
        self.noisy = self.changed = True
        if successor is None or reward != known.reward or not 0 < len(reached) < MOST_SUCCESSORS:
            self.gambles = True
        else:
            self.outcomes[situation][action] = Outcome(reward, (*reached, successor))

    def copy(self) -> "Experience":
        return replace(self, outcomes={s: dict(tried) for s, tried in self.outcomes.items()})
