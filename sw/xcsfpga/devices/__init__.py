"""Devices by name: `cpu`, `sim`, `sim:PRESET`, `auto`, or a serial port."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from xcsfpga.devices.base import Device
from xcsfpga.devices.board import Board
from xcsfpga.devices.serial.link import TIMEOUT_SECONDS, Link
from xcsfpga.devices.serial.port import Port
from xcsfpga.errors import InputError, LinkError
from xcsfpga.formats import Capacity
from xcsfpga.protocol import BAUD, Needs

# A simulated step can take a thousand times as long, and a simulator that dies is noticed anyway.
SIMULATION_TIMEOUT_SECONDS = 300

log = logging.getLogger(__name__)


def is_port(name: str) -> bool:
    """Whether it means a board that outlives this program, and does its own computing."""
    return str(name).lower().partition(":")[0] not in ("cpu", "sim")


@contextmanager
def open_device(name: str, needs: Needs | None = None) -> Iterator[Device]:
    """Open a device. `sim` is the smallest preset that holds `needs`. PORT@BAUD sets the rate."""
    name = str(name)
    kind, _, preset = name.lower().partition(":")
    with ExitStack() as stack:
        if name.lower() == "cpu":
            from xcsfpga.devices.cpu import Cpu

            yield Cpu()
        elif kind == "sim":
            yield _simulate(stack, preset, needs)
        elif kind == "auto" and not preset:
            from xcsfpga.devices.serial.discovery import find_board

            yield _connect(stack, find_board())
        else:
            port, baud = re.fullmatch(r"(?s)(.*?)(?:@([1-9]\d{0,8}))?", name).groups()  # type: ignore[union-attr]
            if not (
                Path(port).is_absolute()
                or Path(port).is_char_device()
                or re.fullmatch(r"COM\d+", port)
            ):
                raise InputError(
                    f"There is no device {name!r}. Choose cpu, sim, sim:PRESET, auto, "
                    "or a serial port such as /dev/ttyUSB0."
                )
            yield _connect(stack, port, int(baud or 0))


def _connect(stack: ExitStack, port: str, baud: int = 0) -> Board:
    from xcsfpga.devices.serial.discovery import find_baud

    try:
        opened = open_board(
            port, baud or find_baud(port), port, TIMEOUT_SECONDS, keeps_backups=True
        )
        return stack.enter_context(opened)
    except LinkError:
        find_baud.cache_clear()
        raise


@contextmanager
def open_board(
    port: str,
    baud: int = BAUD,
    name: str = "",
    timeout: float = TIMEOUT_SECONDS,
    keeps_backups: bool = False,
) -> Iterator[Board]:
    with closing(Port(port, baud)) as opened:
        yield Board(Link(opened, timeout), name or port, keeps_backups)


def _simulate(stack: ExitStack, preset_name: str, needs: Needs | None) -> Board:
    from xcsfpga_boards import presets
    from xcsfpga_hw.build import MIN_BIT_CYCLES
    from xcsfpga_sim.board import SimulatedBoard
    from xcsfpga_sim.simulator import simulator

    if preset_name:
        preset = presets.find_preset(preset_name)
    else:
        fitting = presets.smallest_preset(needs or Needs(Capacity(1, 1, 1)))
        preset = fitting or presets.find_preset("ulx3s-85f-wide")
    name = f"sim:{preset.name}"
    if needs:
        presets.check_fit(needs, name, preset.build)
    build = preset.build
    program = simulator(build, notify=lambda: log.info("Compiling %s, this once.", name))
    # A UART that takes few cycles for a bit is quick enough to simulate at its pins.
    piped = build.bit_cycles > MIN_BIT_CYCLES
    board = stack.enter_context(SimulatedBoard(program, build, piped=piped))
    return stack.enter_context(open_board(board.port, BAUD, name, SIMULATION_TIMEOUT_SECONDS))
