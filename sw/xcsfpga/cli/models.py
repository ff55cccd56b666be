"""`xcsfpga predict` and `xcsfpga rules`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console, options
from xcsfpga.encoding.wording import printable
from xcsfpga.errors import InputError
from xcsfpga.learners.registry import load

ModelPath = Annotated[Path, typer.Argument(help="A file that `train -o` or `save` wrote.")]


def predict(
    model: ModelPath,
    table: Annotated[
        Path, typer.Argument(help="CSV, TSV, Parquet, xlsx or ARFF. Columns are found by name.")
    ],
    device: console.Device = "cpu",
    with_rows: Annotated[
        bool,
        typer.Option("--with-rows", help="Write each row and its number beside its prediction."),
    ] = False,
    verbatim: Annotated[
        bool,
        typer.Option("--verbatim", help="Never put an apostrophe before text such as =a or +ve."),
    ] = False,
    drop: options.Drop = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.SheetName = None,
) -> None:
    """Print a CSV with a prediction for each row of a table."""
    from xcsfpga.io.files import read_file
    from xcsfpga.io.sheet import some
    from xcsfpga.storage.spreadsheet import as_text, to_csv

    estimator = load(model)
    if not hasattr(estimator, "report"):
        raise InputError(
            f"{model} holds a {type(estimator).__name__}, which does not predict rows."
        )
    names = [column.name for column in estimator.columns_]
    rows = read_file(table, names, options.file_options(decimal, dates, encoding, header, sheet))
    for name in drop or ():
        rows.remove(rows.index(name))
    predicted, unmatched = estimator.report(rows, device)
    titles, columns = list(predicted), [values.tolist() for values in predicted.values()]
    if with_rows:
        titles += ["row", *rows.names]
        columns += [rows.row_numbers, *(rows.cells(i).written() for i in range(len(rows.names)))]
    text = to_csv(titles, zip(*columns, strict=True), verbatim)
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)

    if rows.skipped:
        console.note(
            f"No prediction for row {some(rows.skipped)} of {table}: blank, a note or a header."
            + " --with-rows shows which row each prediction is for." * (not with_rows)
        )
    if unmatched:
        console.note(
            f"No rule matched {unmatched:,} of {len(rows.row_numbers):,} rows; "
            "they got the model's fallback."
        )
    if not verbatim and (marked := [each for each in set(columns[0]) if as_text(each) != each]):
        console.note(
            f"{some(sorted(map(repr, marked)), 5)} got an apostrophe first, or a "
            "spreadsheet would run it. To join the labels with other data, add --verbatim."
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
    found = getattr(load(model), "rules_", None)
    if found is None:
        raise InputError(f"{model} holds a choice of columns, and no rules.")
    if not csv:
        print(found.text(top))
    elif csv.exists() and csv.samefile(model):
        raise InputError(f"{csv} is the model itself. Choose another name for the CSV.")
    else:
        found.to_csv(csv, force=force)
