"""The papers' experiments, on a folder of tables: python -m xcsfpga.bench.papers FOLDER"""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xcsfpga
from xcsfpga.bench.accuracy import Tables, read_tables
from xcsfpga.bench.report import markdown
from xcsfpga.io.reading import read_table
from xcsfpga.learners.rough_sets.thresholds import OPTIMIZERS, ThresholdSearch, total_cost
from xcsfpga.learners.tuning.classifier import default_sources
from xcsfpga.learners.tuning.extraction import fit_source
from xcsfpga.learners.tuning.intervals import Attributes
from xcsfpga.rules.clause import Decision

SPLITS = 8


def _over_splits(tables: Tables, measure: Any) -> Iterator[list[str]]:
    """Each measure's mean and standard deviation over 75/25 splits, and then the tables' mean."""
    means = []
    for name, (X, y) in tables.items():
        splits = StratifiedShuffleSplit(SPLITS, test_size=0.25, random_state=0).split(X, y)
        runs = pd.DataFrame(
            measure(X.iloc[a], y.iloc[a], X.iloc[b], y.iloc[b].to_numpy()) for a, b in splits
        )
        means.append(runs.mean())
        yield [name, *map(_spread, runs.mean(), runs.std())]
    yield ["Mean", *(f"{mean:.1f}" for mean in pd.DataFrame(means).mean())]


def _spread(mean: float, deviation: float) -> str:
    return "–" if np.isnan(mean) else f"{mean:.1f} ± {np.nan_to_num(deviation):.1f}"


def _percent(right: Any) -> float:
    return 100 * float(np.mean(right)) if len(right) else np.nan


def tuning(X: Any, y: Any, test_X: Any, test_y: Any) -> Sequence[float]:
    model = xcsfpga.RuleTuningClassifier(random_state=0).fit(X, y)
    attributes = Attributes(model.rules_.encoder)
    tables = (read_table(rows, model.columns_, model.used_columns()) for rows in (X, test_X))
    levels, test_levels = (attributes.levels(table.values) for table in tables)
    sources = (fit_source(each, attributes, levels, y.to_numpy(), 0) for each in default_sources())
    scores = [
        _percent(source.predict(attributes.to_bits(test_levels)) == test_y) for source in sources
    ]
    tuned = _percent(model.predict(test_X) == test_y)
    return *scores, tuned, len(model.changes_), len(model.rules_)


def covering(X: Any, y: Any, test_X: Any, test_y: Any) -> Sequence[float]:
    plain = xcsfpga.CoveringClassifier(random_state=0).fit(X, y)
    boosted = xcsfpga.BoostedCoveringClassifier(random_state=0).fit(X, y)
    rejected = plain.rejected(test_X)
    rights = [model.predict(test_X) == test_y for model in (plain, boosted)]
    on_rejected = [right[rejected] for right in rights]
    return [_percent(each) for each in (*rights, rejected, *on_rejected)]


def three_way(X: Any, y: Any, test_X: Any, test_y: Any) -> Sequence[float]:
    model = xcsfpga.ThreeWayClassifier(random_state=0).fit(X, y)
    return [100 * figure for figure in model.summary(test_X, test_y).values()]


def optimizers(tables: Tables) -> Iterator[list[str]]:
    """On a logistic model's probabilities, which differ from row to row as the paper's do."""
    for name, (X, y) in tables.items():
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))
        positive = y == y.iloc[0]
        p = cross_val_predict(model, pd.get_dummies(X), positive, method="predict_proba")[:, 1]
        cells = []
        for optimizer in OPTIMIZERS:
            search, started = ThresholdSearch(p, 0.5, 0.25), time.perf_counter()
            found = search.solve(optimizer, 0)
            milliseconds = 1000 * (time.perf_counter() - started)
            cost, deferred = total_cost(p, 1, found, 0.25), found.decide(p) == Decision.DEFER
            cells.append(f"{cost:.2f}, {deferred.mean():.0%}, {milliseconds:.0f} ms")
        yield [name, *cells]


def main(folder: Path) -> None:
    """Repeat the experiments on tuned rules, covering and three-way decisions."""
    tables = read_tables(folder)
    for measure, header in (
        (tuning, ("Tree", "Network", "Tuned rules", "Rules before", "Rules after")),
        (covering, ("Plain", "Boosted", "Rejected", "Plain, on those", "Boosted, on those")),
        (three_way, ("Forced", "Decided", "Deferred", "Cost per 100 rows")),
    ):
        print(markdown(["Table", *header], _over_splits(tables, measure)), end="\n\n", flush=True)
    print(markdown(["Table", *OPTIMIZERS], optimizers(tables)))


if __name__ == "__main__":
    typer.run(main)
