"""`xcsfpga sweep`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from xcsfpga.cli import console, options
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.io.files.options import ColumnOptions, FileOptions
from xcsfpga.sources import Problem, Samples

if TYPE_CHECKING:
    from xcsfpga.sweep.plan import Study


def sweep(
    source: options.Source,
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder for the results.")],
    grid: Annotated[
        list[str] | None, typer.Option(metavar="NAME=V1,V2", help="Values of a parameter to try.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Runs at each point, with seeds from 0.")] = 10,
    steps: Annotated[
        int | None, typer.Option(help="Steps in a run.", show_default="to suit the source")
    ] = None,
    settings: options.Settings = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Local processes.", show_default="one a CPU")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Run on the Dask cluster at this address.")
    ] = None,
    device: Annotated[
        list[str] | None, typer.Option(help="Run on this board. Repeat it for several.")
    ] = None,
    points: Annotated[int, typer.Option(min=1, max=1000, help="Measurements in a run.")] = 50,
    target: options.Target = None,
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
) -> None:
    """Run XCS on a grid of parameters times seeds. Started again, it runs only what is missing."""
    from xcsfpga.sweep import cluster, plan, report, workers
    from xcsfpga.sweep.store import Store, Subject

    boards = [] if device in (None, ["cpu"]) else list(device or ())
    if boards and scheduler:
        raise InputError("Choose either --device or --scheduler.")
    axes = _parse_grid(grid or [], plan.NAMES)
    fixed = options.parse_settings(settings, plan.NAMES) | (
        {} if steps is None else {"n_steps": steps}
    )
    if both := set(axes) & set(fixed):
        raise InputError(f"{both.pop()} is both in the grid and fixed.")
    found = options.find_source(source)
    store, name = Store(output, force), Path(source).name
    tables = (each for each in (store.results, store.curves) if each.exists())
    if isinstance(found, Path) and any(map(found.samefile, tables)):
        raise InputError(f"The results would replace the table {found}. Choose another folder.")
    if isinstance(found, Problem):
        study, digest = plan.Study(found, found.test_samples(), points), found.digest()
    else:
        columns = options.column_options(target, drop, keep, text, exact_case)
        reading = options.file_options(decimal, dates, encoding, header, sheet)
        study, digest = _table_study(found, columns, reading, points, axes, fixed)
    trials = study.trials(axes, fixed, seeds)
    store.open(Subject(name, digest), trials)
    records = store.finished(trials)
    missing = [trial for trial in trials if trial.key not in records]
    if others := {key: study.chosen[key] for key in study.chosen if key not in axes}:
        console.note(f"Settings: {', '.join(f'{key}={value}' for key, value in others.items())}.")
    console.note(f"{len(missing):,} of {len(trials):,} runs to do.")

    if missing:
        if scheduler:
            results = cluster.on_cluster(study, missing, scheduler)
        else:
            results = (
                workers.on_boards(study, missing, boards)
                if boards
                else workers.on_processes(study, missing, jobs or -1)
            )
        with console.progress_bar("Sweeping", len(trials), len(trials) - len(missing)) as advance:
            for trial, record in results:
                store.keep(trial, record)
                records[trial.key] = record
                advance(1)
    store.write_results(trials, records)
    store.write_curves(trials, records)
    report.write_report(store.report, f"XCS on {name}", report.group(trials, records), force)
    print(f"Wrote {store.results}, {store.curves} and {store.report}")
    if errors := [record.error for record in records.values() if record.error]:
        raise XcsfpgaError(
            f"{len(errors):,} runs failed; repeat the command to try them again. "
            f"The first: {errors[0]}"
        )


def _parse_grid(texts: list[str], known: tuple[str, ...]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for name, values in (options.split_setting(text, known) for text in texts):
        for value in (options.parse_value(each.strip()) for each in values.split(",")):
            if value not in axes.setdefault(name, []):
                axes[name].append(value)
    return axes


def _table_study(
    found: options.Found,
    columns: ColumnOptions,
    reading: FileOptions,
    points: int,
    axes: dict[str, list[Any]],
    fixed: dict[str, Any],
) -> "tuple[Study, str]":
    """Every run learns from the same rows: of a file, three quarters. The rest test it.

    Also give the table's digest, which no setting changes.
    """
    from xcsfpga.cli.training_data import split_source
    from xcsfpga.learners.checks import number_labels
    from xcsfpga.learners.xcs.candidates import suitable_learnings
    from xcsfpga.learners.xcs.classifier import XCSClassifier
    from xcsfpga.sweep.plan import Study

    split = split_source(found, columns, reading, holdout=0.25, seed=0)
    model, chosen = XCSClassifier(n_steps=1, random_state=0), {}
    job, schema = model.plan(split.X, split.y)
    digest = job.sampler.source.digest()
    if "learning" not in axes:
        # What neither the grid nor --set names is chosen once, as `train` would choose it.
        given = fixed | {name: values[-1] for name, values in axes.items()}
        steps = given.pop("n_steps", None)
        learnings = suitable_learnings(("points", model.default_learning), given, model.plain_only)
        settings = {name: fixed[name] for name in fixed.keys() & model.get_params()}
        settings |= {"learning": learnings[0]} if len(learnings) == 1 else {}
        model.set_params(**settings | {"n_steps": steps})
        with warnings.catch_warnings(action="ignore"):
            job, schema = model.plan(split.X, split.y)
        chosen = job.state.parameters.in_use() | {"n_steps": job.last_step}
    test = Samples(schema.encode(split.test_X), number_labels(split.test_y, model.classes_))
    return Study(job.sampler.source, test, points, chosen), digest
