"""XCS as a Gymnasium agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from xcsfpga import formats
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Learner, Policy
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.episodes import maze  # noqa: F401
from xcsfpga.episodes.observations import ObservationEncoder
from xcsfpga.errors import InputError
from xcsfpga.formats import PAYOFF_MAX, RATE_BITS, RATE_MAX, Phase
from xcsfpga.learners import checks
from xcsfpga.learners.fitting import one_at_a_time
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.scales import shortest
from xcsfpga.parameters import Parameters, chance
from xcsfpga.rules.lines import show_share
from xcsfpga.rules.listing import Listing
from xcsfpga.rules.ruleset import mean_ruling, vote_weight
from xcsfpga.state import LearnerState, seed_rng
from xcsfpga.storage import documents
from xcsfpga.storage.files import PathLike
from xcsfpga.tables.column import show_number
from xcsfpga.tables.wording import describe

# Rewards are rare, so rules start specific and the GA and subsumption are slow to generalise.
USUAL = Parameters(population_size=2000, mu=0.01, theta_ga=200, theta_sub=200, epsilon_0=0.005)
COVERED_INPUTS = 24
# An episode that its environment never ends is truncated here.
MAX_EPISODE_STEPS = 10_000


class Episode(NamedTuple):
    steps: int
    reward: float
    truncated: bool


@dataclass(frozen=True)
class AgentState:
    """All that decides what an agent does next. It is what `save` writes."""

    observations: ObservationEncoder
    first_action: int
    payoff_range: tuple[float, float]
    policy: Policy
    state: LearnerState
    seed: int
    episodes: int = 0


class XCSAgent:
    """Learns from episodes with discrete actions. docs/episodes.md has the parameters."""

    algorithm = "agent"

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        *,
        gamma: float = 0.71,
        exploration: float = 0.5,
        payoff_range: tuple[float, float] = (0, 1),
        cuts: Sequence[Sequence[float]] | None = None,
        device: str = "cpu",
        random_state: Any = None,
        **parameters: Any,
    ) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise InputError(f"Actions must be Discrete, not {action_space}.")
        if (
            np.shape(payoff_range) != (2,)
            or not -np.inf < payoff_range[0] < payoff_range[1] < np.inf
        ):
            raise InputError(f"payoff_range must be (lowest, highest), not {payoff_range!r}.")
        observations, seed = (
            ObservationEncoder.of(observation_space, cuts),
            checks.seed_from(random_state),
        )
        policy = Policy(
            min(round(checks.check_real("gamma", gamma, 0, 1) * (1 << RATE_BITS)), RATE_MAX),
            chance(checks.check_real("exploration", exploration, 0, 1)),
            seed_rng(seed, "explore_stream", formats.RNG_BITS),
        )
        parameters.setdefault(
            "p_hash", round(max(1 - COVERED_INPUTS / len(observations.tests), 0), 2)
        )
        if parameters.get("learning", USUAL.learning) != USUAL.learning:
            raise InputError(
                "An agent has rewards and no labels, so its learning is reinforcement."
            )
        USUAL.warn_of_unused(parameters)
        state = LearnerState.empty(
            len(observations.tests), int(action_space.n), USUAL.updated(parameters), seed
        )
        self.device = device
        self._adopt(
            AgentState(
                observations,
                int(action_space.start),
                (float(payoff_range[0]), float(payoff_range[1])),
                policy,
                state,
                seed,
            )
        )

    def _adopt(self, agent_state: AgentState) -> None:
        self.agent_state, self.state_, self._actor = agent_state, agent_state.state, None
        self.history_: list[Episode] = []

    @one_at_a_time
    def learn(self, env: Any, episodes: int = 1000) -> Self:
        """Go on learning. `history_` then lists these episodes. An error keeps what was learned."""
        checks.check_whole("episodes", episodes, 1)
        self._check_spaces(env)
        agent_state, history = self.agent_state, []
        with open_device(self.device, agent_state.state.device_needs(multi_step=True)) as device:
            learner = device.start(agent_state.state, agent_state.policy)
            try:
                for number in range(agent_state.episodes, agent_state.episodes + episodes):
                    history.append(
                        self._play(
                            env, learner, seed_rng(agent_state.seed, f"episode {number}", 32)
                        )
                    )
            finally:
                policy = replace(agent_state.policy, explore_rng=learner.rng_state())
                self._adopt(
                    replace(
                        agent_state,
                        policy=policy,
                        state=learner.state(),
                        episodes=agent_state.episodes + len(history),
                    )
                )
                self.history_ = history
        return self

    def act(self, observation: Any) -> int:
        """The action with the best forecast. It is worked out on the host, and changes nothing."""
        if not (self.state_.rules or self.state_.pending):
            raise InputError("This agent has learned nothing yet. Call learn before act.")
        self._actor = actor = self._actor or CpuLearner(self.state_)  # type: ignore[assignment]
        return self.agent_state.first_action + int(
            actor.predict(self.agent_state.observations.encode(observation)[None]).actions[0]
        )

    def _check_spaces(self, env: Any) -> None:
        actions, expected = (
            getattr(env, "action_space", None),
            spaces.Discrete(self.state_.actions, start=self.agent_state.first_action),
        )
        # Gymnasium's own comparison counts the dtype too.
        span = (actions.n, actions.start) if isinstance(actions, spaces.Discrete) else None
        if span != (expected.n, expected.start):
            raise InputError(
                f"The agent's actions are {expected}, but the environment's are {actions}."
            )

    def _play(self, env: Any, learner: Learner, seed: int) -> Episode:
        encode, rewards, phase = self.agent_state.observations.encode, list[float](), Phase.BEGIN
        action = learner.observe(phase, encode(env.reset(seed=seed)[0]), 0)
        while phase <= Phase.CONTINUE:
            observation, reward, terminated, truncated, _ = env.step(
                self.agent_state.first_action + action
            )
            rewards.append(float(reward))
            cut_short = truncated or len(rewards) >= MAX_EPISODE_STEPS
            phase = (
                Phase.TERMINATE if terminated else Phase.TRUNCATE if cut_short else Phase.CONTINUE
            )
            action = learner.observe(
                phase, encode(observation), self._payoff(rewards[-1], terminated)
            )
        worth, (lowest, highest) = 0.0, self.agent_state.payoff_range
        for reward in reversed(rewards):
            worth = reward + self._gamma * worth
            if worth > highest + 1e-9 * (highest - lowest) and (terminated or worth > 0):
                raise self._out_of_range(f"A discounted return of {worth:.4g}", max(rewards))
        return Episode(len(rewards), sum(rewards), phase == Phase.TRUNCATE)

    @property
    def _gamma(self) -> float:
        return self.agent_state.policy.gamma / (1 << RATE_BITS)

    def _payoff(self, reward: float, final: bool) -> int:
        """The reward on the chip's scale, on which the lowest return is 0 and the highest is 1."""
        lowest, highest = self.agent_state.payoff_range
        share = (reward - lowest * (1 if final else 1 - self._gamma)) / (highest - lowest)
        if not -1e-3 <= share <= 1 + 1e-9:
            raise self._out_of_range(f"A reward of {reward:.15g}", reward)
        return round(max(share, 0) * PAYOFF_MAX)

    def _out_of_range(self, what: str, reward: float) -> InputError:
        lowest, highest = self.agent_state.payoff_range
        forever = reward / (1 - self._gamma)
        ends = np.array([min(lowest, forever), max(highest, forever)])
        with np.errstate(invalid="ignore"):
            # Round the ends outwards, to the leading digit of the range's width.
            step = 10.0 ** np.floor(np.log10(np.ptp(ends)))
            low, high = np.floor(ends[0] / step) * step, np.ceil(ends[1] / step) * step
        wider = f" Try payoff_range=({low:.15g}, {high:.15g})."
        return InputError(
            f"{what} does not fit payoff_range=({lowest:.15g}, {highest:.15g}), which must "
            "hold every discounted return." + wider * bool(np.isfinite(reward))
        )

    def _worth(self, prediction: int) -> str:
        lowest, highest = self.agent_state.payoff_range
        span = highest - lowest
        return show_number(shortest(lowest + span * prediction / PAYOFF_MAX, span / PAYOFF_MAX / 3))

    @property
    def rules_(self) -> Listing:
        encoder, first = self.agent_state.observations.encoder, self.agent_state.first_action
        lines = (
            f"IF {describe(encoder, rule.care, rule.value)} THEN, with weight "
            f"{show_share(vote_weight(rule))}, action {first + rule.action} "
            f"is worth {self._worth(rule.prediction)}"
            for rule in sorted(self.state_.rules.values(), key=lambda rule: -vote_weight(rule))
        )
        lowest, highest = map(show_number, self.agent_state.payoff_range)
        step = f"1/{PAYOFF_MAX} of the range from {lowest} to {highest}"
        ruling = mean_ruling("action", "worth", self._worth(formats.INITIAL_PREDICTION), step)
        return Listing(
            tuple(lines), (f"Among the rules that match, {ruling}, and of equals the lowest.",)
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        model = Model(self.algorithm, {}, False, "", None, documents.to_plain(self.agent_state))
        model.save(path, force=force)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        agent = cls.__new__(cls)
        agent.device = "cpu"
        agent._adopt(documents.from_plain(AgentState, model.learned))
        return agent
