"""`xcsfpga stream`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from xcsfpga.cli import console, options
from xcsfpga.cli.train import check_outputs
from xcsfpga.errors import InputError
from xcsfpga.learners.registry import LEARNERS, REGRESSORS, load
from xcsfpga.storage.plots import write_plot

if TYPE_CHECKING:
    from xcsfpga.learners.xcs.streaming import StreamingEstimator

REPORTED_SPANS, PLOTTED_SPANS, FEWEST_IN_A_SPAN = 10, 100, 50


def stream(
    table: Annotated[Path, typer.Argument(help="A table whose rows are in the order of time.")],
    target: options.Target = None,
    model: Annotated[
        Path | None, typer.Option(help="Go on from this XCS model, and not from nothing.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Save the model here at the end.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the accuracy over time here.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    settings: options.Settings = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    text: options.Text = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.SheetName = None,
    exact_case: options.ExactCase = False,
    force: console.Force = False,
    as_json: console.Json = False,
) -> None:
    """Go through a table in order, predicting each row before learning it."""
    from xcsfpga.io.training_file import read_training_file
    from xcsfpga.learners.checks import like_labels

    check_outputs(table, output, plot, force)
    estimator, numeric = _saved_estimator(model) if model else None, None
    if estimator:
        numeric, names = (
            bool(estimator.rules_.scale),
            [column.name for column in estimator.columns_],
        )
        # In a table that goes on from another, a column that the model tests is no identifier.
        keep = [*(keep or ()), *(names[index] for index in estimator.used_columns())]
    X, y, summary = read_training_file(
        table,
        options.column_options(target, drop, keep, text, exact_case),
        options.file_options(decimal, dates, encoding, header, sheet),
        numeric,
    )
    if not target:
        console.note(f"Learning the column {y.name!r}. Name another with --target.")
    console.note(summary)
    numeric = y.dtype.kind == "f"
    if estimator is None:
        estimator = LEARNERS[REGRESSORS["xcs"] if numeric else "xcs"].imported()(random_state=seed)
    elif not numeric:
        y = like_labels(y.tolist(), estimator.classes_)  # type: ignore[assignment]
    known = [name for name in estimator.get_params() if name != "device"]
    estimator.set_params(**options.parse_settings(settings, known))

    started = time.perf_counter()
    predicted = estimator.predict_then_learn(X, y)
    seconds, truth = time.perf_counter() - started, np.asarray(y)[len(y) - len(predicted) :]
    if output:
        estimator.save(output, force=force)
    name = "mean_absolute_error" if numeric else "accuracy"
    marks = np.abs(predicted - truth) if numeric else predicted == truth
    if plot:
        _plot(_spans(marks, len(y), PLOTTED_SPANS), name, table, plot, force)
    facts = {
        "algorithm": estimator.algorithm,
        "rows": len(y),
        name: float(marks.mean()) if len(marks) else None,
        "over_time": [
            {"first_row": first, "last_row": last, name: score}
            for first, last, score in _spans(marks, len(y), REPORTED_SPANS)
        ],
        "rules": len(estimator.rules_),
        "seconds": seconds,
        "population_sha256": estimator.state_.population_sha256(),
    }
    if as_json:
        console.print_json(facts)
    else:
        print("\n".join([*_report(facts, name), *(f"Wrote {p}" for p in (output, plot) if p)]))


def _saved_estimator(path: Path) -> "StreamingEstimator":
    estimator: StreamingEstimator = load(path)
    if not hasattr(estimator, "predict_then_learn"):
        raise InputError(f"{path} holds a {type(estimator).__name__}. Only XCS learns a stream.")
    return estimator


def _spans(marks: NDArray[Any], rows: int, most: int) -> list[tuple[int, int, float]]:
    """Each stretch's first row, last row and mean mark. The very first row may have no mark."""
    size, unmarked = max(-(-rows // most), FEWEST_IN_A_SPAN), rows - len(marks)
    bounds = [(max(start, unmarked), min(start + size, rows)) for start in range(0, rows, size)]
    return [
        (start + 1, end, float(marks[start - unmarked : end - unmarked].mean()))
        for start, end in bounds
        if start < end
    ]


def _report(facts: dict[str, Any], name: str) -> list[str]:
    if facts[name] is None:
        return ["Learned the only row. There was no model to predict it with."]
    title, style = name.replace("_", " ").capitalize(), ".1%" if name == "accuracy" else ".4g"
    spans = {f"{s['first_row']:,} to {s['last_row']:,}": s[name] for s in facts["over_time"]}
    width = max(map(len, spans))
    return [
        f"{title} {facts[name]:{style}} over {facts['rows']:,} rows, "
        "each predicted before it was learned.",
        "",
        f"{'Rows':>{width}}  {title}",
        *(f"{rows:>{width}}  {score:>{len(title)}{style}}" for rows, score in spans.items()),
        "",
        f"The model now has {facts['rules']:,} rules.",
    ]


def _plot(
    spans: list[tuple[int, int, float]], name: str, table: Path, path: Path, force: bool
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([last for _, last, _ in spans], [score for *_, score in spans], marker=".")
    axes.set(xlabel="rows", ylabel=name.replace("_", " "), xlim=(0, None))
    axes.set_ylim(0, 1.03 if name == "accuracy" else None)
    axes.set_title(f"{table.name}: each row predicted before it is learned", parse_math=False)
    axes.grid(alpha=0.3)
    write_plot(path, figure, 120, force)
