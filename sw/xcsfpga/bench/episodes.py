"""The agent beside tabular Q-learning: python -m xcsfpga.bench.episodes [TASK ...]"""

import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

import gymnasium

from xcsfpga.bench.report import markdown
from xcsfpga.learners.agent.agent import XCSAgent
from xcsfpga.learners.agent.maze import Maze
from xcsfpga.learners.agent.observations import ObservationEncoder

SEEDS = 5
# Far from the seeds of Q-learning's own episodes.
FIRST_TRIAL_SEED = 10**9
# For the environments that have no limit of their own.
MAX_STEPS = 200


class Task(NamedTuple):
    episodes: int
    trials: int = 0  # greedy episodes. A maze has one from each free cell.


TASKS = {
    "FrozenLake": Task(5000, 1000),
    "FrozenLake8x8": Task(2000, 300),
    "CartPole": Task(1000, 30),
    "Taxi": Task(5000, 500),
    "xcsfpga/Maze4": Task(3000),
    "xcsfpga/Maze5": Task(3000),
    "xcsfpga/Woods2": Task(3000),
    # These played no part in choosing the agent's settings.
    "xcsfpga/Maze6": Task(3000),
    "xcsfpga/Woods1": Task(3000),
    "CliffWalking": Task(500, 1),
    "CliffWalkingSlippery": Task(500, 100),
    "Blackjack": Task(20_000, 5000),
    "Acrobot": Task(300, 10),
}


class QLearning:
    """Watkins's, with γ 0.99, values that start at 0, and ties broken at random while it learns.

    Over the first half of the episodes, exploration falls from 1 to 0.05. Over them all, the
    learning rate falls from 0.5 to 0.02.
    """

    def __init__(self, observations: ObservationEncoder, actions: int, seed: int) -> None:
        self._observations, self._random = observations, random.Random(seed)
        self.table: dict[int, list[float]] = defaultdict(lambda: [0.0] * actions)

    def _row(self, observation: Any) -> list[float]:
        return self.table[self._observations.situation(self._observations.read(observation))]

    def learn(self, env: Any, episodes: int) -> None:
        for episode in range(episodes):
            exploration = max(1 - 1.9 * episode / episodes, 0.05)
            rate = 0.5 * (0.02 / 0.5) ** (episode / episodes)
            row, over = (
                self._row(env.reset(seed=self._random.randrange(FIRST_TRIAL_SEED))[0]),
                False,
            )
            while not over:
                floor = min(row) if self._random.random() < exploration else max(row)
                action = self._random.choice([a for a, value in enumerate(row) if value >= floor])
                observation, reward, terminated, truncated, _ = env.step(action)
                following = self._row(observation)
                target = float(reward) + (0 if terminated else 0.99 * max(following))
                row[action] += rate * (target - row[action])
                row, over = following, terminated or truncated

    def act(self, observation: Any) -> int:
        row = self._row(observation)
        return row.index(max(row))


def make(name: str) -> Any:
    """The newest version of it that Gymnasium has."""
    specs = (s for s in gymnasium.registry.values() if s.id.rpartition("-v")[0] == name)
    spec = max(specs, key=lambda each: each.version or 0)
    return gymnasium.make(spec.id, max_episode_steps=spec.max_episode_steps or MAX_STEPS)


def greedy_episode(act: Callable[[Any], int], env: Any, **start: Any) -> tuple[int, float]:
    """Its steps and its return."""
    observation, rewards, over = env.reset(**start)[0], [], False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        rewards.append(float(reward))
        over = terminated or truncated
    return len(rewards), sum(rewards)


def score(act: Callable[[Any], int], env: Any, trials: int = 0) -> float:
    """The mean steps to food in a maze, and elsewhere the mean return."""
    if isinstance(env.unwrapped, Maze):
        cells = env.unwrapped.free_cells
        return fmean(greedy_episode(act, env, options={"start": cell})[0] for cell in cells)
    return fmean(greedy_episode(act, env, seed=FIRST_TRIAL_SEED + n)[1] for n in range(trials))


def _summary(scores: Sequence[float]) -> str:
    return f"{median(scores):.3g} ({min(scores):.3g} to {max(scores):.3g})"


def compare(name: str, task: Task, seeds: int = SEEDS) -> list[str]:
    env, ours, theirs, rules, pairs = make(name), [], [], [], []
    for seed in range(seeds):
        agent = XCSAgent(env.observation_space, env.action_space, random_state=seed)
        agent.learn(env, task.episodes)
        # In a Box, the table's cells are those that the agent found.
        rival = QLearning(agent.agent_state.observations, agent.state_.actions, seed)
        rival.learn(env, task.episodes)
        ours.append(score(agent.act, env, task.trials))
        theirs.append(score(rival.act, env, task.trials))
        rules.append(len(agent.state_.rules))
        pairs.append(agent.agent_state.tuning.experience.pairs)
    measure = "return"
    if isinstance(env.unwrapped, Maze):
        measure = f"steps, at best {env.unwrapped.optimal_steps():.3g}"
    counts = (f"{median(each):,.0f}" for each in (rules, pairs))
    return [env.spec.id, f"{task.episodes:,}", measure, _summary(ours), _summary(theirs), *counts]


def comparisons(names: Sequence[str]) -> Iterator[list[str]]:
    if unknown := [name for name in names if name not in TASKS]:
        sys.exit(f"There is no task {unknown[0]}. Choose from {', '.join(TASKS)}.")
    return (compare(name, TASKS[name]) for name in names or TASKS)


if __name__ == "__main__":
    header = ["Environment", "Episodes", "Measure", "XCSAgent", "Q-learning", "Rules", "Pairs"]
    print(markdown(header, comparisons(sys.argv[1:])))
