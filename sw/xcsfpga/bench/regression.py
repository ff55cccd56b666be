"""Regression beside trees: python -m xcsfpga.bench.regression [TABLE ...]"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman2, make_friedman3
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

from xcsfpga.bench.report import markdown
from xcsfpga.errors import XcsfpgaError
from xcsfpga.io.reading import to_frame
from xcsfpga.io.training_file import read_training_file
from xcsfpga.learners.xcs.regressor import XCSRegressor

BUILT_IN: dict[str, Callable[[], tuple[Any, Any]]] = {
    "Friedman 1": lambda: make_friedman1(2500, noise=1, random_state=10),
    "Friedman 2": lambda: make_friedman2(2500, noise=125, random_state=10),
    "Friedman 2, no noise": lambda: make_friedman2(2500, random_state=10),
    "Friedman 3": lambda: make_friedman3(2500, noise=0.1, random_state=10),
    "diabetes": lambda: load_diabetes(return_X_y=True),
}
LEARNERS = {
    "Tree, leaves of 10": DecisionTreeRegressor(min_samples_leaf=10, random_state=0),
    "Random forest": RandomForestRegressor(random_state=0),
    "Gradient boosting": HistGradientBoostingRegressor(random_state=0),
    "XCS": XCSRegressor(random_state=0),
    "Compact XCS": XCSRegressor(compact=True, random_state=0),
}


def measure(learner: Any, X: Any, y: Any, folds: int = 5) -> tuple[float, float]:
    """The mean over the folds of R², and of the CPU seconds that `fit` takes."""
    X, y, found = pd.DataFrame(X), np.asarray(y), []
    X = X if isinstance(learner, XCSRegressor) else pd.get_dummies(X)
    for training, test in KFold(folds, shuffle=True, random_state=0).split(X):
        started = time.process_time()
        model = clone(learner).fit(X.iloc[training], y[training])
        seconds = time.process_time() - started
        found.append((model.score(X.iloc[test], y[test]), seconds))
    r2, seconds = np.mean(found, axis=0)
    return float(r2), float(seconds)


def compare(tables: dict[str, tuple[Any, Any]]) -> Iterator[str]:
    """The lines of a table with a row for each data set, one for the means and one for the time."""
    yield markdown(["Table", "Rows", *LEARNERS], [])
    found = []
    for name, (X, y) in tables.items():
        found.append([measure(learner, X, y) for learner in LEARNERS.values()])
        yield _row(name, f"{len(y):,}", [r2 for r2, _ in found[-1]])
    yield _row("Mean", "", np.mean(found, axis=0)[:, 0])
    yield _row("Seconds", "", np.sum(found, axis=0)[:, 1], digits=1)


def _row(name: str, rows: str, scores: Any, digits: int = 3) -> str:
    return f"| {' | '.join([name, rows, *(f'{score:.{digits}f}' for score in scores)])} |"


def main(
    tables: Annotated[
        list[Path] | None, typer.Argument(help="More tables. The last column is the target.")
    ] = None,
) -> None:
    """Compare XCSRegressor's R², with its defaults and 5 folds, with that of trees."""
    try:
        files = {path.stem: read_training_file(path, numeric=True) for path in tables or ()}
        data = {name: make() for name, make in BUILT_IN.items()}
        data |= {name: (to_frame(file.table), file.labels) for name, file in files.items()}
        for line in compare(data):
            print(line, flush=True)
    except XcsfpgaError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    typer.run(main)
