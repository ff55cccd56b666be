import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from xcsfpga import XCSAgent, load
from xcsfpga.bench.episodes import QLearning, make, score
from xcsfpga.devices.cpu import Cpu
from xcsfpga.errors import InputError


def trained(env, episodes, **settings):
    return XCSAgent(
        env.observation_space, env.action_space, **{"random_state": 0, **settings}
    ).learn(env, episodes=episodes)


def maze():
    return gymnasium.make("xcsfpga/Maze4-v0")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "episodes"), [("Maze4", 400), ("Maze5", 400), ("Woods2", 2500)])
def test_a_maze_is_solved_with_general_rules(name, episodes):
    env = make(f"xcsfpga/{name}")
    agent = trained(env, episodes)
    assert score(agent.act, env) == env.unwrapped.optimal_steps() and agent.mode_ == "merged"
    assert len(agent.population_) < {"Maze4": 120, "Maze5": 210, "Woods2": 80}[name]


@pytest.mark.slow
def test_plain_xcs_solves_maze4():
    agent = trained(maze(), 3000, mu=0.01)
    assert score(agent.act, maze()) <= 3.7 and agent.mode_ == "evolving"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "episodes", "trials", "least"),
    [("FrozenLake", 1500, 200, 0.65), ("Taxi", 2000, 100, 5), ("CartPole", 700, 5, 195)],
)
def test_a_noisy_or_long_task_is_solved(name, episodes, trials, least):
    assert score(trained(make(name), episodes).act, make(name), trials) >= least


def test_the_benchmarks_q_learning_solves_a_maze():
    rival = QLearning(trained(maze(), 1).agent_state.observations, 8, seed=0)
    rival.learn(maze(), 600)
    assert score(rival.act, maze()) <= 3.7


class Walk(gymnasium.Env):
    """Four cells. Action 0 goes back, 1 goes on, and 2 costs a fine. The last cell has a prize."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(3)

    def __init__(self, unit=1.0, prize=10):
        self.unit, self.prize = unit, prize

    def reset(self, seed=None, options=None):
        self.at = self.steps = 0
        return 0, {}

    def step(self, action):
        self.at, self.steps = max(self.at + (-1, 1, 0)[action], 0), self.steps + 1
        reward = self.prize if self.at == 3 else -30 if action == 2 else -1
        return self.at, reward * self.unit, self.at == 3, self.steps == 10, {}


@pytest.mark.parametrize(
    ("episodes", "settings", "mode"), [(65, {}, "merged"), (10, {"theta_ga": 5}, "evolving")]
)
def test_sim_learns_as_cpu_does(episodes, settings, mode):
    cpu, sim = (
        trained(Walk(), episodes, population_size=100, device=device, **settings)
        for device in ("cpu", "sim")
    )
    assert sim.agent_state == cpu.agent_state and sim.mode_ == mode


@pytest.mark.parametrize("name", ["xcsfpga/Maze4", "CartPole", "Blackjack"])
@pytest.mark.parametrize("first", [7, 170])
def test_a_saved_agent_goes_on_as_if_unbroken(name, first, tmp_path):
    env = make(name)
    trained(env, first).save(tmp_path / "agent.json")
    agent = pickle.loads(pickle.dumps(load(tmp_path / "agent.json").learn(env, 40)))
    assert agent.agent_state == trained(env, first + 40).agent_state
    assert "is worth" in str(agent.rules_)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_payoff_range_is_found_in_any_unit(unit):
    rules = trained(Walk(unit), 100).population_.query("action == 1")
    assert sorted(rules["worth"] / unit) == pytest.approx([7.82, 8.9, 10], abs=0.2)


def test_merged_rules_are_undone_when_the_task_changes():
    agent = trained(Walk(), 100)
    assert agent.mode_ == "merged" and "#" in "".join(agent.population_["condition"])
    agent.learn(Walk(prize=5), 200)
    assert agent.mode_ == "specific" and "#" not in "".join(agent.population_["condition"])
    assert agent.population_["worth"].max() == pytest.approx(5, abs=0.2)


def test_given_settings_are_kept():
    agent = trained(make("FrozenLake"), 200, beta=0.3, exploration=0.25, gamma=0.5)
    policy = agent.agent_state.policy
    assert (agent.state_.parameters.beta, policy.p_explore, policy.gamma) == (0.3, 1024, 512)


def test_a_population_that_may_not_grow_says_so():
    with pytest.warns(UserWarning, match="than its 100 rules can hold"):
        assert len(trained(maze(), 30, population_size=100).population_) == 100


class Quiz(gymnasium.Env):
    """One step, which pays for the right answer to a random observation."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, answer, draw=None):
        self.observation_space, self.answer, self.draw = space, answer, draw or space.sample
        space.seed(0)

    def reset(self, seed=None, options=None):
        self.seen = self.draw()
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.answer(self.seen)), True, False, {}


