"""`xcsfpga bench`."""

from concurrent.futures import ThreadPoolExecutor, wait
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.sources.problems import find_problem
from xcsfpga.storage.plots import check_plot
from xcsfpga_boards.presets import PRESETS, find_preset

PROBLEMS = ("mux6", "mux11", "mux20", "mux37")


def bench(
    problem: Annotated[list[str] | None, typer.Option(help="Only these problems.")] = None,
    preset: Annotated[
        list[str] | None, typer.Option(help="Only these presets; `none` for none.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the rates in this PNG file.")] = None,
    force: console.Force = False,
    as_json: console.Json = False,
) -> None:
    """Measure learning and prediction speed: other libraries, cpu, and each preset."""
    from xcsfpga.bench import gateware, report, software
    from xcsfpga.devices.cpu import Cpu
    from xcsfpga.training import Job

    if unknown := set(problem or ()) - set(PROBLEMS):
        raise InputError(
            f"The benchmark has no {unknown.pop()!r}. Choose from {', '.join(PROBLEMS)}."
        )
    problems = list(filter(None, map(find_problem, problem or PROBLEMS)))
    presets = [find_preset(name) for name in preset or PRESETS if name != "none"]
    if plot:
        check_plot(plot, force)
    peers = {"skXCS": software.measure_scikit_xcs, "xcsf": software.measure_xcsf}
    if absent := [name for name in peers if not find_spec(name)]:
        console.note(
            f'Leaving out {" and ".join(absent)}. Add them with: pip install "xcsfpga[peers]"'
        )

    results, steps_to_solve = [], {}
    for each in problems:
        console.note(f"Timing software on {each.name}")
        steps_to_solve[each] = software.median_steps_to_solve(each)
        results += [measure(each) for name, measure in peers.items() if name not in absent]
        results.append(software.measure_cpu(each, steps_to_solve[each]))
        if Cpu.cores > 1 and any(p.build.cores > 1 for p in presets):
            results.append(software.measure_cpu(each, steps_to_solve[each], Cpu.cores))

    pairs = [
        (p, q) for q in problems for p in presets if p.build.capacity.holds(Job.new(q).state.needs)
    ]
    pairs.sort(key=lambda pair: bool(pair[0].build.table_rows))
    streaming = next((p for p in presets if p.name == "ulx3s-85f"), None)
    with (
        console.progress_bar("Simulating presets", len(pairs)) as advance,
        ThreadPoolExecutor(Cpu.cores) as pool,
    ):
        runs = []
        for p, q in pairs:
            runs.append(pool.submit(gateware.measure_preset, p, q, steps_to_solve[q]))
            # A busy machine slows only a stream, so a preset with no other feed runs alone.
            if not p.build.table_rows:
                wait(runs)
        long_stream = streaming and pool.submit(gateware.long_stream_rate, streaming)
        for run in runs:
            results.append(run.result())
            advance(1)
    results.sort(key=lambda result: (PROBLEMS.index(result.problem), result.cores > 1))

    stream_rate = long_stream.result() if long_stream else None
    if as_json:
        console.print_json(
            {"results": [r.to_json() for r in results], "streamed_mux6_per_second": stream_rate}
        )
    else:
        print(report.tables(results))
        if stream_rate:
            print(
                f"\nStreaming {gateware.LONG_STREAM_STEPS:,} mux6 samples to `ulx3s-85f` sustains "
                f"{round(stream_rate, -3):,.0f} a second, with every round trip counted."
            )
    if plot:
        report.plot(results, plot, force)
    if any(result.equals_cpu is False for result in results):
        raise XcsfpgaError("A preset's population differed from cpu's.")
