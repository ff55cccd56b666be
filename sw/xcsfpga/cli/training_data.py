"""The rows that `train` and `sweep` learn from, and those that they test on."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import unpack_rows
from xcsfpga.cli.console import note
from xcsfpga.cli.options import Found
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import InputError
from xcsfpga.io.column import Column
from xcsfpga.io.files.options import ColumnOptions, FileOptions
from xcsfpga.io.table import Table
from xcsfpga.sources import Problem

if TYPE_CHECKING:
    import pandas as pd


class Split(NamedTuple):
    X: Table
    y: "pd.Series[Any] | NDArray[Any]"
    test_X: Table
    test_y: NDArray[Any]
    tested_on: str

    @property
    def numeric(self) -> bool:
        return bool(self.test_y.dtype.kind == "f")


def split_source(
    found: Found,
    columns: ColumnOptions,
    options: FileOptions,
    holdout: float,
    seed: int,
    numeric: bool | None = False,
) -> Split:
    """`numeric` says whether a file's target is a number. None leaves that to how it looks."""
    if isinstance(found, Path):
        return split_file(found, columns, options, holdout, seed, numeric)
    if numeric:
        raise InputError(f"{found.name} has classes, so it needs a classifier.")
    if isinstance(found, Problem):
        return split_problem(found, seed)
    names = tuple(Column(f"x{index}", "number") for index in range(found.inputs))
    (X, y), (test_X, test_y) = found.training_rows(seed), found.test_rows()
    tables = [Table(names, tuple(each.T)).take(slice(None)) for each in (X, test_X)]
    return Split(tables[0], y, tables[1], test_y, "fresh rows")


def split_problem(problem: Problem, seed: int) -> Split:
    columns = Encoder.of_bits(problem.inputs).columns
    training, test = problem.training_samples(seed), problem.test_samples()
    X, test_X = (
        Table(columns, tuple(unpack_rows(each.situations, problem.inputs).T.astype(np.float32)))
        for each in (training, test)
    )
    return Split(X.take(slice(None)), training.labels, test_X, test.labels, problem.tested_on)


def split_file(
    path: Path,
    columns: ColumnOptions,
    options: FileOptions,
    holdout: float,
    seed: int,
    numeric: bool | None,
) -> Split:
    from xcsfpga.io.training_file import read_training_file

    if not 0 <= holdout < 1:
        raise InputError(f"--holdout must be 0 or more and under 1, not {holdout:g}.")
    table, y, summary = read_training_file(path, columns, options, numeric)
    if not columns.target:
        note(f"Learning the column {y.name!r}. Name another with --target.")
    note(summary)
    classes = y.cat.codes.to_numpy() if y.dtype == "category" else np.zeros(len(y), int)
    held = hold_out(classes, holdout, seed)
    if not held.any():
        return Split(table, y, table, y.to_numpy(), "training rows")
    return Split(table.take(~held), y[~held], table.take(held), y[held].to_numpy(), "held-out rows")


def hold_out(labels: NDArray[np.integer], share: float, seed: int) -> NDArray[np.bool_]:
    """That share of each class, but never its last row."""
    random, held = np.random.RandomState(seed % 2**32), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return held
