"""The speed benchmark as the tables of the README and docs/benchmark.md, and as a plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from xcsfpga.bench.result import Result
from xcsfpga.devices.base import Feed
from xcsfpga.storage.plots import write_plot

MARK = "†"
SHORTENED = f"{MARK} Only the start of the run, so not comparable with a whole one."
SIMULATED = "A preset's figures are simulated cycles at its routed clock. No physical board ran."


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figure(value: float | None, shortened: bool = False) -> str:
    if value is None:
        return "–"
    rounded = float(f"{value:.3g}")
    return (f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}") + MARK * shortened


def _footnoted(table: str) -> str:
    return f"{table}\n\n{SHORTENED}" if MARK in table else table


def _problems(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(result.problem for result in results))


def _label(result: Result) -> str:
    if result.clock_mhz:
        cores = f"{result.cores} cores, " if result.cores > 1 else ""
        return f"{result.learner} ({cores}simulated)"
    threads = f"all {result.cores} cores" if result.cores > 1 else "one thread"
    return f"{result.learner} ({threads})"


def _labels(results: Sequence[Result]) -> list[str]:
    """Single cores first, so that those with several stand together."""
    return list(dict.fromkeys(map(_label, sorted(results, key=lambda result: result.cores > 1))))


def summary(results: Sequence[Result]) -> str:
    """The README's table."""
    problems = _problems(results)
    rates = {(_label(r), r.problem): _figure(r.headline, r.shortened) for r in results}
    rows = (
        [label, *(rates.get((label, problem), "does not fit") for problem in problems)]
        for label in _labels(results)
    )
    return _footnoted(markdown(["Learning steps a second", *problems], rows))


def speeds(results: Sequence[Result]) -> str:
    header = (
        "Problem",
        "Learner",
        "Cores",
        "Steps run",
        "Steps/s",
        "Solved in, s",
        "Predictions/s",
        "One prediction, µs",
    )
    rows = (
        [
            r.problem,
            r.learner,
            str(r.cores),
            f"{r.steps:,}" + MARK * r.shortened,
            _figure(r.headline, r.shortened),
            _figure(r.seconds_to_solve),
            _figure(r.predictions_per_second, r.shortened),
            _figure(r.prediction_seconds * 1e6, r.shortened),
        ]
        for r in results
    )
    return _footnoted(markdown(header, rows))


def feeds(results: Sequence[Result]) -> str:
    """Each preset's cores on their own, and then behind each feed."""
    header = (
        "Problem",
        "Preset",
        "MHz",
        "Cycles a step",
        "By the harness",
        "Cores alone, steps/s",
        *(f"`{feed}`, steps/s" for feed in reversed(Feed)),
        "Equals `cpu`",
    )
    rows = (
        [
            r.problem,
            r.learner,
            f"{r.clock_mhz:g}",
            f"{r.cycles_per_step:.1f}",
            f"{r.harness_cycles_per_step:.1f}",
            _figure(r.steps_per_second),
            *(_figure(r.end_to_end.get(feed)) for feed in reversed(Feed)),
            "yes" if r.equals_cpu else "NO",
        ]
        for r in results
        if r.clock_mhz
    )
    return markdown(header, rows)


def tables(results: Sequence[Result]) -> str:
    simulated = [feeds(results), SIMULATED] if any(r.clock_mhz for r in results) else []
    return "\n\n".join([summary(results), speeds(results), *simulated])


def plot(results: Sequence[Result], path: Path, force: bool = False) -> None:
    from matplotlib.figure import Figure

    problems, labels = _problems(results), _labels(results)
    size = max(3 + 2.2 * len(problems), 8), 1.6 + 0.3 * len(labels)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(problems), sharex=True, sharey=True, squeeze=False)[0]
    for axes, problem in zip(panels, problems, strict=True):
        for r in (result for result in results if result.problem == problem):
            colour = "C0" if r.clock_mhz else "C1" if r.learner.startswith("cpu") else "0.6"
            hatch = "///" if r.shortened else None
            row = labels.index(_label(r))
            bar = axes.barh(row, r.headline, color=colour, edgecolor="white", hatch=hatch)
            axes.bar_label(bar, [_figure(r.headline, r.shortened)], padding=2, fontsize=8)
        axes.set(title=problem, xscale="log", xlim=(30, 9e9), xticks=(1e2, 1e4, 1e6, 1e8))
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    caption = [
        "Learning steps a second; for a preset, end to end with its best feed.",
        *[SIMULATED] * any(r.clock_mhz for r in results),
        *[SHORTENED] * any(r.shortened for r in results),
    ]
    figure.supxlabel("\n".join(caption), fontsize=9)
    write_plot(path, figure, 110, force)
