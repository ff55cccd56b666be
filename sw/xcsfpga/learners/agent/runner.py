"""Playing episodes on a device, and adjusting the learner between them."""

import warnings
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from xcsfpga.bits import to_words
from xcsfpga.devices.base import Device, Learner
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_POPULATION, Phase
from xcsfpga.learners.agent import merging, settings
from xcsfpga.learners.agent.agent_state import AgentState, Episode, Mode
from xcsfpga.learners.agent.experience import Experience
from xcsfpga.learners.agent.payoffs import PayoffScale, checked_reward
from xcsfpga.state import seed_rng
from xcsfpga.storage.signals import signals_deferred

# An episode that its environment never ends is truncated here.
MAX_EPISODE_STEPS = 10_000
# Settings are reviewed each time that the episodes have grown by this factor.
REVIEW_GROWTH = 1.1
# Rules are merged only if no situation has been new since the last review, nor for this long.
QUIET_EPISODES = 50
REMEMBERED_SITUATIONS = 4096


class EpisodeRunner:
    """Every adjustment follows from what the agent has seen, so devices and resumed runs agree."""

    def __init__(self, agent: AgentState, device: Device) -> None:
        self._device, self._warned = device, False
        self._learner = device.start(agent.state, agent.policy)
        # Its rules and RNGs are stale: the learner has those.
        self._agent = replace(agent, tuning=agent.tuning.copy())
        self._situation = lru_cache(REMEMBERED_SITUATIONS)(agent.observations.situation)

    @property
    def learner(self) -> Learner:
        return self._learner

    def agent_state(self) -> AgentState:
        policy = replace(self._agent.policy, explore_rng=self._learner.rng_state())
        return replace(self._agent, policy=policy, state=self._learner.state())

    def snapshot(self) -> AgentState:
        """Its state, which later episodes will not change."""
        return replace(self.agent_state(), tuning=self._agent.tuning.copy())

    def play(self, env: Any) -> Episode:
        if self._agent.tuning.alternating:
            self._learner.retune(self._agent.state.parameters, settings.episode_policy(self._agent))
        first, rewards, terminated = self._take_steps(env)
        scale, sizes = self._agent.scale, self._agent.tuning.reward_sizes
        sizes.add(rewards, scale.gamma)
        if "payoff_range" in self._agent.tuning.free:
            scale = sizes.fitted(scale, rewards, terminated)
        else:
            scale.check_returns(rewards, terminated)
        self._agent = replace(self._agent, episodes=self._agent.episodes + 1)
        if len(rewards) > 1:
            self._start_specifying()
        self._adjust(scale)
        evolving = self._agent.mode == Mode.EVOLVING
        epsilon_0 = self._agent.state.parameters.epsilon_0 if evolving else 0
        sizes.check(rewards, self._agent.scale, epsilon_0, partial(self._forecasts, first))
        return Episode(len(rewards), sum(rewards), not terminated)

    def _forecasts(self, values: tuple[float, ...]) -> list[int]:
        words = to_words(self._situation(values), self._agent.state.inputs)
        return list(map(int, self._learner.predict(words[None], with_payoffs=True).payoffs[0]))

    def _start_specifying(self) -> None:
        """Over-general rules spoil the payoffs of earlier steps, so one-step tasks do without."""
        agent = self._agent
        if "specify" in agent.tuning.free and not agent.policy.specify:
            self._agent = replace(agent, policy=replace(agent.policy, specify=1))
            self._learner.retune(agent.state.parameters, self._agent.policy)

    def _take_steps(self, env: Any) -> tuple[tuple[float, ...], list[float], bool]:
        """Give the episode's first observation, its rewards, and whether it terminated."""
        agent, rewards, phase = self._agent, list[float](), Phase.BEGIN
        encoder, tuning, inputs = agent.observations, agent.tuning, agent.state.inputs
        scale, seed = agent.scale, seed_rng(agent.seed, f"episode {agent.episodes}", 32)
        first = values = encoder.read(env.reset(seed=seed)[0])
        situation = self._situation(values)
        action = self._learner.observe(phase, to_words(situation, inputs), 0)
        while phase <= Phase.CONTINUE:
            tuning.survey.add(values)
            observation, reward, terminated, truncated, _ = env.step(agent.first_action + action)
            reward, values = checked_reward(reward), encoder.read(observation)
            previous, situation = situation, self._situation(values)
            rewards.append(reward)
            if "payoff_range" not in tuning.free:
                scale.check_reward(reward, terminated)
            elif reward and not tuning.rewarded:
                scale = self._take_as_unit(reward)
            if agent.policy.ga_off:
                tuning.experience.add(previous, action, reward, None if terminated else situation)
            cut_short = truncated or len(rewards) >= MAX_EPISODE_STEPS
            phase = (
                Phase.TERMINATE if terminated else Phase.TRUNCATE if cut_short else Phase.CONTINUE
            )
            action = self._learner.observe(
                phase, to_words(situation, inputs), scale.reward(reward, terminated)
            )
        return first, rewards, phase == Phase.TERMINATE

    def _take_as_unit(self, reward: float) -> PayoffScale:
        """While every reward was 0, the rules were right in any unit, so they need no change."""
        lowest, highest = (end * abs(reward) for end in self._agent.payoff_range)
        self._agent.tuning.rewarded = True
        self._agent.tuning.reward_sizes.guessed_top = reward < 0
        self._agent = replace(self._agent, payoff_range=(lowest, highest))
        return self._agent.scale

    def _adjust(self, scale: PayoffScale) -> None:
        agent, tuning = self._agent, self._agent.tuning
        if agent.mode == Mode.MERGED and (scale != agent.scale or self._contradicted()):
            rules = merging.specific_rules(tuning.unmerged, agent.state.inputs)
            self._restart(self.agent_state().with_rules(rules))
        if scale != agent.scale:
            self._rescale(scale)
        if agent.mode != Mode.EVOLVING:
            tuning.experience.episodes += 1
            self._make_room()
        if agent.episodes >= REVIEW_GROWTH * tuning.last_review:
            self._review()
            self._retune()
        elif tuning.experience.noisy and agent.state.parameters.beta > settings.NOISY_BETA:
            self._retune()

    def _review(self) -> None:
        agent, tuning = self._agent, self._agent.tuning
        quiet = tuning.experience.episodes - tuning.experience.last_new_situation
        explored = quiet > max(agent.episodes - tuning.last_review, QUIET_EPISODES)
        tuning.last_review = agent.episodes
        situations = len(tuning.experience.outcomes)
        if cuts := tuning.survey.new_cuts(agent.observations, agent.episodes, situations):
            tuning.experience = Experience()
            observations = agent.observations.with_cuts(cuts)
            self._situation = lru_cache(REMEMBERED_SITUATIONS)(observations.situation)
            self._restart(replace(self.agent_state().with_rules(()), observations=observations))
        elif agent.mode == Mode.SPECIFIC and settings.needs_ga(agent):
            self._restart(settings.evolving(self.agent_state()))
            self._grow(settings.FULL_POPULATION, needed=True)
        elif agent.mode == Mode.SPECIFIC and explored:
            self._merge()

    def _rescale(self, scale: PayoffScale) -> None:
        """A higher top means that the optimism was too weak. β says how fast more is unlearned."""
        agent = self.agent_state()
        beta = agent.state.parameters.beta if agent.mode == Mode.SPECIFIC else 0
        self._restart(agent.rescaled(scale, beta * max(scale.highest - agent.scale.highest, 0)))

    def _settled_payoffs(self) -> merging.PayoffTable | None:
        agent = self._agent
        agent.tuning.experience.changed = False
        return merging.settled_payoffs(agent.tuning.experience, agent.scale, agent.state.actions)

    def _merge(self) -> None:
        state = self._agent.state
        if self._agent.tuning.experience.pairs > state.parameters.population_size:
            return
        table = self._settled_payoffs()
        if table and merging.has_learned(self._learner, table, state.inputs):
            rules = merging.general_rules(table, state.inputs)
            self._restart(self.agent_state().with_rules(rules, table))

    def _contradicted(self) -> bool:
        """Whether it has seen something that its merged rules do not allow for."""
        tuning = self._agent.tuning
        return tuning.experience.changed and not merging.still_holds(
            tuning.unmerged, self._settled_payoffs()
        )

    def _make_room(self) -> None:
        pairs = self._agent.tuning.experience.pairs
        size = self._agent.state.parameters.population_size
        if pairs <= settings.CROWDED * size or self._grow(2 * size, needed=pairs > size):
            return
        if pairs > size and not self._warned:
            self._warned = True
            warnings.warn(
                f"The agent has tried more pairs of a situation and an action than its {size:,} "
                "rules can hold, so it forgets some. It needs fewer cuts or inputs, a larger "
                "population_size, or the GA, which giving mu turns on.",
                stacklevel=2,
            )

    def _grow(self, size: int, needed: bool) -> bool:
        """Say whether the population could grow to this size.

        If it is `needed`, a device without the room would go on to learn other rules than `cpu`.
        """
        state, size = self._agent.state, min(size, MAX_POPULATION)
        if "population_size" not in self._agent.tuning.free:
            return False
        if size <= state.parameters.population_size:
            return False
        try:
            self._device.check_fit(self._agent.needs(size))
        except InputError as error:
            if not needed:
                return False
            raise InputError(
                f"The agent has outgrown its device, and keeps what it has learned. {error} To "
                "make do with fewer rules, start with a population_size of your own."
            ) from None
        self._restart(self.agent_state().with_parameters(population_size=size))
        return True

    def _retune(self) -> None:
        agent = self._agent
        parameters, policy = settings.scheduled(agent)
        if (parameters, policy) != (agent.state.parameters, agent.policy):
            self._learner.retune(parameters, policy)
            state = replace(agent.state, parameters=parameters)
            self._agent = replace(agent, policy=policy, state=state)

    def _restart(self, agent: AgentState) -> None:
        """On a board this moves the whole population twice."""
        policy = replace(agent.policy, untried_payoff=settings.untried_payoff(agent))
        with signals_deferred():
            self._learner = self._device.start(agent.state, policy)
            self._agent = replace(agent, policy=policy)
