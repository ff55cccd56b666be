"""Between an environment's rewards and the chip's payoffs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import floor, nan
from statistics import fmean
from typing import Any, Self

import numpy as np

from xcsfpga.errors import InputError
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.io.column import shortest

# Far enough below the largest float that no return overflows.
LARGEST_REWARD = 1e300
# A range grows by these factors beyond the return that left it, so that it seldom has to. The top
# is what an untried action is worth, and undue optimism takes long to unlearn.
ROOM_BELOW, ROOM_ABOVE = 2.0, 1.25
# The share of a range by which a return may leave it, at each end.
SLACK_BELOW, SLACK_ABOVE = 1e-3, 1e-9
# Rounding may hide a difference of fewer steps of the payoff scale than this.
VISIBLE_STEPS = 2


def checked_reward(reward: Any) -> float:
    try:
        number = float(np.asarray(reward).item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError, OverflowError):
        number = nan
    if not abs(number) <= LARGEST_REWARD:
        raise InputError(
            f"The environment gave a reward of {reward!r}. A reward must be one finite number, "
            f"within ±{LARGEST_REWARD:g}. The agent keeps what it learned before that step."
        )
    return number


@dataclass(frozen=True)
class PayoffScale:
    """A payoff of 0 is worth `lowest`, and one of PAYOFF_MAX is worth `highest`."""

    lowest: float
    highest: float
    gamma: float

    @property
    def span(self) -> float:
        return self.highest - self.lowest

    @property
    def resolution(self) -> float:
        return VISIBLE_STEPS * self.span / PAYOFF_MAX

    def worth(self, payoff: float) -> float:
        return self.lowest + self.span * payoff / PAYOFF_MAX

    def payoff(self, worth: float) -> int:
        return round(min(max((worth - self.lowest) / self.span, 0), 1) * PAYOFF_MAX)

    def reward(self, reward: float, final: bool) -> int:
        """What the chip adds to the discounted payoff, which brings γ × `lowest` with it."""
        share = (reward - self.lowest * (1 if final else 1 - self.gamma)) / self.span
        # If neither the reward nor the discount shows, rounding up would make a detour free.
        faint = not final and max(abs(reward), (1 - self.gamma) * self.highest) < self.resolution
        steps = min(max(share, -1), 1) * PAYOFF_MAX
        return floor(steps) if faint else round(steps)

    def widened(self, rewards: Sequence[float], terminated: bool) -> Self:
        """A scale that holds this episode's returns. One cut short is taken to go on as it was."""
        returns = self._returns(rewards, 0 if terminated else fmean(rewards) / (1 - self.gamma))
        lowest, highest, worst, best = self.lowest, self.highest, min(returns), max(returns)
        if self._is_below(worst):
            lowest = shortest(ROOM_BELOW * worst, -worst / 10)
        if self._is_above(best):
            roomy = shortest(ROOM_ABOVE * best, best / 10)
            highest = max(rewards) if best <= max(rewards) else roomy
        return replace(self, lowest=lowest, highest=highest)

    def check_reward(self, reward: float, final: bool) -> None:
        """Refuse one that the chip would clip, whatever follows it."""
        after = (0, 0) if final else (self.gamma * self.lowest, self.gamma * self.highest)
        if self._is_above(reward + after[0]) or self._is_below(reward + after[1]):
            raise self._misfit(f"A reward of {reward:.15g}", reward)

    def check_returns(self, rewards: Sequence[float], terminated: bool) -> None:
        for worth in self._returns(rewards, 0):
            above = self._is_above(worth) and (terminated or worth > 0)
            if above or (self._is_below(worth) and (terminated or worth < 0)):
                cause = max(rewards) if above else min(rewards)
                raise self._misfit(f"A discounted return of {worth:.4g}", cause)

    def _is_below(self, worth: float) -> bool:
        return worth < self.lowest - SLACK_BELOW * self.span

    def _is_above(self, worth: float) -> bool:
        return worth > self.highest + SLACK_ABOVE * self.span

    def _returns(self, rewards: Sequence[float], beyond: float) -> list[float]:
        returns = [beyond]
        for reward in reversed(rewards):
            returns.append(reward + self.gamma * returns[-1])
        return returns[1:]

    def _misfit(self, what: str, reward: float) -> InputError:
        forever = reward / (1 - self.gamma)
        ends = np.array([min(self.lowest, forever, reward), max(self.highest, forever, reward)])
        # Round the ends outwards, to the leading digit of the range's width.
        step = 10.0 ** np.floor(np.log10(np.ptp(ends)))
        low, high = np.floor(ends[0] / step) * step, np.ceil(ends[1] / step) * step
        return InputError(
            f"{what} does not fit payoff_range=({self.lowest:.15g}, {self.highest:.15g}), which "
            f"must hold every discounted return. Try payoff_range=({low:.15g}, {high:.15g}), or "
            "leave it out."
        )
