"""Streams beside river's learners: python -m xcsfpga.bench.streams FOLDER

Each block of rows is predicted, and then learned. The first block is only learned.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, mean_absolute_error

from xcsfpga.bench.accuracy import Tables, read_tables
from xcsfpga.bench.report import markdown
from xcsfpga.errors import XcsfpgaError
from xcsfpga.learners.xcs.classifier import XCSClassifier
from xcsfpga.learners.xcs.regressor import XCSRegressor

BLOCK, ROWS, TREES = 100, 20_000, 10


class River:
    """One of river's learners, which take a row at a time, behind scikit-learn's calls."""

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def predict(self, X: pd.DataFrame) -> list[Any]:
        return [self.learner.predict_one(row) for row in X.to_dict("records")]

    def partial_fit(self, X: pd.DataFrame, y: NDArray[Any]) -> None:
        for row, target in zip(X.to_dict("records"), y.tolist(), strict=True):
            self.learner.learn_one(row, target)


def _learners(numeric: bool) -> dict[str, Callable[[], Any]]:
    from river import forest, tree

    ours = XCSRegressor if numeric else XCSClassifier
    trees = forest.ARFRegressor if numeric else forest.ARFClassifier
    one = tree.HoeffdingAdaptiveTreeRegressor if numeric else tree.HoeffdingAdaptiveTreeClassifier
    return {
        "Adaptive forest": lambda: River(trees(TREES, seed=0)),
        "Adaptive tree": lambda: River(one(seed=0)),
        "XCS": lambda: ours(random_state=0),
        "Compact XCS": lambda: ours(compact=True, random_state=0),
        "XCS, `rehearsals=0`": lambda: ours(rehearsals=0, random_state=0),
    }


def _generated(rows: Any) -> tuple[pd.DataFrame, NDArray[Any]]:
    X, y = zip(*rows.take(ROWS), strict=True)
    return pd.DataFrame(X).rename(columns=lambda name: f"x{name}"), np.array(y)


def friedman_streams() -> Tables:
    from river.datasets.synth import FriedmanDrift

    thirds, quarters = (ROWS // 3, 2 * ROWS // 3), (ROWS // 4, ROWS // 2, 3 * ROWS // 4)
    streams = {
        "Friedman, abrupt": FriedmanDrift("gra", thirds, seed=0),
        "Friedman, gradual": FriedmanDrift("gsg", thirds, ROWS // 10, seed=0),
        "Friedman, local": FriedmanDrift("lea", quarters, seed=0),
    }
    return {name: _generated(stream) for name, stream in streams.items()}


def untuned_streams() -> Tables:
    """No default was chosen on these."""
    from river.datasets import synth

    def drifting(before: Any, after: Any) -> Any:
        # river's sigmoid overflows in a narrower drift.
        return synth.ConceptDriftStream(before, after, ROWS // 2, ROWS // 200, seed=0)

    streams = {
        "SEA": drifting(synth.SEA(0, 0.1, seed=0), synth.SEA(3, 0.1, seed=1)),
        "sine": drifting(synth.Sine(0, seed=0), synth.Sine(3, seed=1)),
        "moving RBF": synth.RandomRBFDrift(0, 0, 4, 10, 50, 0.0001, 10),
        "waveform": synth.Waveform(seed=0),
    }
    return {name: _generated(stream) for name, stream in streams.items()}


class Score(NamedTuple):
    value: float
    seconds: float  # of CPU time


def prequential(model: Any, X: pd.DataFrame, y: NDArray[Any], numeric: bool = False) -> Score:
    """Accuracy in percent, or the mean absolute error of a number."""
    y, predictions, started = np.asarray(y), [], time.process_time()
    for start in range(0, len(y), BLOCK):
        block = X.iloc[start : start + BLOCK]
        if start:
            predictions.append(model.predict(block))
        model.partial_fit(block, y[start : start + BLOCK])
    seconds, said = time.process_time() - started, np.concatenate(predictions)
    value = mean_absolute_error if numeric else lambda *both: 100 * accuracy_score(*both)
    return Score(value(y[BLOCK:], said), seconds)


def compare(
    streams: Tables, learners: Mapping[str, Callable[[], Any]], numeric: bool = False
) -> Iterator[str]:
    """The lines of a table with a row for each learner."""
    measure, digits = ("Mean absolute error", 2) if numeric else ("Accuracy", 1)
    yield markdown([measure, *streams, "Mean", "Rows a second"], [])
    tables = [(X, np.asarray(y)) for X, y in streams.values()]
    for name, make in learners.items():
        # This loads the compiled code.
        X, y = tables[0]
        prequential(make(), X[: 4 * BLOCK], y[: 4 * BLOCK], numeric)
        values, seconds = np.transpose([prequential(make(), *each, numeric) for each in tables])
        rate = sum(len(y) for _, y in tables) / seconds.sum()
        cells = (f"{value:.{digits}f}" for value in (*values, values.mean()))
        yield f"| {' | '.join([name, *cells, f'{rate:,.0f}'])} |"


def main(folder: Path) -> None:
    """Compare XCS with river on a folder's streams, and on generated ones."""
    if not find_spec("river"):
        raise SystemExit('Error: river is missing. Install it with: pip install "xcsfpga[peers]"')
    try:
        given = read_tables(folder)
        for streams, numeric in (
            (given, False),
            (untuned_streams(), False),
            (friedman_streams(), True),
        ):
            for line in (*compare(streams, _learners(numeric), numeric), ""):
                print(line, flush=True)
    except XcsfpgaError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    typer.run(main)
