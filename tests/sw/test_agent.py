import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from xcsfpga import XCSAgent, load
from xcsfpga.bench.episodes import QLearning, make, score
from xcsfpga.bench.mazes import plain_xcs
from xcsfpga.devices.cpu import Cpu
from xcsfpga.errors import InputError
from xcsfpga.rules.population_log import PopulationLog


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
@pytest.mark.parametrize(("name", "episodes"), [("Maze4", 1000), ("Maze5", 2000), ("Woods2", 1200)])
def test_plain_xcs_solves_a_maze_on_nine_seeds_of_ten(name, episodes):
    env = make(f"xcsfpga/{name}")
    scores = [score(plain_xcs(env, episodes, seed).act, env) for seed in range(10)]
    assert sum(steps <= 1.02 * env.unwrapped.optimal_steps() for steps in scores) >= 9


def test_plain_xcs_solves_maze4_with_its_own_defaults():
    agent = trained(maze(), 1500, mu=0.01)
    assert score(agent.act, maze()) == 3.5 and agent.mode_ == "evolving"


def test_plain_xcs_explores_and_breeds_only_in_every_other_episode():
    sizes = []
    agent = plain_xcs(maze(), 400, seed=0, population_size=32_000)
    agent.learn(maze(), 100, callbacks=[lambda agent: sizes.append(len(agent.state_.micro_slots))])
    steps = [episode.steps for episode in agent.history_]
    assert np.mean(steps[::2]) > 20 and np.mean(steps[1::2]) < 6
    # The last two children of an exploring episode join in the next.
    assert np.diff(sizes)[::2].max() <= 2 < np.diff(sizes)[1::2].mean()


def test_specify_waits_for_a_second_step_unless_it_is_given():
    def specifies(env, **settings):
        return trained(env, 3, **settings).agent_state.policy.specify

    assert specifies(maze(), mu=0.01) and specifies(Corridor(), specify=True)
    assert not specifies(Corridor(), mu=0.01) and not specifies(maze(), specify=False)


@pytest.mark.parametrize(
    ("name", "steps"), [("Woods1", 1.6875), ("Woods14", 9.5), ("Maze4", 3.5), ("Maze5", 4.611)]
)
def test_a_maze_has_its_published_optimum(name, steps):
    env = gymnasium.make(f"xcsfpga/{name}-v0", render_mode=None).unwrapped
    check_env(env)
    assert env.optimal_steps() == pytest.approx(steps, abs=0.001)


@pytest.mark.parametrize("drawn", ["OOOOO\nO..FO\nOOOOO", ["OOOOO", "O..FO", "OOOOO"]])
def test_a_maze_of_ones_own_is_solved(drawn):
    env = gymnasium.make("xcsfpga/Maze-v0", map=drawn, render_mode="ansi")
    assert score(trained(env, 100).act, env) == env.unwrapped.optimal_steps() == 1.5
    env.reset(options={"start": (1, 2)})
    assert env.render() == "OOOOO\nO.*FO\nOOOOO"


