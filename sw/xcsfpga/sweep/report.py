"""A sweep as one HTML page that needs no other file."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from xcsfpga.storage.files import FileKind, write_file
from xcsfpga.sweep.plan import Record, Trial

Groups = Mapping[str, Sequence[Record]]
MOST_CURVES = 10
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem}}
img {{width: 100%}} table {{border-collapse: collapse}}
th, td {{padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right}}
th:first-child, td:first-child {{text-align: left}}
</style>
<h1>{title}</h1>
<h2>Steps to solve</h2>
<table>{table}</table>
<h2>Learning curves</h2>
<p>A line is the median over the seeds, and its band runs between the quartiles.</p>
{figures}
</html>
"""
REPORT = FileKind("a sweep's report", rb"<!doctype html>.*</h1>\s*<h2>Steps to solve</h2>")
HEADER = (
    "Settings",
    "Runs",
    "Failed",
    "Solved",
    "Median steps",
    "Quartiles",
    "Mean accuracy",
    "Mean rules",
)


def group(trials: Sequence[Trial], records: Mapping[str, Record]) -> Groups:
    groups: dict[str, list[Record]] = {}
    for trial in trials:
        name = (
            ", ".join(f"{name}={value}" for name, value in trial.point.items()) or "usual settings"
        )
        groups.setdefault(name, []).append(records[trial.key])
    return groups


def summary(name: str, records: Sequence[Record]) -> list[str]:
    """A row under HEADER. A run that never solves counts as the slowest."""
    good = [record for record in records if not record.error]
    counts = [name, str(len(records)), str(len(records) - len(good))]
    if not good:
        return [*counts, *["–"] * 5]
    steps = [
        math.inf if record.steps_to_solve is None else record.steps_to_solve for record in good
    ]
    quartiles = np.quantile(steps, (0.25, 0.5, 0.75), method="nearest")
    low, median, high = (f"{each:,.0f}" if each < math.inf else "never" for each in quartiles)
    _, accuracy, _, rules = np.mean([record.curve[-1] for record in good], axis=0)
    solved = sum(each < math.inf for each in steps)
    spread = low if low == high else f"{low} to {high}"
    return [*counts, str(solved), median, spread, f"{accuracy:.1%}", f"{rules:.0f}"]


def draw(groups: Groups) -> Figure:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True).ravel()
    titles = "Accuracy", "System error", "Population size, in rules", "Share of the optimal rules"
    for colour, (name, records) in enumerate(groups.items()):
        if good := [record for record in records if not record.error]:
            steps, *measures = np.array([record.curve for record in good]).transpose(2, 0, 1)
            measures += [np.array([record.optimal_shares for record in good])] * bool(
                good[0].optimal_shares
            )
            for axes, values in zip(panels, measures, strict=False):
                low, median, high = np.quantile(values, (0.25, 0.5, 0.75), axis=0)
                axes.plot(steps[0], median, color=f"C{colour}", label=name.replace("$", r"\$"))
                axes.fill_between(steps[0], low, high, color=f"C{colour}", alpha=0.15, linewidth=0)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title if axes.lines else f"{title}: not known", fontsize=11)
        axes.grid(alpha=0.3)
    figure.supxlabel("Steps", fontsize=11)
    if panels[0].lines:
        panels[0].legend(fontsize=8, loc="lower right")
    return figure


def write_report(path: Path, title: str, groups: Groups, force: bool = False) -> None:
    rows = [("th", HEADER), *(("td", summary(*each)) for each in groups.items())]
    table = "\n".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in rows
    )
    names, figures = list(groups), []
    for start in range(0, len(names), MOST_CURVES):
        picture = io.BytesIO()
        draw({name: groups[name] for name in names[start : start + MOST_CURVES]}).savefig(
            picture, format="png", dpi=110
        )
        encoded = base64.b64encode(picture.getvalue()).decode()
        figures.append(f'<img alt="Learning curves" src="data:image/png;base64,{encoded}">')
    page = PAGE.format(title=escape(title), table=table, figures="\n".join(figures))
    write_file(path, page, REPORT, force)
