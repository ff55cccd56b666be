"""`xcsfpga train`."""

from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console, options
from xcsfpga.devices.base import Feed
from xcsfpga.errors import InputError, LinkError
from xcsfpga.learners.registry import CLASSIFIERS, REGRESSORS
from xcsfpga.sources import Problem
from xcsfpga.storage.files import check_writable
from xcsfpga.storage.plots import check_plot

ALGORITHMS = [*CLASSIFIERS, *REGRESSORS.values()]


def train(
    source: options.Source,
    device: console.Device = "cpu",
    algorithm: Annotated[
        str,
        typer.Option(
            help=f"One of {', '.join(ALGORITHMS)}. xcs and gep also take a continuous target."
        ),
    ] = "xcs",
    target: options.Target = None,
    steps: Annotated[
        int | None, typer.Option(help="XCS's learning steps.", show_default="to suit the source")
    ] = None,
    seed: Annotated[
        int, typer.Option(help="The same seed gives the same model on every device.")
    ] = 0,
    feed: Annotated[
        Feed | None,
        typer.Option(
            help="How rows reach the chip. It changes no result.", show_default="the fastest"
        ),
    ] = None,
    settings: options.Settings = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Save the model here.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw XCS's learning curve here.")] = None,
    holdout: Annotated[
        float, typer.Option(help="The share of a table's rows that is kept for testing.")
    ] = 0.25,
    drop: options.Drop = None,
    keep: options.Keep = None,
    text: options.Text = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.SheetName = None,
    exact_case: options.ExactCase = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check that the device learned exactly what cpu does.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from this job's checkpoint.")
    ] = False,
    checkpoint_seconds: Annotated[
        float, typer.Option(min=0, help="Time between checkpoints.")
    ] = 30,
    exact: Annotated[
        bool,
        typer.Option(
            "--exact", help="Also print the rules' arithmetic, each trial's loss, and the hash."
        ),
    ] = False,
    force: console.Force = False,
    as_json: console.Json = False,
) -> None:
    """Learn rules from a table, or from a built-in problem such as mux6."""
    from xcsfpga.cli import fitting, reports, training_data
    from xcsfpga.cli.callbacks import Terminal, UseFeed
    from xcsfpga.training.checkpoints import Checkpoints
    from xcsfpga.training.curves import Curve, plot_curve
    from xcsfpga.training.verification import Verification

    if algorithm not in ALGORITHMS:
        raise InputError(
            f"There is no algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}."
        )
    found, is_xcs = options.find_source(source), algorithm in fitting.XCS_ALGORITHMS
    check_outputs(found, output, plot, force)
    xcs_options = {
        "--steps": steps is not None,
        "--feed": feed,
        "--plot": plot,
        "--resume": resume,
        "--verify": verify,
    }
    if not is_xcs and (given := [name for name, value in xcs_options.items() if value]):
        raise InputError(f"{given[0]} is only for --algorithm xcs.")

    if not isinstance(found, Path) and target:
        raise InputError(f"{found.name} is a problem and not a table, so it takes no --target.")

    request = fitting.Request(algorithm, settings, steps, seed, device)
    checkpoints = Checkpoints(output.parent if output else Path(), checkpoint_seconds, resume)
    curve, terminal = Curve(), Terminal(checkpoints)
    callbacks = [UseFeed(feed), terminal, *([Verification()] if verify else []), checkpoints]
    if plot:
        callbacks.append(curve)
    try:
        if isinstance(found, Problem) and algorithm == "xcs":
            outcome = fitting.fit_problem(found, request, callbacks)
        else:
            columns = options.column_options(target, drop, keep, text, exact_case)
            reading = options.file_options(decimal, dates, encoding, header, sheet)
            numeric = None if algorithm in REGRESSORS else algorithm not in CLASSIFIERS
            split = training_data.split_source(found, columns, reading, holdout, seed, numeric)
            estimator = fitting.make_estimator(request, split.numeric)
            outcome = fitting.fit_split(estimator, split, callbacks)
    except (LinkError, KeyboardInterrupt) as stop:
        if checkpoints.saved_step is None:
            raise
        kept = f"Step {checkpoints.saved_step:,} is saved: repeat the command with --resume."
        if isinstance(stop, LinkError):
            raise LinkError(f"{stop} {kept}") from None
        console.note(f"Stopped. {kept}")
        raise typer.Exit(terminal.exit_status) from None

    if output:
        outcome.model.save(output, force=force, tried=isinstance(found, Path))
    if plot:
        score = "R²" if "r2" in outcome.facts else "accuracy"
        score += "" if isinstance(found, Problem) else " on the training rows"
        plot_curve(curve.points, f"XCS on {Path(source).name}, seed {seed}", plot, force, score)
    if is_xcs:
        checkpoints.discard()
    facts = {
        "algorithm": outcome.model.algorithm,
        **outcome.facts,
        **({"equals_model": True} if verify else {}),
    }
    if as_json:
        console.print_json(facts)
    else:
        written = [path for path in (output, plot) if path]
        print(reports.training_report(facts, outcome, written, exact))


def check_outputs(
    found: options.Found, output: Path | None, plot: Path | None, force: bool
) -> None:
    """Fail now, rather than after the work whose results go there."""
    from xcsfpga.storage.documents import document_kind

    for path in filter(None, (output, plot)):
        if isinstance(found, Path) and path.exists() and path.samefile(found):
            raise InputError(f"{path} is the table itself. Choose another name for the output.")
    if output:
        check_writable(output, document_kind("model"), force)
    if plot:
        check_plot(plot, force)
        if output and plot.resolve() == output.resolve():
            raise InputError("--plot needs a name of its own, not the model's.")