@pytest.mark.parametrize(
    ("drawn", "cause"),
    [
        (None, "needs a map"),
        ("Maze7", "has '7'.* name one of Woods1"),
        ("..F ..", "row 2 has 2 cells"),
        ("O.O", "and food"),
        ("OOOOO O.OFO OOOOO", r"reached from .* \(1, 1\)"),
    ],
)
def test_a_bad_map_is_refused(drawn, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make("xcsfpga/Maze-v0", map=drawn)


def test_callbacks_see_the_agent_as_it_is_and_change_nothing():
    log, copies = PopulationLog(every=100), []
    agent = trained(maze(), 1, mu=0.01)
    agent.learn(maze(), 20, callbacks=[log, lambda _: copies.append(pickle.dumps(agent))])
    assert agent.agent_state == trained(maze(), 21, mu=0.01).agent_state and len(copies) == 20
    assert pickle.loads(copies[8]).agent_state == trained(maze(), 10, mu=0.01).agent_state
    steps = log.to_frame()["steps"].unique()
    assert steps[-1] == agent.state_.steps
    assert {each // 100 for each in steps} == set(range(steps[-1] // 100 + 1))


def test_a_callback_that_raises_stops_learning_and_loses_nothing():
    def stop(agent):
        if len(agent.history_) == 4:
            raise KeyboardInterrupt

    agent = trained(maze(), 1)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(maze(), 100, callbacks=[stop])
    assert agent.agent_state == trained(maze(), 5).agent_state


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


def test_sim_learns_a_maze_as_cpu_does_with_textbook_settings():
    env = make("xcsfpga/Maze5")
    cpu, sim = (plain_xcs(env, 30, seed=0, device=device) for device in ("cpu", "sim"))
    assert sim.agent_state == cpu.agent_state
    assert cpu.state_ != plain_xcs(env, 30, seed=0, specify=False).state_


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [("xcsfpga/Maze4", {}), ("xcsfpga/Maze4", {"mu": 0.01}), ("CartPole", {}), ("Blackjack", {})],
)
@pytest.mark.parametrize("first", [7, 170])
def test_a_saved_agent_goes_on_as_if_unbroken(name, settings, first, tmp_path):
    env = make(name)
    trained(env, first, **settings).save(tmp_path / "agent.json")
    agent = pickle.loads(pickle.dumps(load(tmp_path / "agent.json").learn(env, 40)))
    assert agent.agent_state == trained(env, first + 40, **settings).agent_state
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


@pytest.mark.parametrize(
    ("bounds", "draw", "middle"),
    [
        ((0, 100), lambda random: random.uniform(0, 1), 0.5),
        ((0, 100), lambda random: random.uniform(0, 20), 10),
        ((-100, 100), lambda random: random.uniform(-1, 2), 0.5),
        ((0, 100), lambda random: random.uniform(0, 1) if random.random() < 0.98 else 100, 0.5),
        ((0, np.inf), lambda random: random.lognormal(0, 4), 1),
        ((0, 255), lambda random: random.integers(4), 2),
    ],
)
def test_cuts_follow_the_values_that_are_seen(bounds, draw, middle):
    random = np.random.default_rng(0)
    space = spaces.Box(*bounds, (1,), np.float64)
    env = Quiz(space, lambda x: x[0] > middle, lambda: np.array([draw(random)], float))
    agent = trained(env, 900)
    assert score(agent.act, env, 300) > 0.9 and "IF " in str(agent.rules_)


def test_an_agent_with_many_situations_keeps_its_even_cuts():
    # The cosines start close to 1, and spread only as the agent learns to swing.
    env = make("Acrobot")
    first, later = (trained(env, episodes).agent_state.observations for episodes in (1, 5))
    assert first == later and later.cuts(0)[2] == 0


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"A": 1, "b": np.zeros((2, 3))}, r"keys must be \['a', 'b'\], not \['A', 'b'\]"),
        ((1, np.zeros((2, 3))), "a dict with the keys"),
        ({"a": 1, "b": np.zeros((3, 2))}, r"shape must be \(2, 3\), not \(3, 2\)"),
        ({"a": 1, "b": np.zeros(6)}, "shape must be"),
        ({"a": "1", "b": np.zeros((2, 3))}, "not made of numbers"),
        ({"a": 0.5, "b": np.zeros((2, 3))}, "x1 is 0.5, and must be a whole number from 0 to 2"),
        ({"a": 1, "b": np.full((2, 3), 1.1)}, "x2 is 1.1, and must be a number from 0 to 1"),
        ({"a": 1, "b": np.full((2, 3), np.nan)}, "x2 is nan"),
    ],
)
def test_an_observation_outside_the_space_is_refused(part, cause, tmp_path):
    inner = spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (2, 3)))
    env = Corridor(space=spaces.Tuple([spaces.Discrete(2), inner]))
    trained(env, 2).save(tmp_path / "agent.json")
    agent = load(tmp_path / "agent.json")
    assert agent.act([0, {"b": [[0, 0.5, 1 + 1e-7]] * 2, "a": 1}]) in (5, 6)
    with pytest.raises(InputError, match=cause):
        agent.act((0, part))
    env.seen = 0, part
    with pytest.raises(InputError, match=cause):
        agent.learn(env, 1)


class Ledge(gymnasium.Env):
    """Eight cells, with a prize at the last. Action 0 goes back, 1 goes on, and 2 falls off."""

    observation_space, action_space = spaces.Discrete(8), spaces.Discrete(3)

    def __init__(self, penalty, prize=1, cost=0):
        self.penalty, self.prize, self.cost = penalty, prize, cost

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.steps = int(self.np_random.integers(7)), 0
        return self.at, {}

    def step(self, action):
        self.at, self.steps = max(self.at + (-1, 1, 0)[action], 0), self.steps + 1
        reward = -self.penalty if action == 2 else self.prize if self.at == 7 else -self.cost
        return self.at, reward, action == 2 or self.at == 7, self.steps == 50, {}


@pytest.mark.parametrize("rewards", [(10,), (300,), (1000,), (3000, 0, 1), (1e4, 100, 0.001)])
def test_a_large_penalty_does_not_hide_the_prize(rewards):
    agent = trained(Ledge(*rewards), 400, random_state=1)
    assert [agent.act(cell) for cell in range(7)] == [1] * 7


@pytest.mark.parametrize(
    ("rewards", "settings"),
    [
        ((1e4,), {}),
        ((1e9,), {}),
        ((1e6, 0, 1), {}),
        ((1000,), {"mu": 0.01}),
        ((1,), {"payoff_range": (-1e6, 1e6)}),
    ],
)
def test_rewards_too_far_apart_are_refused(rewards, settings):
    with pytest.raises(InputError, match=r"A reward of -?1 is too small .*ClipReward"):
        trained(Ledge(*rewards), 400, **settings)


def test_tiny_rewards_for_wrong_answers_are_no_reason_to_refuse():
    env = Quiz(spaces.Discrete(4), lambda number: number % 2)
    shaped = gymnasium.wrappers.TransformReward(env, lambda reward: reward + 1e-9)
    assert score(trained(shaped, 400).act, env, 50) == 1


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
        (lambda: trained(Corridor(), 1, specify="no"), "specify must be"),
        (lambda: trained(Corridor(), 1).learn(Corridor(), callbacks=print), "must be a list"),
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
