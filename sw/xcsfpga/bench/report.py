"""The speed benchmark as tables and as a plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from xcsfpga.bench.result import Result
from xcsfpga.devices.base import Feed
from xcsfpga.storage.plots import write_plot


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figure(value: float | None) -> str:
    if value is None:
        return "–"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def tables(results: Sequence[Result]) -> str:
    header = (
        "Problem",
        "Learner",
        "Steps run",
        "Steps/s",
        "Solved in, s",
        "Predictions/s",
        "One prediction, µs",
    )
    overall = [
        [r.problem, r.learner, f"{r.steps:,}"]
        + [
            _figure(v)
            for v in (
                r.steps_per_second,
                r.seconds_to_solve,
                r.predictions_per_second,
                r.prediction_seconds * 1e6,
            )
        ]
        for r in results
    ]
    gateware = [
        [
            r.problem,
            r.learner,
            f"{r.clock_mhz:g}",
            f"{r.cycles_per_step:.1f}",
            f"{r.harness_cycles_per_step:.1f}",
        ]
        + [_figure(r.end_to_end.get(feed)) for feed in reversed(Feed)]
        + ["yes" if r.equals_cpu else "NO"]
        for r in results
        if r.clock_mhz
    ]
    feeds = (f"`{feed}`, steps/s" for feed in reversed(Feed))
    detail = "Problem", "Preset", "MHz", "Cycles a step", "By the harness", *feeds, "Equals `cpu`"
    return "\n\n".join(
        [markdown(header, overall), *([markdown(detail, gateware)] if gateware else [])]
    )


def plot(results: Sequence[Result], path: Path, force: bool = False) -> None:
    from matplotlib.figure import Figure

    problems = list(dict.fromkeys(result.problem for result in results))
    learners = list(dict.fromkeys(result.learner for result in results))
    figure = Figure(figsize=(2 + 2.3 * len(problems), 3.6), layout="constrained")
    panels = figure.subplots(1, len(problems), sharex=True, sharey=True, squeeze=False)[0]
    for axes, problem in zip(panels, problems, strict=True):
        for result in (result for result in results if result.problem == problem):
            colour = "C0" if result.clock_mhz else "C1" if result.learner == "cpu" else "0.6"
            bar = axes.barh(learners.index(result.learner), result.steps_per_second, color=colour)
            axes.bar_label(bar, [_figure(result.steps_per_second)], padding=2, fontsize=8)
        axes.set(title=problem, xscale="log", xlim=(30, 9e8), xticks=(1e2, 1e4, 1e6))
    panels[0].set_yticks(range(len(learners)), learners)
    panels[0].invert_yaxis()
    figure.supxlabel(
        "Learning steps a second. Blue: simulated cycles at the routed clock; no physical board.",
        fontsize=10,
    )
    write_plot(path, figure, 110, force)
