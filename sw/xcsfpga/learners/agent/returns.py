"""Showing an agent's returns, as it learns and afterwards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import TYPE_CHECKING

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from xcsfpga.learners.agent.agent_state import Episode

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECENT_EPISODES = 100


@contextmanager
def episode_bar(total: int, shown: bool | None) -> Iterator[Callable[[Sequence[Episode]], None]]:
    """Call what it gives with the episodes so far. By default only a person is shown it."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter if shown is None else shown):
        yield lambda history: None
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        task = bar.add_task("Episodes", total=total)

        def show(history: Sequence[Episode]) -> None:
            mean = fmean(episode.reward for episode in history[-RECENT_EPISODES:])
            bar.update(task, completed=len(history), description=f"Mean return {mean:<8.4g}")

        yield show


def returns_figure(history: Sequence[Episode], first: int) -> "Figure":
    """`first` is the first episode's number."""
    from matplotlib.figure import Figure

    frame = pd.DataFrame(history, range(first, first + len(history)))
    window = min(max(len(history) // 10, 1), RECENT_EPISODES)
    figure = Figure(figsize=(7, 5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    for axes, values in (upper, frame["reward"]), (lower, frame["steps"]):
        axes.plot(values, ".", markersize=2, alpha=0.4, label="an episode")
        axes.plot(values.rolling(window, min_periods=1).mean(), label=f"mean of the last {window}")
        axes.grid(alpha=0.3)
    upper.set(title="Returns while learning, with exploration", ylabel="return")
    lower.set(xlabel="episode", ylabel="steps", ylim=(0, None))
    figure.legend(*upper.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
