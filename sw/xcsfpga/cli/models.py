"""`xcsfpga predict` and `xcsfpga rules`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console, options
from xcsfpga.errors import InputError

ModelPath = Annotated[Path, typer.Argument(help="A file that `train -o` or `save` wrote.")]


def predict(
    model: ModelPath,
    table: Annotated[
        Path, typer.Argument(help="CSV, TSV, Parquet or xlsx. Columns are found by name.")
    ],
    device: console.Device = "cpu",
    decimal: options.Decimal = None,
) -> None:
    """Print a CSV with a prediction for each row of a table."""
    from xcsfpga.learners import load
    from xcsfpga.storage.spreadsheet import to_csv
    from xcsfpga.tables.reader import read_prediction_table

    estimator = load(model)
    if not hasattr(estimator, "report"):
        raise InputError(
            f"{model} holds a {type(estimator).__name__}, which does not predict rows."
        )
    rows = read_prediction_table(
        table, estimator.columns_, estimator.used_columns(), decimal and decimal.character
    )
    columns, unmatched = estimator.report(rows, device)
    sys.stdout.write(
        to_csv(list(columns), zip(*(values.tolist() for values in columns.values()), strict=True))
    )
    if unmatched:
        console.note(
            f"No rule matched {unmatched:,} of {len(rows):,} rows; they got the model's fallback."
        )


def rules(
    model: ModelPath,
    top: Annotated[int | None, typer.Option(min=1, help="Show only this many.")] = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write them all to this CSV file instead.")
    ] = None,
    force: console.Force = False,
) -> None:
    """Print a model's rules, the best first."""
    from xcsfpga.learners import load

    found = getattr(load(model), "rules_", None)
    if found is None:
        raise InputError(f"{model} holds a choice of columns, and no rules.")
    if not csv:
        print(found.text(top))
    elif csv.exists() and csv.samefile(model):
        raise InputError(f"{csv} is the model itself. Choose another name for the CSV.")
    else:
        found.to_csv(csv, force=force)
