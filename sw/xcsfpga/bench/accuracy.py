"""Accuracy on a folder of tables: python -m xcsfpga.bench.accuracy FOLDER"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.tree import DecisionTreeClassifier

import xcsfpga
from xcsfpga.bench.report import markdown
from xcsfpga.bench.rivals import Figs, Ripper
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.io.files.options import ColumnOptions
from xcsfpga.io.reading import to_frame
from xcsfpga.io.training_file import read_training_file

Tables = dict[str, tuple[pd.DataFrame, Any]]
SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".arff", ".dat", ".gz")
FOLDS = 5
PEERS = {"FIGS": "imodels", "RIPPER": "wittgenstein"}


def read_tables(folder: Path, target: str | None = None) -> Tables:
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise InputError(f"{folder} is not a folder with tables in it.")
    files = {
        path.name.split(".")[0]: read_training_file(path, ColumnOptions(target)) for path in paths
    }
    return {name: (to_frame(file.table), file.labels) for name, file in files.items()}


class Score(NamedTuple):
    accuracy: float
    log_loss: float | None
    rules: float | None
    seconds: float  # of CPU time, to fit


class Split:
    """A table's rows, parted for training and testing."""

    def __init__(self, X: pd.DataFrame, y: Any, training: Any, test: Any) -> None:
        self.X, self.y, self.training, self.test = X, np.asarray(y), training, test
        self._seconds: dict[int, float] = {}

    def _columns_for(self, estimator: Any) -> pd.DataFrame:
        reads_categories = hasattr(estimator, "algorithm") or isinstance(estimator, Ripper)
        return self.X if reads_categories else pd.get_dummies(self.X)

    def fit(self, estimator: Any) -> Any:
        X = self._columns_for(estimator)
        started = time.process_time()
        model = estimator.fit(X.iloc[self.training], self.y[self.training])
        self._seconds[id(model)] = time.process_time() - started
        return model

    @cached_property
    def compact(self) -> Any:
        return self.fit(xcsfpga.XCSClassifier(compact=True, random_state=0))

    @property
    def equal_size(self) -> int:
        return max(len(self.compact.rules_), 2)

    def score(self, model: Any) -> Score:
        X, y = self._columns_for(model).iloc[self.test], self.y[self.test]
        loss = None
        if hasattr(model, "predict_proba"):
            loss = log_loss(y, model.predict_proba(X), labels=model.classes_)
        accuracy = float(np.mean(model.predict(X) == y))
        return Score(accuracy, loss, _rules_in(model), self._seconds[id(model)])


def _rules_in(model: Any) -> int | None:
    if isinstance(model, DecisionTreeClassifier):
        return int(model.get_n_leaves())
    if isinstance(model, DummyClassifier | RandomForestClassifier | HistGradientBoostingClassifier):
        return None
    return len(getattr(model, "rules_", model))


def _seeded(kind: Callable[..., Any], **settings: Any) -> Callable[[Split], Any]:
    return lambda split: split.fit(kind(random_state=0, **settings))


LEARNERS: dict[str, Callable[[Split], Any]] = {
    "Class shares": _seeded(DummyClassifier),
    "Decision tree": _seeded(DecisionTreeClassifier),
    "Tree of 20 leaves": _seeded(DecisionTreeClassifier, max_leaf_nodes=20),
    "Tree of equal size": lambda split: split.fit(
        DecisionTreeClassifier(max_leaf_nodes=split.equal_size, random_state=0)
    ),
    "Random forest": _seeded(RandomForestClassifier),
    "Gradient boosting": _seeded(HistGradientBoostingClassifier),
    "FIGS": lambda split: split.fit(Figs(split.equal_size)),
    "RIPPER": lambda split: split.fit(Ripper()),
    "XCS": _seeded(xcsfpga.XCSClassifier),
    "Compact XCS": lambda split: split.compact,
    "XCS by reinforcement": _seeded(xcsfpga.XCSClassifier, learning="reinforcement"),
    "Tuned rules": _seeded(xcsfpga.RuleTuningClassifier),
    "Covering": _seeded(xcsfpga.CoveringClassifier),
    "Boosted covering": _seeded(xcsfpga.BoostedCoveringClassifier),
    "Binary covering": _seeded(xcsfpga.CoveringClassifier, encoding="binary"),
    "Binary boosted covering": _seeded(xcsfpga.BoostedCoveringClassifier, encoding="binary"),
    "Three-way, forced": _seeded(xcsfpga.ThreeWayClassifier),
    "GEP": _seeded(xcsfpga.GEPClassifier),
}


