"""Noticing when large rewards stretch the payoff scale too far to show the small ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xcsfpga.errors import InputError
from xcsfpga.learners.agent.payoffs import PayoffScale

# A top that a penalty suggested is lowered if it is this many times what other rewards suggest.
UNDUE_OPTIMISM = 4
# A reward this many times smaller than another is of a different size.
FAR_SMALLER = 100
# Each episode adds this much doubt if its own rewards are hidden, or else if the way to the best
# prize is. Any other takes 1 away. With too much doubt, the task is refused.
HIDDEN_REWARDS, HIDDEN_WAY, MOST_DOUBT = 20, 2, 200


@dataclass
class RewardSizes:
    least: float = 0.0
    most: float = 0.0
    smallest: float | None = None  # of the sizes other than 0
    # Whether the top of the payoff range is no more than the size of a penalty that came first.
    guessed_top: bool = False
    # What one step nearer to the best prize was worth, when the agent last had to walk there.
    gain: float | None = None
    doubt: int = 0

    def add(self, rewards: Sequence[float], gamma: float) -> None:
        """Take note of an episode."""
        most = max(rewards)
        if most > 2 * self.most:
            self.gain = None
        self.least, self.most = min(self.least, *rewards), max(self.most, most)
        self.smallest = min((abs(each) for each in (*rewards, self.smallest) if each), default=None)
        if most > self.most / 2 and rewards[0] <= 0:
            # Rounding down does the discount's work, while it leaves something of the prize.
            self.gain = most * max(1 - gamma, 1 / len(rewards)) - rewards[0]

    def fitted(self, scale: PayoffScale, rewards: Sequence[float], terminated: bool) -> PayoffScale:
        """A scale that holds this episode's returns, and whose top is not far too hopeful."""
        likely = max(self.most, self.smallest or 0)
        if self.guessed_top and scale.highest > UNDUE_OPTIMISM * likely:
            scale = replace(scale, highest=likely)
        wider = scale.widened(rewards, terminated)
        self.guessed_top &= wider.highest == scale.highest
        return wider

    def check(
        self,
        rewards: Sequence[float],
        scale: PayoffScale,
        epsilon_0: float,
        forecasts: Callable[[], Sequence[int]],
    ) -> None:
        """`epsilon_0` is 0 unless the GA runs. `forecasts` are for the episode's first step."""
        small, size = max(rewards, key=abs), sum(map(abs, rewards))
        blur = max(scale.resolution, epsilon_0 * scale.span)
        faint = 0 < FAR_SMALLER * abs(small) <= max(self.most, -self.least, scale.span / 2)
        faint &= abs(small) < scale.resolution or size < blur
        # Failing to reach a known prize is loss enough, however little the steps cost.
        if faint and (small > 0 or self.most < blur or len(rewards) == 1):
            second, best = map(scale.worth, sorted(forecasts())[-2:])
            # They do no harm where one action is clearly best, or a larger prize is in reach.
            if best - second <= blur and best <= blur / (1 - scale.gamma):
                self._doubt(HIDDEN_REWARDS, small, scale, epsilon_0)
        elif self.gain is not None and self.gain < scale.resolution:
            self._doubt(HIDDEN_WAY, self.most, scale, 0)
        else:
            self.doubt = max(self.doubt - 1, 0)

    def _doubt(self, more: int, small: float, scale: PayoffScale, epsilon_0: float) -> None:
        self.doubt += more
        if self.doubt >= MOST_DOUBT:
            raise InputError(
                f"A reward of {small:g} is too small to learn from, where rewards run from "
                f"{self.least:g} to {self.most:g} and payoffs from {scale.lowest:g} to "
                f"{scale.highest:g}. Bring the rewards closer in size, as "
                "gymnasium.wrappers.ClipReward does, or narrow any payoff_range that you gave"
                f"{', or lower epsilon_0' if epsilon_0 else ''}. Then start a new agent."
            )
