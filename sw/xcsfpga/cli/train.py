"""`xcsfpga train`."""

from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console, options
from xcsfpga.devices.base import Feed
from xcsfpga.errors import InputError
from xcsfpga.sources import Problem
from xcsfpga.storage.files import check_writable
from xcsfpga.storage.plots import check_plot


def train(
    source: options.Source,
    device: console.Device = "cpu",
    algorithm: Annotated[
        str, typer.Option(help="xcs, tuned-rules, covering, boosted-covering, three-way or gep.")
    ] = "xcs",
    target: options.Target = None,
    steps: Annotated[
        int | None, typer.Option(help="XCS's learning steps.", show_default="to suit the source")
    ] = None,
    seed: Annotated[
        int, typer.Option(help="The same seed gives the same model on every device.")
    ] = 0,
    feed: Annotated[
        Feed | None, typer.Option(help="How samples reach the chip.", show_default="the fastest")
    ] = None,
    settings: options.Settings = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Save the model here.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw XCS's learning curve here.")] = None,
    holdout: Annotated[
        float, typer.Option(help="The share of a table's rows that is kept for testing.")
    ] = 0.25,
    decimal: options.Decimal = None,
    exact_case: options.ExactCase = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check the population against the reference's.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from this job's checkpoint.")
    ] = False,
    checkpoint_seconds: Annotated[
        float, typer.Option(min=0, help="Time between checkpoints.")
    ] = 30,
    force: console.Force = False,
    as_json: console.Json = False,
) -> None:
    """Learn rules from a table or a built-in problem."""
    from xcsfpga.cli import fitting, reports
    from xcsfpga.cli.supervision import Supervisor
    from xcsfpga.storage.documents import document_kind
    from xcsfpga.training.curves import plot_curve

    found = options.find_source(source)
    for path in filter(None, (output, plot)):
        if isinstance(found, Path) and path.exists() and path.samefile(found):
            raise InputError(f"{path} is the table itself. Choose another name for the output.")
    if output:
        check_writable(output, document_kind("model"), force)
    if plot:
        check_plot(plot, force)
        if output and plot.resolve() == output.resolve():
            raise InputError("--plot needs a name of its own, not the model's.")
    xcs_options = {
        "--steps": steps is not None,
        "--feed": feed,
        "--plot": plot,
        "--resume": resume,
        "--verify": verify,
    }
    if algorithm != "xcs" and (given := [name for name, value in xcs_options.items() if value]):
        raise InputError(f"{given[0]} is only for --algorithm xcs.")

    folder = output.parent if output else Path()
    supervisor = Supervisor(device, feed, folder, checkpoint_seconds, resume, with_curve=bool(plot))
    trainer = fitting.verified(supervisor) if verify else supervisor
    if isinstance(found, Problem) and target:
        raise InputError(f"{found.name} is a built-in problem, so it takes no --target.")
    if isinstance(found, Problem) and algorithm == "xcs":
        outcome = fitting.fit_problem(found, settings, steps, seed, trainer)
    else:
        estimator = fitting.make_estimator(algorithm, settings, steps, seed, device)
        mark = decimal.character if decimal else None
        rows = fitting.read_rows(found, target, mark, exact_case, holdout, seed)
        outcome = fitting.fit_rows(estimator, rows, trainer)

    if output:
        outcome.model.save(output, force=force)
    if plot:
        plot_curve(supervisor.curve, f"XCS on {Path(source).name}, seed {seed}", plot, force)
    if algorithm == "xcs":
        supervisor.checkpoints.discard()
    facts = {"algorithm": algorithm, "steps": None, **outcome.facts, **supervisor.facts}
    if as_json:
        console.print_json(facts)
    else:
        print(reports.training_report(facts, outcome, [path for path in (output, plot) if path]))
