"""Compiling designs into programs, once for each design."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from xcsfpga.storage.cache import cache_dir, fingerprint
from xcsfpga.storage.tools import run_tool
from xcsfpga_hw.build import Build
from xcsfpga_hw.fingerprint import gateware_fingerprint
from xcsfpga_sim.verilator import FLAGS, require_verilator

HERE = Path(__file__).parent
FLASH_MODEL = HERE / "flash.h"
KEPT_FOLDERS = 120
# One C++ file takes far less work than many, each of which would read Verilator's headers again.
FAST = "VM_PARALLEL_BUILDS=0", "OPT_FAST=-O1"
UNOPTIMISED = "VM_PARALLEL_BUILDS=0", "OPT_FAST=-O0"

# Writes a design's files into a folder, and gives Verilator's arguments for them.
Writer = Callable[[Path], Sequence[str]]


def to_verilog(component: Any, name: str) -> str:
    """Verilog for Verilator, which starts each memory at 0 anyway, so no line says so."""
    from amaranth.back import verilog

    text = verilog.convert(component, name=name, emit_src=False, strip_internal_attrs=True)
    return re.sub(r"  initial begin\n(?:    .+ = \d+'[hd]0+;\n)++  end\n", "", text)


def simulator(build: Build, notify: Callable[[], None] = lambda: None) -> Path:
    """The program of a simulated board. `notify` is called if it has to be made first."""

    def write(folder: Path) -> list[str]:
        from xcsfpga_sim.piped_top import PipedTop

        notify()
        (folder / "top.v").write_text(to_verilog(PipedTop(build), "top"))
        return ["top.v", "--x-assign", "fast"]

    return board_program(write, [], build)


def board_program(
    write: Writer, sources: Iterable[Path], *settings: object, make: Sequence[str] = FAST
) -> Path:
    """As `compiled`, for a design with the harness's ports."""
    harness = HERE / "harness.cpp", FLASH_MODEL

    def write_all(folder: Path) -> list[str]:
        for path in harness:
            shutil.copy(path, folder)
        return ["-O3", *write(folder), "harness.cpp"]

    sources = *harness, HERE / "piped_top.py", *sources
    return compiled("board", write_all, sources, *settings, make=make)


def compiled(
    name: str, write: Writer, sources: Iterable[Path], *settings: object, make: Sequence[str] = FAST
) -> Path:
    """The cached program for what `write` writes. `make` has options for its makefile.

    It is written again only if the gateware's code, the further `sources` or the `settings` change.
    It is compiled again only if the files that are written then differ.
    """
    with _folder(gateware_fingerprint([Path(__file__), *sources], name, make, settings)) as folder:
        if not (folder / name).exists():
            verilator, work = require_verilator(), folder / "work"
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            arguments = [*FLAGS, "--cc", "--exe", "--prefix", "Vtop", *write(work)]
            written = (
                path for path in work.iterdir() if path.suffix in (".v", ".cpp", ".h", ".vlt")
            )
            with _folder(fingerprint(written, name, verilator, arguments, make)) as design:
                if not (design / name).exists():
                    command = [str(verilator.program), *arguments, "--Mdir", ".", "-o", name]
                    run_tool(command, work, verilator.environment)
                    _make(work, make)
                    (work / name).rename(design / name)
                shutil.copy(design / name, work)
            (work / name).rename(folder / name)
            shutil.rmtree(work)
    return folder / name


def _make(work: Path, options: Sequence[str]) -> None:
    """Verilator's own library takes as long to compile as a design, so designs share it."""
    verilator = require_verilator()
    makefiles = "".join((work / name).read_text() for name in ("Vtop.mk", "Vtop_classes.mk"))
    switches = re.findall(r"VM_(?:TIMING|TRACE|VPI) = 1|-D\w+", makefiles)
    objects = [f"{name}.o" for name in re.findall(r"^\s+(verilated\w*) ", makefiles, re.MULTILINE)]
    command = ["make", "-f", "Vtop.mk", f"-j{os.cpu_count() or 1}", *options]
    with _folder(fingerprint([], verilator, switches, objects)) as library:
        if not (library / "complete").exists():
            run_tool([*command, *objects], work, verilator.environment)
            for name in objects:
                shutil.copy(work / name, library)
            (library / "complete").touch()
        for name in objects:
            shutil.copy(library / name, work)
    run_tool(command, work, verilator.environment)


@contextmanager
def _folder(name: str) -> Iterator[Path]:
    """One of the cache's folders, locked. Those that have long been unused are cleared."""
    folder = cache_dir() / "simulators" / name
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    with FileLock(folder.parent.with_suffix(".lock")):
        newest_first = sorted(folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
        for stale in newest_first[KEPT_FOLDERS:]:
            shutil.rmtree(stale, ignore_errors=True)
    with FileLock(folder / "lock"):
        yield folder
