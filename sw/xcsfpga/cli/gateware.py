"""The commands that take a preset."""

import enum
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
from xcsfpga.errors import InputError, ToolError
from xcsfpga.storage.files import check_writable, write_file
from xcsfpga_boards.custom import custom_preset
from xcsfpga_boards.flashing import Memory, loader_command
from xcsfpga_boards.presets import PRESETS, Preset, check_fit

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
    "shards": (int, "Rules updated each cycle: 1 or 2."),
    "lean": (bool, "Spend logic and a few cycles to save block RAM."),
    "chunk_bits": (int, "Inputs for each match memory: more saves RAM, and slows insertion."),
    "table_rows": (int, "Rows that `replay` holds; 0 leaves out the chip's own feeds."),
    "ensemble": (bool, "Run the rules of the other learners too."),
    "multi_step": (bool, "Learn from episodes too."),
    "supervised": (bool, "Have supervised learning too."),
    "roulette": (bool, "Have roulette selection too."),
    "persistent": (bool, "Keep the state in the board's flash."),
    "stage_counters": (bool, "Count each stage's cycles."),
    "clock_mhz": (float, "The cores' clock."),
    "baud": (int, "The UART's rate."),
    "header_baud": (int, "The rate of the second UART, on a header; 0 leaves it out."),
}
SPELLINGS = {"ensemble": ("--ensemble/--no-ensemble", "--jury/--no-jury")}


class Bus(enum.StrEnum):
    WISHBONE = "wishbone"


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
                kind | None,
                typer.Option(*SPELLINGS.get(name, ()), help=text, rich_help_panel="Other sizes"),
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
    bootloader: Annotated[
        bool, typer.Option("--bootloader", help="The flash starts with a DFU bootloader: keep it.")
    ] = False,
    folder: Folder = Path("build"),
    system_tools: SystemTools = False,
) -> None:
    """Load a bitstream onto a board, and build it first if need be."""
    from xcsfpga_boards.bitstream import build_bitstream

    command = loader_command(preset, to, loader_board, bootloader)
    built = build_bitstream(preset, folder / preset.name, system_tools, console.note)
    if subprocess.run([*command, built.bitstream]).returncode:
        raise ToolError(
            f"{Path(command[0]).name} failed. Check the cable, close any program that has the "
            "board's port open, and see `xcsfpga doctor`."
            + (
                " If the board has a DFU bootloader, add --bootloader."
                if to == Memory.FLASH
                else ""
            )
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
    flash: Annotated[
        Path | None, typer.Option(help="Keep the board's flash in this file, made if need be.")
    ] = None,
) -> None:
    """Serve a simulated board until Ctrl-C. The first line printed is its serial port."""
    from xcsfpga_sim.board import SimulatedBoard
    from xcsfpga_sim.simulator import simulator

    program = simulator(
        preset.build, notify=lambda: console.note(f"Compiling {preset.name}, this once.")
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with SimulatedBoard(program, preset.build, latency_ms / 1000, baud_error, flash=flash) as board:
        print(board.port, flush=True)
        console.note(f"Try: xcsfpga train mux6 --device {board.port}")
        if preset.build.header_baud:
            print(board.header_port, flush=True)
            console.note("The second port is the header's UART, for firmware.")
        board.wait()


@takes_preset
def verilog(
    preset: Preset,
    output: Annotated[Path, typer.Option("-o", "--output", help="The Verilog file.")],
    uart: Annotated[
        bool, typer.Option("--uart", help="Export the cores behind their UART instead.")
    ] = False,
    bus: Annotated[Bus | None, typer.Option(help="Export them as a slave on this bus.")] = None,
    testbench: Annotated[
        Path | None, typer.Option(help="The self-checking testbench.", show_default="NAME_tb.v")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Have the bare core start with this model, with no CPU.")
    ] = None,
    force: console.Force = False,
) -> None:
    """Export the bare core, with stream ports, as the module xcsfpga_core; and a testbench."""
    from xcsfpga.export.testbench import testbench_verilog
    from xcsfpga.export.verilog import DESIGNS, TESTBENCH, VERILOG, design_verilog

    if sum(map(bool, (uart, bus, model))) > 1:
        raise InputError("Give only one of --uart, --bus and --model.")
    if model:
        _write_trained_core(preset, model, output, force)
        return
    design = "wishbone" if bus else "top" if uart else "core"
    check_writable(output, VERILOG, force)
    if testbench:
        check_writable(testbench, TESTBENCH, force)
        if testbench.resolve() == output.resolve():
            raise InputError("The testbench needs a file of its own.")
    unit = DESIGNS[design](preset.build)
    write_file(output, design_verilog(design, unit), VERILOG, force)
    if not testbench:
        # The user did not name this file, so it may be their own, and --force does not cover it.
        testbench, force = output.with_stem(f"{output.stem}_tb"), False
        try:
            check_writable(testbench, TESTBENCH)
        except InputError:
            console.note(f"Wrote {output}, and left {testbench} alone. Name another --testbench.")
            return
    write_file(testbench, testbench_verilog(design, unit), TESTBENCH, force)
    console.note(
        f"Wrote the module xcsfpga_{design} to {output}, and its testbench to {testbench}."
    )


def _write_trained_core(preset: Preset, model: Path, output: Path, force: bool) -> None:
    from xcsfpga.export.verilog import VERILOG, design_verilog
    from xcsfpga.learners.on_board import Pushable
    from xcsfpga_hw.starter import TrainedCore

    check_writable(output, VERILOG, force)
    pushable = Pushable.read(model)
    state = pushable.state(frozen=not pushable.learns)
    check_fit(state.device_needs(stream=True), preset.name, preset.build)
    write_file(output, design_verilog("trained", TrainedCore(preset.build, state)), VERILOG, force)
    console.note(f"Wrote the module xcsfpga_trained to {output}, with {len(state.rules):,} rules.")


@takes_preset
def synth(
    preset: Preset,
    unit: Annotated[str, typer.Argument(help="A unit, such as match, update, deletion or core.")],
    folder: Folder = Path("build"),
    system_tools: SystemTools = False,
    as_json: console.Json = False,
) -> None:
    """Synthesise one unit alone, for its area and Fmax."""
    from xcsfpga_boards.unit_synthesis import named_unit, synthesise_unit

    report = synthesise_unit(
        named_unit(unit, preset), preset, folder / f"{preset.name}-{unit}", system_tools
    )
    if as_json:
        console.print_json(asdict(report))
    else:
        cells = ", ".join(f"{count:,} {name}" for name, count in report.cells.items())
        print(f"{unit}: Fmax {report.fmax_mhz:g} MHz; {cells}")
