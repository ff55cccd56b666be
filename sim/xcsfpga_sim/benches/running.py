"""Compiling the units and running benches on it."""

import sys
from pathlib import Path

from cocotb_tools.check_results import get_results

from xcsfpga.errors import ToolError
from xcsfpga.storage.tools import run_tool
from xcsfpga_sim.verilator import require_verilator

BENCHES = ("matching", "updates", "discovery", "forecasts", "link", "lockstep", "learners")


def run_bench(flavour: str, bench: str, folder: Path, waves: bool = False, only: str = "") -> int:
    """Run a bench's tests, and give their number. It fails unless some ran and all passed."""
    folder.mkdir(parents=True, exist_ok=True)
    # cocotb looks for Verilator on its own PATH, so it gets a process of its own.
    command = [
        sys.executable,
        "-m",
        "xcsfpga_sim.benches.worker",
        flavour,
        bench,
        str(int(waves)),
        only,
    ]
    run_tool(command, folder, require_verilator().environment)
    ran, failed = get_results(folder / "results.xml")
    if failed or not ran:
        log = next(folder.glob("python*.log")).read_text()
        raise ToolError(f"{failed} of {ran} tests of the bench {bench} failed:\n{log}")
    return ran
