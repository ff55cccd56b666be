"""`xcsfpga setup`, `doctor` and `selftest`."""

from contextlib import closing
from typing import Annotated

import typer

from xcsfpga.cli import console
from xcsfpga.devices import open_device
from xcsfpga.devices.board import Board
from xcsfpga.errors import InputError
from xcsfpga.storage.cache import cache_dir


def setup() -> None:
    """Fetch a suitable Verilator, if there is none."""
    from xcsfpga_sim.verilator import find_verilator, install_verilator

    if not (verilator := find_verilator()):
        console.note(
            f"Installing conda-forge's Verilator and its compiler (1.3 GB) in {cache_dir()}"
        )
        verilator = install_verilator()
    print(f"Verilator {verilator.version} is ready at {verilator.program}")


def doctor(
    device: Annotated[
        str | None, typer.Option(help="Ask the board at this port.", show_default="each on USB")
    ] = None,
) -> None:
    """List tools, versions, serial ports and boards, and how to fix each lack."""
    from xcsfpga.cli.doctor import examine, versions

    print(versions())
    for subject, state, fix in examine(device):
        print(f"{'lack' if fix else 'ok':5} {subject}: {state}")
        if fix:
            print(f"      fix: {fix}")


def selftest(
    device: console.Device = "auto",
    flash: Annotated[
        bool, typer.Option("--flash", help="Also write the flash and read it. It keeps its model.")
    ] = False,
) -> None:
    """Test a board's link, memories and learning. The output is fit for a bug report."""
    from xcsfpga.cli.doctor import versions
    from xcsfpga.cli.selftest import run_selftest

    passed = True
    with open_device(device) as board:
        if not isinstance(board, Board):
            raise InputError(
                "selftest compares a board with cpu. Choose sim, auto or a serial port."
            )
        print(f"{versions()}\nDevice: {board.name}", flush=True)
        # The board gets its population back when the checks are closed, so the port must be open.
        with closing(run_selftest(board, flash)) as checks:
            for name, good, detail in checks:
                print(f"{'PASS' if good else 'FAIL'} {name}: {detail}", flush=True)
                passed &= good
    print("The selftest passed." if passed else "The selftest FAILED.")
    raise typer.Exit(not passed)
