"""All that decides what an agent does next. It is what `save` writes."""

import enum
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from xcsfpga.devices.base import Policy
from xcsfpga.formats import PAYOFF_MAX, RATE_BITS
from xcsfpga.learners.agent.experience import Experience
from xcsfpga.learners.agent.merging import PayoffTable
from xcsfpga.learners.agent.observations import ObservationEncoder
from xcsfpga.learners.agent.payoffs import PayoffScale
from xcsfpga.learners.agent.reward_sizes import RewardSizes
from xcsfpga.learners.agent.survey import Survey
from xcsfpga.protocol import Needs
from xcsfpga.state import LearnerState, Rule


class Episode(NamedTuple):
    steps: int
    reward: float
    truncated: bool


class Mode(enum.StrEnum):
    SPECIFIC = "specific"  # a rule for each situation and action, and no GA
    MERGED = "merged"  # general rules that were made from those, and no GA
    EVOLVING = "evolving"  # the GA runs


@dataclass
class Tuning:
    """The settings that were left to the agent, and what it goes by. By default there are none."""

    free: tuple[str, ...] = ()
    coarse: bool = False  # whether its inputs lump observations together
    rewarded: bool = False  # whether any reward has been other than 0
    experience: Experience = field(default_factory=Experience)
    survey: Survey = field(default_factory=lambda: Survey({}))
    last_review: int = 0  # in episodes
    unmerged: PayoffTable = field(default_factory=dict)  # what merged rules were made from
    alternating: bool = False  # whether whole episodes explore and exploit in turn
    reward_sizes: RewardSizes = field(default_factory=RewardSizes)

    def copy(self) -> Self:
        survey, sizes = deepcopy(self.survey), replace(self.reward_sizes)
        return replace(self, experience=self.experience.copy(), survey=survey, reward_sizes=sizes)


@dataclass(frozen=True)
class AgentState:
    observations: ObservationEncoder
    first_action: int
    payoff_range: tuple[float, float]
    policy: Policy
    state: LearnerState
    seed: int
    episodes: int = 0
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def mode(self) -> Mode:
        if not self.policy.ga_off:
            return Mode.EVOLVING
        return Mode.MERGED if self.tuning.unmerged else Mode.SPECIFIC

    @property
    def scale(self) -> PayoffScale:
        return PayoffScale(*self.payoff_range, self.policy.gamma / (1 << RATE_BITS))

    @property
    def possible_pairs(self) -> int:
        return self.observations.possible_situations * self.state.actions

    def needs(self, population_size: int) -> Needs:
        return Needs(replace(self.state.needs, rules=population_size), multi_step=True)

    def with_parameters(self, **changes: float) -> Self:
        parameters = self.state.parameters.updated(changes)
        return replace(self, state=replace(self.state, parameters=parameters))

    def with_rules(self, rules: Iterable[Rule], unmerged: PayoffTable | None = None) -> Self:
        """With these in place of its population. Each has a numerosity of 1."""
        slots = dict(enumerate(rules))
        state = replace(
            self.state, rules=slots, micro_slots=tuple(slots), free=(), pending=(), cursor=0
        )
        return replace(self, state=state, tuning=replace(self.tuning, unmerged=unmerged or {}))

    def rescaled(self, new: PayoffScale, bonus: float) -> Self:
        """On another scale, with each rule worth `bonus` more than it was."""
        old = self.scale

        def moved(rule: Rule) -> Rule:
            return rule._replace(
                prediction=new.payoff(old.worth(rule.prediction) + bonus),
                error=min(round(rule.error * (old.span / new.span)), PAYOFF_MAX),
            )

        state = replace(
            self.state,
            rules={slot: moved(rule) for slot, rule in self.state.rules.items()},
            pending=tuple(c._replace(rule=c.rule and moved(c.rule)) for c in self.state.pending),
        )
        return replace(self, payoff_range=(new.lowest, new.highest), state=state)
