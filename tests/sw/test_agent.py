import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from xcsfpga import XCSAgent, load
from xcsfpga.episodes.maze import FREE_CELLS
from xcsfpga.errors import InputError


def trained(env, episodes, **settings):
    return XCSAgent(
        env.observation_space, env.action_space, **{"random_state": 0, **settings}
    ).learn(env, episodes=episodes)


def play(agent, env, **start):
    """The steps and the reward of a greedy episode."""
    observation, steps, over = env.reset(**start)[0], 0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
        steps, over = steps + 1, terminated or truncated
    return steps, reward


def maze():
    return gymnasium.make("xcsfpga/Maze4-v0")


def test_maze4_is_solved():
    check_env(maze().unwrapped)
    agents = (trained(maze(), 3000, random_state=seed) for seed in range(10))
    means = [
        np.mean([play(agent, maze(), options={"start": cell})[0] for cell in FREE_CELLS])
        for agent in agents
    ]
    assert min(means) == 3.5 and sum(mean <= 3.7 for mean in means) >= 9


@pytest.mark.parametrize("seed", range(5))
def test_frozen_lake_is_solved(seed):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert play(trained(lake, 3000, random_state=seed), lake)[1] == 1


def test_sim_learns_as_cpu_does():
    assert (
        trained(maze(), 8, population_size=100, device="sim").agent_state
        == trained(maze(), 8, population_size=100).agent_state
    )


def test_a_saved_agent_goes_on_as_if_unbroken(tmp_path):
    trained(maze(), 30).save(tmp_path / "agent.json")
    agent = pickle.loads(pickle.dumps(load(tmp_path / "agent.json").learn(maze(), 20)))
    assert agent.agent_state == trained(maze(), 50).agent_state and "is worth" in str(agent.rules_)


class Corridor(gymnasium.Env):
    """One step, which ends the episode one way or the other."""

    action_space = spaces.Discrete(2, start=5)

    def __init__(self, reward=0.2, terminated=True, space=None):
        self.outcome, self.observation_space = (
            (reward, terminated, not terminated, {}),
            space or spaces.Discrete(2),
        )
        self.observation_space.seed(0)
        self.seen = self.observation_space.sample()

    def reset(self, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        assert action in (5, 6)
        return self.seen, *self.outcome


@pytest.mark.parametrize(
    ("reward", "terminated", "span", "worth"),
    [
        (0.2, True, (0, 1), 0.2),
        (0.2, False, (0, 1), 0.4),
        (-1, True, (-4, 2), -1),
        (-1, False, (-4, 2), -2),
    ],
)
def test_truncation_is_not_termination(reward, terminated, span, worth):
    agent = trained(Corridor(reward, terminated), 300, gamma=0.5, payoff_range=span)
    assert len({rule[:3] for rule in agent.state_.rules.values()}) == len(agent.state_.rules)
    assert float(agent.rules_.lines[0].split()[-1]) == pytest.approx(worth, abs=0.01)


@pytest.mark.parametrize(
    ("space", "inputs"),
    [
        (spaces.MultiDiscrete([2, 3, 100]), 11),
        (spaces.MultiBinary([2, 2]), 4),
        (spaces.Box(-1, 1, (2,)), 10),
        (spaces.Discrete(4, start=-1), 4),
    ],
)
def test_spaces(space, inputs):
    env = Corridor(space=space)
    agent = trained(env, 5)
    assert (
        agent.state_.inputs == inputs
        and agent.act(env.seen) in (5, 6)
        and "IF " in str(agent.rules_)
    )


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: XCSAgent(spaces.Text(3), spaces.Discrete(2)), "Observations must be"),
        (lambda: XCSAgent(spaces.Discrete(2), spaces.Box(0, 1)), "Actions must be"),
        (lambda: XCSAgent(spaces.Box(-np.inf, 1), spaces.Discrete(2)), "Give cuts"),
        (lambda: XCSAgent(spaces.Discrete(2), spaces.Discrete(2)).act(0), "Call learn before"),
        (lambda: trained(Corridor(), 1).act(7), "not in the agent's space"),
        (lambda: trained(Corridor(), 1).learn(maze()), "the environment's are"),
        (lambda: trained(Corridor(-1), 1), r"A reward of -1 .* Try payoff_range=\(-4, 1\)"),
        (
            lambda: trained(gymnasium.make("CartPole-v1"), 1, cuts=[[0]] * 4),
            r"discounted return .*\(0, 4\)",
        ),
        (lambda: trained(maze(), 1, device="sim:ulx3s-85f-x4"), "--multi-step"),
    ],
)
def test_bad_input(action, cause):
    with pytest.raises(InputError, match=cause):
        action()


def test_actions_of_any_integer_type():
    env = gymnasium.make("FrozenLake-v1")
    env.action_space = gymnasium.spaces.Discrete(3, dtype=np.int32)
    agent = XCSAgent(env.observation_space, env.action_space, random_state=0).learn(env, 3)
    assert env.action_space.contains(agent.act(0))
    env.action_space = gymnasium.spaces.Discrete(3, start=1, dtype=np.int32)
    with pytest.raises(InputError, match="environment's are"):
        agent.learn(env, 1)


@pytest.mark.parametrize(("low", "width"), [(0, 6e-9), (0, 6e12), (1.6e9, 6)])
def test_even_cuts_are_even_in_any_unit(low, width):
    agent = trained(Corridor(space=spaces.Box(low, low + width, (1,), np.float64)), 3)
    cuts = {float(cut) for cut in re.findall(r"\d[\d.e+-]{2,}(?=.* THEN)", str(agent.rules_))}
    assert cuts and {round((cut - low) / width * 6, 4) for cut in cuts} <= {1, 2, 3, 4, 5}


def test_a_large_discrete_observation_is_printed_whole():
    env = Corridor(space=spaces.Discrete(2, start=5_000_001))
    assert "5000002" in str(trained(env, 3).rules_)


@pytest.mark.parametrize(("low", "unit"), [(0, 1e-12), (5e6, 1)])
def test_worth_is_printed_in_any_unit(low, unit):
    agent = trained(Corridor(low + 0.2 * unit), 300, payoff_range=(low, low + unit))
    assert (float(agent.rules_.lines[0].split()[-1]) - low) / unit == pytest.approx(0.2, abs=0.01)


def test_tiny_returns_must_fit_the_payoff_range_too():
    env = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda r: r * 1e-12)
    with pytest.raises(InputError, match=r"Try payoff_range=\(0, 4e-12\)"):
        trained(env, 1, cuts=[[0]] * 4, payoff_range=(0, 1e-12))