def splits_of(X: pd.DataFrame, y: Any, holdout: float | None, folds: int = FOLDS) -> list[Split]:
    """Stratified folds, or one split that holds out this share."""
    if holdout is None:
        parts = StratifiedKFold(folds, shuffle=True, random_state=0).split(X, y)
    else:
        parts = [train_test_split(np.arange(len(y)), test_size=holdout, stratify=y, random_state=0)]
    return [Split(X, y, *part) for part in parts]


def _mean(scores: Sequence[Score], of_rules: Callable[[Any], float] = statistics.fmean) -> Score:
    accuracies, losses, rules, seconds = zip(*scores, strict=True)
    return Score(
        statistics.fmean(accuracies),
        None if None in losses else statistics.fmean(losses),
        None if None in rules else of_rules(rules),
        statistics.fmean(seconds),
    )


def compare(
    learners: Sequence[str],
    tables: Tables,
    holdout: float | None,
    folds: int = FOLDS,
    losses: bool = False,
) -> Iterator[str]:
    """The lines of a table with a row for each learner, and with `losses` of a second one."""
    splits = [splits_of(X, y, holdout, folds) for X, y in tables.values()]
    yield markdown(["Learner", *tables, "Mean", "Log loss", "Seconds", "Rules"], [])
    by_table = []
    for name in learners:
        scores = [_mean([each.score(LEARNERS[name](each)) for each in table]) for table in splits]
        overall = _mean(scores, statistics.median)
        cells = (
            name,
            *(f"{100 * score.accuracy:.1f}" for score in (*scores, overall)),
            "–" if overall.log_loss is None else f"{overall.log_loss:.2f}",
            f"{overall.seconds * len(scores):.1f}",
            "–" if overall.rules is None else f"{overall.rules:,.0f}",
        )
        yield f"| {' | '.join(cells)} |"
        if overall.log_loss is not None:
            by_table.append([name, *(f"{score.log_loss:.3f}" for score in (*scores, overall))])
    if losses:
        yield from ("", markdown(["Log loss", *tables, "Mean"], by_table))


def chosen_learners(names: Sequence[str]) -> list[str]:
    available = [name for name in LEARNERS if name not in PEERS or find_spec(PEERS[name])]
    known = {name.lower(): name for name in available}
    if unknown := [name for name in names if name.lower() not in known]:
        raise InputError(
            f"There is no learner {unknown[0]!r}. Choose from: {'; '.join(available)}. "
            f"{' and '.join(PEERS)} come with xcsfpga[peers]."
        )
    return [known[name.lower()] for name in names] or available


def main(
    folder: Path,
    target: Annotated[
        str | None, typer.Option(help="The label column.", show_default="the last")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(min=0.01, max=0.99, help="Test on this share.", show_default="folds"),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="Or test on each of so many.")] = FOLDS,
    losses: Annotated[bool, typer.Option("--losses", help="Add each table's log loss.")] = False,
    learner: Annotated[
        list[str] | None, typer.Option(help="A row's name. Repeat for more.", show_default="all")
    ] = None,
) -> None:
    """Compare our classifiers, with their defaults, with trees and other rule learners."""
    try:
        learners, tables = chosen_learners(learner or []), read_tables(folder, target)
        for line in compare(learners, tables, holdout, folds, losses):
            print(line, flush=True)
    except XcsfpgaError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    typer.run(main)
