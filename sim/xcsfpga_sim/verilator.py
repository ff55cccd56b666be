"""Finding Verilator, and fetching it if there is none."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from xcsfpga.errors import ToolError
from xcsfpga.storage.cache import cache_dir
from xcsfpga.storage.tools import run_tool

OLDEST = "5.036"
# Amaranth's Verilog leaves widths implicit and cases open.
FLAGS = ("-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-UNOPTFLAT", "--timescale", "1ns/1ps")


@dataclass(frozen=True)
class Verilator:
    program: Path
    version: str

    @property
    def environment(self) -> dict[str, str]:
        """conda-forge's build finds its compiler and make beside itself."""
        return {"PATH": os.pathsep.join([str(self.program.parent), os.environ.get("PATH", "")])}


def _private_folder() -> Path:
    return cache_dir() / "verilator"


def find_verilator() -> Verilator | None:
    """The system's if it is new enough, or else the one that `install_verilator` fetched."""
    folder = _private_folder()
    private = str(folder / "bin/verilator") if (folder / "complete").exists() else None
    for program in filter(None, (shutil.which("verilator"), private)):
        environment = {**os.environ, **Verilator(Path(program), "").environment}
        said = subprocess.run(
            [program, "--version"], env=environment, capture_output=True, text=True
        )
        if (match := re.match(r"Verilator (\d+\.\d+)", said.stdout)) and float(match[1]) >= float(
            OLDEST
        ):
            return Verilator(Path(program), match[1])
    return None


def require_verilator() -> Verilator:
    if verilator := find_verilator():
        return verilator
    raise ToolError(f"Simulation needs Verilator {OLDEST} or later. Fetch it with: xcsfpga setup")


def install_verilator() -> Verilator:
    folder = _private_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not find_verilator():
            run_tool(
                [sys.executable, "-m", "xcsfpga_sim.fetch", folder, f"verilator>={OLDEST}"], folder
            )
            (folder / "complete").touch()
    return require_verilator()