@pytest.mark.slow
def test_the_ga_takes_over_where_situations_do_not_repeat():
    env = Quiz(spaces.MultiBinary(24), lambda bits: bits[1 + bits[0]])
    agent = trained(env, 9000)
    assert agent.mode_ == "evolving" and score(agent.act, env, 300) > 0.97


@pytest.mark.parametrize(
    ("bounds", "centre", "unit"),
    [((-np.inf, np.inf), 0, 1e-6), ((0, np.inf), 5e6, 100), ((-1e9, 1e9), 40, 1)],
)
def test_cuts_are_found_where_bounds_do_not_help(bounds, centre, unit):
    random = np.random.default_rng(0)
    space = spaces.Box(*bounds, (1,), np.float64)
    env = Quiz(space, lambda x: x[0] > centre, lambda: random.normal(centre, unit, 1))
    assert score(trained(env, 800).act, env, 300) > 0.93


def test_each_part_of_a_nested_observation_is_read():
    parts = {"b": spaces.Box(0, 9, (1,), int), "a": spaces.Discrete(3)}
    space = spaces.Tuple([spaces.Discrete(2), spaces.Dict(parts)])
    env = Quiz(space, lambda seen: (seen[0] + seen[1]["a"] + seen[1]["b"][0]) % 2)
    assert score(trained(env, 1000).act, env, 200) == 1


@pytest.mark.parametrize("reward", [np.nan, np.inf, -np.inf, None, np.ones(2)])
@pytest.mark.parametrize("settings", [{}, {"payoff_range": (-200, 20)}])
def test_a_bad_reward_keeps_what_was_learned(reward, settings):
    agent = trained(Walk(), 30, **settings)
    before = agent.agent_state
    with pytest.raises(InputError, match="must be one finite number"):
        agent.learn(gymnasium.wrappers.TransformReward(Walk(), lambda _: reward), 5)
    assert (agent.state_, agent.agent_state.scale) == (before.state, before.scale)
    assert [agent.learn(Walk(), 5).act(cell) for cell in range(3)] == [1, 1, 1]


def test_progress_is_shown_on_request(capsys):
    agent = trained(Walk(), 3)
    assert capsys.readouterr() == ("", "")
    mean = np.mean([episode.reward for episode in agent.learn(Walk(), 4, progress=True).history_])
    assert re.search(rf"Mean return {mean:.4g} .* 4/4", capsys.readouterr().err)


def test_returns_are_plotted(tmp_path):
    agent = trained(Walk(), 5).learn(Walk(), 20)
    episodes, returns = agent.plot_returns(tmp_path / "returns.png").axes[0].lines[0].get_data()
    assert list(episodes) == list(range(6, 26))
    assert list(returns) == [episode.reward for episode in agent.history_]
    assert (tmp_path / "returns.png").read_bytes().startswith(b"\x89PNG")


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
        (spaces.Tuple([spaces.Discrete(3), spaces.Box(-np.inf, 1)]), 8),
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
        (lambda: XCSAgent(spaces.Discrete(2), spaces.Discrete(1)), "2 to 128 actions"),
        (lambda: trained(Walk(), 1).learn(make("Pendulum")), "Actions must be Discrete"),
        (lambda: trained(make("CartPole"), 1, cuts=[[0], "abc"]), "cuts must be 4 lists"),
        (lambda: trained(Walk(), 1, payoff_range=(1, np.inf)), "payoff_range must be"),
        (lambda: XCSAgent(spaces.Discrete(2), spaces.Discrete(2)).plot_returns(), "no episodes"),
        (lambda: XCSAgent(spaces.Discrete(2), spaces.Discrete(2)).act(0), "Call learn before"),
        (lambda: trained(Corridor(), 1).act(7), "not in the agent's space"),
        (lambda: trained(Corridor(), 1).learn(maze()), "the environment's are"),
        (
            lambda: trained(Corridor(-1), 1, payoff_range=(0, 1)),
            r"A reward of -1 .* Try payoff_range=\(-4, 1\)",
        ),
        (
            lambda: trained(gymnasium.make("CartPole-v1"), 1, cuts=[[0]] * 4, payoff_range=(0, 1)),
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


def test_an_agent_that_outgrows_its_device_stops_and_keeps_what_it_learned(monkeypatch):
    def check_fit(device, needs):
        if needs.capacity.rules > 1000:
            raise InputError("It holds 1000 rules.")

    monkeypatch.setattr(Cpu, "check_fit", check_fit)
    env = Quiz(spaces.Discrete(4096), lambda number: number % 2)
    agent = XCSAgent(env.observation_space, env.action_space, random_state=0)
    with pytest.raises(InputError, match="outgrown its device"):
        agent.learn(env, 2000)
    assert len(agent.population_) > 990
