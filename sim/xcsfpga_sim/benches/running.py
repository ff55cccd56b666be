"""Compiling designs for cocotb, and running benches on them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from cocotb_tools import config
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from xcsfpga.errors import ToolError
from xcsfpga_sim import monitor
from xcsfpga_sim.benches import bench_top
from xcsfpga_sim.simulator import compiled, to_verilog

BENCHES = (
    "matching",
    "updates",
    "discovery",
    "forecasts",
    "link",
    "lockstep",
    "learners",
    "streams",
)


def run_bench(flavour: str, bench: str, folder: Path, waves: bool = False, only: str = "") -> int:
    build = bench_top.FLAVOURS[flavour]
    sources = Path(bench_top.__file__), Path(monitor.__file__)
    program = cocotb_program(
        "bench_top",
        lambda: to_verilog(bench_top.BenchTop(build), "bench_top"),
        sources,
        build,
        waves,
    )
    options = {"plusargs": [f"+flavour={flavour}"], "waves": waves, "test_filter": only or None}
    return run_tests(program, f"xcsfpga_sim.benches.{bench}", folder, **options)


def cocotb_program(
    top: str,
    verilog: Callable[[], str],
    sources: Iterable[Path],
    build: object,
    waves: bool = False,
) -> Path:
    """A simulator that cocotb can drive, cached as `compiled` says."""
    main, libraries = config.share_dir / "lib/verilator/verilator.cpp", config.libs_dir

    def write(folder: Path) -> list[str]:
        (folder / "top.v").write_text(verilog())
        # cocotb needs only the top's ports. Hiding the rest makes compiling much faster.
        (folder / "top.vlt").write_text(
            f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
        )
        (folder / main.name).write_bytes(main.read_bytes())
        linking = f"-Wl,-rpath,{libraries} -L{libraries} -lcocotbvpi_verilator"
        return ["--vpi", *["--trace"] * waves, "-LDFLAGS", linking, "top.vlt", "top.v", main.name]

    settings = build, waves, metadata.version("cocotb"), libraries
    return compiled(top, write, [Path(__file__), *sources], *settings)


def run_tests(program: Path, module: str, folder: Path, **options: Any) -> int:
    """Run a module's cocotb tests, and give their number. Some must run, and all must pass."""
    results, log = folder / "results.xml", folder / "cocotb.log"
    folder.mkdir(parents=True, exist_ok=True)
    # Under pytest the runner exits if a test fails, and does not say why.
    with suppress(SystemExit):
        get_runner("verilator").test(
            module,
            program.name,
            hdl_toplevel_lang="verilog",
            build_dir=program.parent,
            test_dir=folder,
            results_xml=str(results),
            log_file=log,
            seed=1,
            # By default it rewrites every file's assertions, which Numba then cannot compile.
            extra_env={"COCOTB_REWRITE_ASSERTION_FILES": "*/benches/*.py *_bench.py"},
            **options,
        )
    ran, failed = get_results(results) if results.exists() else (0, 0)
    if failed or not ran:
        raise ToolError(f"{failed} of {ran} tests of {module} failed:\n{log.read_text()}")
    return ran
