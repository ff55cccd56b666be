"""The speed benchmark as the tables of the README and docs/benchmark.md, and as a plot."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from xcsfpga.bench.result import Result
from xcsfpga.devices.base import Feed
from xcsfpga.storage.plots import write_plot

MARK = "†"
SHORTENED = f"{MARK} Only the start of the run, so not comparable with a whole one."
SIMULATED = "A preset's figures are simulated cycles at its routed clock. No physical board ran."


def markdown(header: Collection[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figure(value: float | None, shortened: bool = False) -> str:
    if value is None:
        return "–"
    rounded = float(f"{value:.3g}")
    text = f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"
    return text + MARK if shortened else text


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
    rows = [
        {
            "Problem": r.problem,
            "Learner": r.learner,
            "Cores": str(r.cores),
            "Steps run": f"{r.steps:,}{MARK if r.shortened else ''}",
            "Steps/s": _figure(r.headline, r.shortened),
            "Solved in, s": _figure(r.seconds_to_solve),
            "Predictions/s": _figure(r.predictions_per_second, r.shortened),
            "One prediction, µs": _figure(r.prediction_seconds * 1e6, r.shortened),
        }
        for r in results
    ]
    return _footnoted(markdown(rows[0], (row.values() for row in rows)))


def feeds(results: Sequence[Result]) -> str:
    """Each preset's cores on their own, and then behind each feed."""
    rows = [
        {
            "Problem": r.problem,
            "Preset": r.learner,
            "MHz": f"{r.clock_mhz:g}",
            "Cycles a step": f"{r.cycles_per_step:.1f}",
            "By the harness": f"{r.harness_cycles_per_step:.1f}",
            "Cores alone, steps/s": _figure(r.steps_per_second),
            **{f"`{feed}`, steps/s": _figure(r.end_to_end.get(feed)) for feed in reversed(Feed)},
            "Equals `cpu`": "yes" if r.equals_cpu else "NO",
        }
        for r in results
        if r.clock_mhz
    ]
    return markdown(rows[0], (row.values() for row in rows))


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
        axes.set(title=problem, xscale="log", xlim=(30, 5e10), xticks=(1e2, 1e4, 1e6, 1e8))
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    caption = ["Learning steps a second; for a preset, end to end with its best feed."]
    if any(r.clock_mhz for r in results):
        caption.append(SIMULATED)
    if any(r.shortened for r in results):
        caption.append(SHORTENED)
    figure.supxlabel("\n".join(caption), fontsize=9)
    write_plot(path, figure, 110, force)
