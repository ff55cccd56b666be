"""The commands that take a preset."""

import functools
import inspect
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from xcsfpga.cli import console
from xcsfpga.errors import ToolError
from xcsfpga.storage.files import check_writable, write_text
from xcsfpga_boards.custom import custom_preset
from xcsfpga_boards.flashing import Memory, loader_command
from xcsfpga_boards.presets import PRESETS, Preset

Folder = Annotated[Path, typer.Option("--build-dir", help="Each preset gets a folder in here.")]
SystemTools = Annotated[
    bool, typer.Option("--system-tools", help="Use yosys and nextpnr from the PATH, not YoWASP's.")
]
SIZES: dict[str, tuple[Any, str]] = {
    "inputs": (int, "The most inputs."),
    "rules": (int, "The largest population."),
    "actions": (int, "The most classes."),
    "cores": (int, "Independent learners."),
    "lanes": (int, "Rules matched each cycle."),
    "chunk_bits": (int, "Inputs for each match memory: more saves RAM, and slows insertion."),
    "table_rows": (int, "Rows that `replay` holds; 0 leaves out the chip's own feeds."),
    "jury": (bool, "Run the rules of the other learners too."),
    "multi_step": (bool, "Learn from episodes too."),
    "stage_counters": (bool, "Count each stage's cycles."),
    "clock_mhz": (float, "The cores' clock."),
    "baud": (int, "The UART's rate."),
}


def takes_preset(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command's `preset` from an argument and from the flags that change its sizes."""

    @functools.wraps(command)
    def run(preset: str, **arguments: Any) -> None:
        sizes = {name: arguments.pop(name) for name in SIZES}
        command(custom_preset(preset, **sizes), **arguments)

    first, *others = inspect.signature(command).parameters.values()
    argument = typer.Argument(
        help=f"{', '.join(PRESETS)}, or an amaranth-boards platform as module:Class."
    )
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, typer.Option(help=text, rich_help_panel="Other sizes")
            ],
        )
        for name, (kind, text) in SIZES.items()
    ]
    parameters = [first.replace(annotation=Annotated[str, argument]), *others, *flags]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


@takes_preset
def build(
    preset: Preset,
    folder: Folder = Path("build"),
    system_tools: SystemTools = False,
    as_json: console.Json = False,
) -> None:
    """Build a bitstream. A build that misses timing fails."""
    from xcsfpga_boards.bitstream import build_bitstream

    built = build_bitstream(preset, folder / preset.name, system_tools, console.note)
    if as_json:
        console.print_json(asdict(built))
        return
    print(f"{built.bitstream}: {built.clock_mhz:g} MHz, with an Fmax of {built.fmax_mhz:g} MHz")
    for name, cells in built.utilization.items():
        print(f"  {name:14} {cells['used']:7,} of {cells['available']:,}")


@takes_preset
def flash(
    preset: Preset,
    to: Annotated[
        Memory | None, typer.Option(help="Where to.", show_default="sram; flash on an iCE40")
    ] = None,
    loader_board: Annotated[
        str | None, typer.Option(help="openFPGALoader's board, such as ecpix5_r03.")
    ] = None,
    folder: Folder = Path("build"),
    system_tools: SystemTools = False,
) -> None:
    """Load a bitstream onto a board, and build it first if need be."""
    from xcsfpga_boards.bitstream import build_bitstream

    command = loader_command(preset, to, loader_board)
    built = build_bitstream(preset, folder / preset.name, system_tools, console.note)
    if subprocess.run([*command, built.bitstream]).returncode:
        raise ToolError(
            f"{Path(command[0]).name} failed. Check the cable, close any program that has the "
            "board's port open, and see `xcsfpga doctor`."
        )
    print("Loaded. Check it with: xcsfpga selftest")


@takes_preset
def emulate(
    preset: Preset,
    latency_ms: Annotated[
        float, typer.Option(min=0, help="The host's delay, in simulated time.")
    ] = 0,
    baud_error: Annotated[
        float, typer.Option(min=-0.5, max=0.5, help="The share by which the host is fast.")
    ] = 0,
) -> None:
    """Serve a simulated board until Ctrl-C. The first line printed is its serial port."""
    from xcsfpga_sim.board import SimulatedBoard
    from xcsfpga_sim.simulator import simulator

    program = simulator(
        preset.build, notify=lambda: console.note(f"Compiling {preset.name}, this once.")
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with SimulatedBoard(program, preset.build, latency_ms / 1000, baud_error) as board:
        print(board.port, flush=True)
        console.note(f"Try: xcsfpga train mux6 --device {board.port}")
        board.wait()


@takes_preset
def verilog(
    preset: Preset,
    output: Annotated[Path, typer.Option("-o", "--output", help="The Verilog file.")],
    uart: Annotated[
        bool, typer.Option("--uart", help="Export the cores behind their UART instead.")
    ] = False,
) -> None:
    """Export the bare core, with stream ports, as the module xcsfpga_core."""
    from xcsfpga_hw.export import core_verilog, to_verilog
    from xcsfpga_hw.top import Top

    check_writable(output)
    write_text(
        output, to_verilog(Top(preset.build), "xcsfpga_top") if uart else core_verilog(preset.build)
    )


@takes_preset
def synth(
    preset: Preset,
    unit: Annotated[str, typer.Argument(help="A unit, such as match, update, victims or core.")],
    folder: Folder = Path("build"),
    system_tools: SystemTools = False,
    as_json: console.Json = False,
) -> None:
    """Synthesise one unit alone, for its area and Fmax."""
    from xcsfpga_boards.unit_synthesis import synthesise_unit

    report = synthesise_unit(unit, preset, folder / f"{preset.name}-{unit}", system_tools)
    if as_json:
        console.print_json(asdict(report))
    else:
        cells = ", ".join(f"{count:,} {name}" for name, count in report.cells.items())
        print(f"{unit}: Fmax {report.fmax_mhz:g} MHz; {cells}")
