"""Plain XCS in the field's mazes: python -m xcsfpga.bench.mazes [PICTURE]

With a picture's path it draws Maze5's learning curve beside xcsf's, in place of the table.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from xcsfpga.bench.episodes import make, score
from xcsfpga.bench.report import markdown
from xcsfpga.bench.software import xcsf_settings
from xcsfpga.learners.agent.agent import XCSAgent
from xcsfpga.parameters import Parameters
from xcsfpga.storage.plots import write_plot

GAMMA = 0.71
TEXTBOOK: dict[str, Any] = {
    "population_size": 3000,
    "beta": 0.2,
    "theta_ga": 25,
    "epsilon_0": 0.005,
    "chi": 0.8,
    "mu": 0.01,
    "p_hash": 0.3,
    "theta_sub": 20,
}
# Each maze's γ. Woods14's farthest cell would be worth less than ε0 at the usual one.
MAZES = {"Maze4": GAMMA, "Maze5": GAMMA, "Maze6": GAMMA, "Woods2": GAMMA, "Woods14": 0.9}
SEEDS, EPISODES = 10, 8000
CURVE_SEEDS, CURVE_EPISODES, CURVE_WINDOW = 5, 4000, 50
NEAR_ENOUGH = 1.02


def plain_xcs(env: Any, episodes: int, seed: int, **changes: Any) -> XCSAgent:
    settings: dict[str, Any] = TEXTBOOK | {"gamma": GAMMA, "random_state": seed} | changes
    return XCSAgent(env.observation_space, env.action_space, **settings).learn(env, episodes)


def _row(name: str) -> list[str]:
    env = make(f"xcsfpga/{name}")
    agents = [plain_xcs(env, EPISODES, seed, gamma=MAZES[name]) for seed in range(SEEDS)]
    best, scores = env.unwrapped.optimal_steps(), [score(agent.act, env) for agent in agents]
    solved = sum(steps <= NEAR_ENOUGH * best for steps in scores)
    rules = median(len(agent.state_.rules) for agent in agents)
    return [name, f"{best:.3g}", f"{median(scores):.3g}", f"{solved} of {SEEDS}", f"{rules:.0f}"]


def _our_steps(env: Any, seed: int, **changes: Any) -> list[int]:
    return [episode.steps for episode in plain_xcs(env, CURVE_EPISODES, seed, **changes).history_]


def _xcsf_steps(env: Any, seed: int) -> list[int]:
    import xcsf

    inputs, actions = int(env.observation_space.n), int(env.action_space.n)
    learner = xcsf.XCS(
        **xcsf_settings(Parameters(**TEXTBOOK), inputs, actions, seed),
        gamma=GAMMA,
        p_explore=1.0,
    )
    lengths = []
    for episode in range(CURVE_EPISODES):
        observation, steps, over = env.reset(seed=None if episode else seed)[0], 0, False
        learner.init_trial()
        while not over:
            learner.init_step()
            action = learner.decision(observation.astype(float), episode % 2 == 0)
            observation, reward, terminated, truncated, _ = env.step(action)
            learner.update(reward, terminated)
            learner.end_step()
            steps, over = steps + 1, terminated or truncated
        learner.end_trial()
        lengths.append(steps)
    return lengths


def curves_figure() -> Figure:
    learners: dict[str, Callable[[Any, int], list[int]]] = {
        "xcsfpga": _our_steps,
        "xcsfpga, specify=False": partial(_our_steps, specify=False),
        "xcsf": _xcsf_steps,
    }
    env, figure = make("xcsfpga/Maze5"), Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for label, steps in learners.items():
        runs = np.mean([steps(env, seed) for seed in range(CURVE_SEEDS)], axis=0)
        axes.plot(pd.Series(runs)[1::2].rolling(CURVE_WINDOW).mean(), label=label)
    axes.axhline(env.unwrapped.optimal_steps(), color="black", linestyle=":", label="optimum")
    axes.set(
        title=f"Plain XCS in Maze5, mean of {CURVE_SEEDS} seeds",
        xlabel="episodes, exploring and greedy",
        ylabel=f"steps to food, last {CURVE_WINDOW} greedy episodes",
        xlim=(0, CURVE_EPISODES),
        ylim=(0, None),
    )
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


if __name__ == "__main__":
    if sys.argv[1:]:
        write_plot(Path(sys.argv[1]), curves_figure(), 100, True)
    else:
        print(markdown(["Maze", "Optimum", "Median", "Within 2%", "Rules"], map(_row, MAZES)))
