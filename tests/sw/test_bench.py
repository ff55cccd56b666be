"""The speed benchmark says what a user would get, and the docs hold what it prints."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from xcsfpga.bench import gateware, report, software
from xcsfpga.bench.result import Result
from xcsfpga.devices.cpu import Cpu

ROOT = Path(__file__).parents[2]
PEER = Result("mux20", "peer", 5000, 424, None, 664, 0.002, shortened=True)
CPU = Result("mux20", "cpu", 60_000, 1e6, 0.03, 4e6, 5e-6)
CHIP = replace(
    CPU,
    learner="chip",
    steps_per_second=465_000,
    clock_mhz=24,
    cycles_per_step=51.6,
    harness_cycles_per_step=378.4,
    end_to_end={"stream": 63_400},
    best_feed="stream",
    equals_cpu=True,
)


def cells(text, first):
    """The rows of the table whose header starts with `first`."""
    table = text[text.index(first) :].split("\n\n")[0]
    return [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]


@pytest.mark.slow
def test_a_preset_is_compared_with_cpu_end_to_end(run):
    printed = run(
        "bench", "--problem", "mux6", "--preset", "icebreaker", "--json", "--plot", "rates.png"
    )
    *_, cpu, preset = json.loads(printed.out)["results"]
    assert cpu["learner"] == "cpu" and preset["equals_cpu"]
    assert preset["steps_per_second"] == pytest.approx(24e6 / preset["cycles_per_step"])
    rate = preset["headline_steps_per_second"]
    assert rate == preset["end_to_end"]["stream"] < min(preset["steps_per_second"], 300_000 * 8 / 7)
    steps_to_solve = cpu["seconds_to_solve"] * cpu["steps_per_second"]
    assert preset["seconds_to_solve"] == pytest.approx(steps_to_solve / rate)


@pytest.mark.slow
def test_several_cores_stand_beside_cpu_on_all_the_hosts(run, monkeypatch):
    def measure_preset(preset, problem, steps_to_solve):
        return replace(CHIP, problem=problem.name, learner=preset.name, cores=preset.build.cores)

    monkeypatch.setattr(gateware, "measure_preset", measure_preset)
    monkeypatch.setattr(Cpu, "cores", 3)
    monkeypatch.setattr(software, "SEEDS", 1)
    monkeypatch.setattr(software, "CPU_SECONDS", 0)
    printed = run("bench", "--problem", "mux6", "--preset", "ulx3s-85f-x4", "--preset", "ulx3s-12f")
    assert [row[0] for row in cells(printed.out, "| Learning steps")][-4:] == [
        "cpu (one thread)",
        "ulx3s-12f (simulated)",
        "cpu-x3 (all 3 cores)",
        "ulx3s-85f-x4 (4 cores, simulated)",
    ]


@pytest.mark.parametrize("table", [report.summary, report.speeds])
def test_a_table_quotes_the_rate_end_to_end_and_marks_a_shortened_run(table):
    text = table([PEER, CPU, CHIP])
    assert "| 63,400 |" in text and "465,000" not in text
    assert "| 424† |" in text and text.endswith(report.SHORTENED)
    assert "†" not in table([CPU, CHIP])


def test_so_does_the_plot(tmp_path):
    report.plot([PEER, CPU, CHIP], tmp_path / "rates.svg")
    text = (tmp_path / "rates.svg").read_text()
    assert "424†" in text and "63,400" in text and "465,000" not in text


def test_the_readme_quotes_the_pages_own_figures():
    readme, page = ((ROOT / name).read_text() for name in ("README.md", "docs/benchmark.md"))
    quoted, measured = (cells(text, "| Learning steps") for text in (readme, page))
    assert quoted and all(row in measured for row in quoted)
    for _, ours, compact, _ in cells(readme, "| Mean accuracy"):
        for name, mean in ("XCS", ours), ("Compact XCS", compact):
            assert re.search(rf"(?m)^\| {name} \|.* {mean} \|", page)
