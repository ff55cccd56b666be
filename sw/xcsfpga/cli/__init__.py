"""The `xcsfpga` command. It starts fast, because commands import heavy modules when they run."""

import atexit
import gc
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from xcsfpga.cli import (
    backups,
    bench,
    example,
    export,
    firmware,
    flash_model,
    gateware,
    health,
    models,
    stream,
    sweep,
    train,
)
from xcsfpga.cli.console import note, show_library_notes
from xcsfpga.cli.stdout import checked_stdout
from xcsfpga.errors import XcsfpgaError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Learning": (
        example.example,
        train.train,
        stream.stream,
        models.predict,
        models.rules,
        sweep.sweep,
        bench.bench,
    ),
    "Boards": (
        gateware.build,
        gateware.flash,
        gateware.emulate,
        health.selftest,
        flash_model.push,
        flash_model.pull,
        flash_model.save,
        backups.backups,
        backups.restore,
    ),
    "Firmware and logic": (export.export, firmware.driver, firmware.image),
    "Hardware design": (gateware.verilog, gateware.synth),
    "This machine": (health.setup, health.doctor),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print("xcsfpga", metadata.version("xcsfpga"))
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """XCS and other rule learners, on a laptop or on a small FPGA."""
    show_library_notes()


def main() -> None:
    # Otherwise Python searches every imported object for cycles as it exits, which is slow.
    atexit.register(gc.freeze)
    try:
        with checked_stdout():
            app()
    except XcsfpgaError as error:
        note(f"Error: {error}")
        sys.exit(1)
