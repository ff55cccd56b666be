"""XCS as a Gymnasium agent."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from gymnasium import spaces

from xcsfpga import formats
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Policy
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.encoding.wording import describe
from xcsfpga.errors import InputError
from xcsfpga.formats import FITNESS_MAX, INITIAL_PREDICTION, PAYOFF_MAX
from xcsfpga.io.column import shortest, show_number
from xcsfpga.learners import checks
from xcsfpga.learners.agent import maze, settings  # noqa: F401
from xcsfpga.learners.agent.agent_state import AgentState, Episode, Tuning
from xcsfpga.learners.agent.callbacks import EpisodeRun, Follower, checked, following
from xcsfpga.learners.agent.observations import ObservationEncoder, values_of
from xcsfpga.learners.agent.returns import episode_bar, returns_figure
from xcsfpga.learners.agent.runner import EpisodeRunner
from xcsfpga.learners.agent.survey import Survey
from xcsfpga.learners.fitting import one_at_a_time
from xcsfpga.learners.model_file import Model
from xcsfpga.parameters import chance
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.formatting import mean_in_words
from xcsfpga.rules.lines import show_share
from xcsfpga.rules.listing import Listing
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.state import LearnerState, seed_rng
from xcsfpga.storage import documents
from xcsfpga.storage.files import PathLike
from xcsfpga.storage.plots import write_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _discrete(actions: Any) -> "spaces.Discrete[Any]":
    if not isinstance(actions, spaces.Discrete):
        raise InputError(
            f"Actions must be Discrete, not {actions}. Wrap the environment so that it offers a "
            "few actions to choose from."
        )
    if not 2 <= actions.n <= formats.MAX_ACTIONS:
        raise InputError(f"An agent takes 2 to {formats.MAX_ACTIONS} actions, not {actions.n}.")
    return actions


def _checked_range(given: Any) -> tuple[float, float]:
    try:
        lowest, highest = map(float, given)
    except (TypeError, ValueError):
        lowest = highest = 0
    if not 0 < highest - lowest < np.inf:
        raise InputError(f"payoff_range must be (lowest, highest), not {given!r}.")
    return lowest, highest


class XCSAgent:
    """Learns from episodes with discrete actions. docs/episodes.md has the parameters.

    It chooses every setting that is left out, and keeps to every one that is given.
    """

    algorithm = "agent"

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        *,
        gamma: float | None = None,
        exploration: float | None = None,
        payoff_range: tuple[float, float] | None = None,
        cuts: Sequence[Sequence[float]] | None = None,
        specify: bool | None = None,
        device: str = "cpu",
        random_state: Any = None,
        **parameters: Any,
    ) -> None:
        actions, values = _discrete(action_space), values_of(observation_space)
        observations = ObservationEncoder.of(observation_space, cuts)
        inputs, seed = len(observations.tests), checks.seed_from(random_state)
        if specify not in (None, True, False):
            raise InputError(f"specify must be True or False, not {specify!r}.")
        plain = specify is not None or bool(parameters.keys() - settings.WITHOUT_GA)
        usual = settings.plain_parameters(inputs) if plain else settings.SPECIFIC
        if parameters.get("learning", usual.learning) != usual.learning:
            raise InputError(
                "An agent has rewards and no labels, so its learning is reinforcement."
            )
        chosen = usual.updated(parameters)
        chosen.warn_of_unused(parameters)
        given = {
            "gamma": gamma if payoff_range is None else settings.PLAIN_GAMMA,
            "exploration": exploration,
            "payoff_range": payoff_range,
            "specify": specify if plain else False,
            **{name: parameters.get(name) for name in ("beta", "population_size")},
        }
        free = tuple(name for name, value in given.items() if value is None)
        if gamma is None:
            gamma = settings.GAMMA if "gamma" in free and not plain else settings.PLAIN_GAMMA
        if exploration is None:
            exploration = settings.EXPLORATION
        policy = Policy(
            gamma=settings.gamma_register(checks.check_real("gamma", gamma, 0, 1)),
            p_explore=chance(checks.check_real("exploration", exploration, 0, 1)),
            explore_rng=seed_rng(seed, "explore_stream", formats.RNG_BITS),
            untried_payoff=INITIAL_PREDICTION if plain else PAYOFF_MAX,
            ga_off=int(not plain),
            specify=int(bool(specify)),
        )
        # The first reward will give this its unit.
        first_range = (0.0 if plain else -1.0, 1.0)
        coarse = not all(value.countable for value in values)
        survey = Survey.of(values if cuts is None else ())
        alternating = plain and "exploration" in free
        self.device = device
        self.history_: list[Episode] = []
        self._adopt(
            AgentState(
                observations,
                int(actions.start),
                first_range if payoff_range is None else _checked_range(payoff_range),
                policy,
                LearnerState.empty(inputs, int(actions.n), chosen, seed),
                seed,
                tuning=Tuning(free, coarse, survey=survey, alternating=alternating),
            )
        )

    def _adopt(self, agent_state: AgentState) -> None:
        self._agent_state = agent_state
        self._actor: CpuLearner | None = None
        # While it learns, this reads a later state from the device.
        self._read_later: Callable[[], AgentState] | None = None

    @property
    def agent_state(self) -> AgentState:
        if self._read_later:
            self._adopt(self._read_later())
        return self._agent_state

    @property
    def state_(self) -> LearnerState:
        return self.agent_state.state

    def __getstate__(self) -> dict[str, Any]:
        latest = self.agent_state
        return vars(self) | {"_agent_state": latest, "_actor": None}

    @one_at_a_time
    def learn(
        self,
        env: Any,
        episodes: int = 1000,
        *,
        progress: bool | None = None,
        callbacks: Sequence[Follower] = (),
    ) -> Self:
        """Go on learning. `history_` then lists these episodes. An error keeps what was learned.

        A callback is a function, which is given the agent after each episode, or a `Callback`.
        """
        checks.check_whole("episodes", episodes, 1)
        self._check_spaces(env)
        followers = checked(callbacks)
        size = self.state_.parameters.population_size
        if str(self.device).lower() == "sim":
            # That is the smallest preset that fits, and the population may yet grow.
            size = settings.likely_population(self.agent_state)
        with (
            open_device(self.device, self.agent_state.needs(size)) as device,
            episode_bar(episodes, progress) as show,
        ):
            runner = EpisodeRunner(self.agent_state, device)
            run = EpisodeRun(self, device, runner, self.state_.steps)
            history: list[Episode] = []
            self.history_ = history
            try:
                with following(run, followers) as report:
                    while len(history) < episodes:
                        history.append(runner.play(env))
                        show(history)
                        if followers:
                            self._read_later = runner.snapshot
                            report(history[-1].steps, len(history) == episodes)
                            self._read_later = None
            finally:
                self._read_later = None
                self._adopt(runner.agent_state())
        return self

    def act(self, observation: Any) -> int:
        """The action with the best forecast. It is worked out on the host, and changes nothing."""
        if not self.state_.steps:
            raise InputError("This agent has learned nothing yet. Call learn before act.")
        self._actor = actor = self._actor or CpuLearner(self.state_, self.agent_state.policy)
        return self.agent_state.first_action + int(
            actor.predict(self.agent_state.observations.encode(observation)[None]).actions[0]
        )

    def _check_spaces(self, env: Any) -> None:
        actions = _discrete(getattr(env, "action_space", None))
        expected = spaces.Discrete(self.state_.actions, start=self.agent_state.first_action)
        # Gymnasium's own comparison counts the dtype too.
        if (actions.n, actions.start) != (expected.n, expected.start):
            raise InputError(
                f"The agent's actions are {expected}, but the environment's are {actions}."
            )

    def plot_returns(self, path: PathLike | None = None, *, force: bool = False) -> "Figure":
        """Draw `history_`, and save the picture if there is a path."""
        if not self.history_:
            raise InputError("There are no episodes to plot. Call learn before plot_returns.")
        figure = returns_figure(self.history_, self.agent_state.episodes - len(self.history_) + 1)
        if path is not None:
            write_plot(Path(path), figure, 120, force)
        return figure

    @property
    def mode_(self) -> str:
        """How it comes by its rules: "specific", "merged" or "evolving"."""
        return self.agent_state.mode.value

    @property
    def population_(self) -> pd.DataFrame:
        """Every field of every rule, and its prediction as a `worth` in the rewards' unit."""
        frame, scale = population_frame(self.state_), self.agent_state.scale
        return frame.assign(
            action=frame["action"] + self.agent_state.first_action,
            worth=scale.lowest + scale.span * frame["prediction"],
        )

    def _worth(self, prediction: int) -> str:
        scale = self.agent_state.scale
        return show_number(shortest(scale.worth(prediction), scale.span / PAYOFF_MAX / 3))

    @property
    def rules_(self) -> Listing:
        encoder, first = self.agent_state.observations.encoder, self.agent_state.first_action
        lines = (
            f"IF {describe(encoder, rule.care, rule.value)} THEN, with weight "
            f"{show_share(rule.weight / FITNESS_MAX)}, action {first + rule.action} "
            f"is worth {self._worth(rule.payoff)}"
            for rule in sorted(map(Clause.of, self.state_.rules.values()), key=lambda r: -r.weight)
        )
        lowest, highest = map(show_number, self.agent_state.payoff_range)
        step = f"1/{PAYOFF_MAX} of the range from {lowest} to {highest}"
        untried = self.agent_state.policy.untried_payoff
        ruling = mean_in_words("action", "worth", self._worth(untried), step)
        return Listing(
            tuple(lines), (f"Among the rules that match, {ruling}, and of equals the lowest.",)
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        model = Model(self.algorithm, {}, False, "", None, documents.to_plain(self.agent_state))
        model.save(path, force=force)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        agent = cls.__new__(cls)
        agent.device, agent.history_ = "cpu", []
        agent._adopt(documents.from_plain(AgentState, model.learned))
        return agent
