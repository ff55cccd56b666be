"""Cross-validated accuracy on a folder of tables: python -m xcsfpga.bench.accuracy FOLDER"""

import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.tree import DecisionTreeClassifier

import xcsfpga
from xcsfpga.bench.report import markdown
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.tables.files.options import ColumnOptions
from xcsfpga.tables.reading import to_frame
from xcsfpga.tables.training_file import read_training_file

Tables = dict[str, tuple[pd.DataFrame, Any]]
SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".arff", ".dat")


def read_tables(folder: Path, target: str | None = None) -> Tables:
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise InputError(f"{folder} is not a folder with tables in it.")
    files = {path.stem: read_training_file(path, ColumnOptions(target)) for path in paths}
    return {name: (to_frame(file.table), file.labels) for name, file in files.items()}


def cross_validated(estimator: Any, X: pd.DataFrame, y: Any) -> tuple[float, float | None]:
    """Mean accuracy over 5 folds, and the mean number of rules or leaves."""
    ours = hasattr(estimator, "algorithm")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    runs = cross_validate(
        estimator,
        X if ours else pd.get_dummies(X),
        y,
        cv=folds,
        return_estimator=True,
        error_score="raise",
    )
    size: Callable[[Any], int] = (
        (lambda e: len(e.rules_)) if ours else DecisionTreeClassifier.get_n_leaves
    )
    countable = ours or isinstance(estimator, DecisionTreeClassifier)
    return runs["test_score"].mean(), statistics.fmean(
        map(size, runs["estimator"])
    ) if countable else None


def compare(estimators: Mapping[str, Any], tables: Tables) -> str:
    """A table of accuracy, with the number of rules in brackets."""
    columns = []
    for estimator in estimators.values():
        scores, sizes = zip(
            *(cross_validated(estimator, *table) for table in tables.values()), strict=True
        )
        median = statistics.median(sizes) if all(sizes) else None
        cells = zip((*scores, statistics.fmean(scores)), (*sizes, median), strict=True)
        columns.append(
            [f"{100 * score:.1f}" + (f" ({size:.0f})" if size else "") for score, size in cells]
        )
    return markdown(["Table", *estimators], zip([*tables, "Mean (median)"], *columns, strict=True))


def main(
    folder: Path,
    target: Annotated[
        str | None, typer.Option(help="The label column.", show_default="the last")
    ] = None,
) -> None:
    """Compare our classifiers with a decision tree and a random forest, all with defaults."""
    estimators = {
        "Tree": DecisionTreeClassifier(random_state=0),
        "Forest": RandomForestClassifier(random_state=0),
        "XCS": xcsfpga.XCSClassifier(random_state=0),
        "Compact XCS": xcsfpga.XCSClassifier(compact=True, random_state=0),
        "Tuned rules": xcsfpga.RuleTuningClassifier(random_state=0),
        "Covering": xcsfpga.CoveringClassifier(random_state=0),
        "Boosted": xcsfpga.BoostedCoveringClassifier(random_state=0),
        "Binary covering": xcsfpga.CoveringClassifier(encoding="binary", random_state=0),
        "Binary boosted": xcsfpga.BoostedCoveringClassifier(encoding="binary", random_state=0),
        "Three-way": xcsfpga.ThreeWayClassifier(random_state=0),
        "GEP": xcsfpga.GEPClassifier(random_state=0),
    }
    try:
        print(compare(estimators, read_tables(folder, target)))
    except XcsfpgaError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    typer.run(main)
