"""Learning curves: measuring them, and drawing one."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Samples, Source
from xcsfpga.storage.plots import write_plot
from xcsfpga.training.job import Job
from xcsfpga.training.loop import Callback, Run

CURVE_POINTS = 40
CURVE_SAMPLES = 500
LOG_ODDS_OF_A_MARGIN = 4


class Point(NamedTuple):
    steps: int
    accuracy: float  # a regressor's R²
    system_error: float  # how far the chosen action's predicted payoff is from its real one
    rules: int


def measure_point(run: Run, samples: Samples, source: Source) -> Point:
    actions, matched, payoffs = run.learner.predict(samples.situations, with_payoffs=True)
    if source.actions == 1:
        residuals = np.where(matched, payoffs[:, 0], samples.labels.mean()) - samples.labels
        score = 1 - np.mean(residuals**2) / (samples.labels.var() or 1)
        error = residuals / PAYOFF_MAX
    else:
        real = source.payoffs(samples)[np.arange(len(actions)), actions]
        expected = _expected_payoffs(payoffs, run.job.state.parameters)
        score, error = np.mean(actions == samples.labels), expected - real
    return Point(run.steps, float(score), float(np.abs(error).mean()), run.learner.rule_count())


def _expected_payoffs(payoffs: Integers, parameters: Parameters) -> NDArray[np.float64]:
    """The best action's, from 0 to 1. Votes and points have a meaning only as shares."""
    if parameters.points:
        odds = np.exp((payoffs - PAYOFF_MAX) * LOG_ODDS_OF_A_MARGIN / parameters.margin)
        return np.asarray(1 / odds.sum(axis=1))
    whole = np.maximum(payoffs.sum(axis=1), 1) if parameters.supervised else PAYOFF_MAX
    return np.asarray(payoffs.max(axis=1) / whole)


class Curve(Callback):
    """Records one run's learning curve, on some of its source's test samples."""

    def __init__(self) -> None:
        self.points: list[Point] = []

    def prepare(self, job: Job) -> Job:
        self.every = max(job.last_step // CURVE_POINTS, 1)
        test = job.sampler.source.test_samples()
        stride = math.ceil(len(test.labels) / CURVE_SAMPLES)
        self._samples = test.take(slice(None, None, stride))
        return job

    def measure(self, run: Run) -> None:
        self.points.append(measure_point(run, self._samples, run.job.sampler.source))


def plot_curve(
    points: Sequence[Point], title: str, path: Path, force: bool = False, score: str = "accuracy"
) -> None:
    from matplotlib.figure import Figure

    steps, accuracy, error, rules = zip(*points, strict=True)
    figure = Figure(figsize=(7, 5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    upper.plot(steps, accuracy, label=score)
    upper.plot(steps, error, label="system error")
    upper.set_ylim(-0.03, 1.03)
    upper.set_title(title, parse_math=False)
    upper.legend(loc="center right")
    lower.plot(steps, rules, color="C2")
    lower.set(xlabel="steps", ylabel="rules", ylim=(0, None))
    for axes in upper, lower:
        axes.grid(alpha=0.3)
    write_plot(path, figure, 120, force)
