"""Loading a bitstream onto a board."""

import enum
import shutil

from xcsfpga.errors import InputError, ToolError
from xcsfpga_boards import bridges
from xcsfpga_boards.presets import Preset

ICE40_BOARD = "ice40_generic"
ECPIX5, ECPIX5_R03 = "ecpix5", "ecpix5_r03"
# The ULX3S's DFU bootloader protects this much of the flash, and starts the bitstream that follows.
BOOTLOADER_BYTES = 2 << 20


class Memory(enum.StrEnum):
    SRAM = "sram"  # until the power goes
    FLASH = "flash"


def loader_command(
    preset: Preset, memory: Memory | None, board: str | None = None, bootloader: bool = False
) -> list[str]:
    """The command, without the bitstream's path. The default is SRAM, but flash on an iCE40."""
    board = board or (_ecpix5_revision() if preset.loader_board == ECPIX5 else preset.loader_board)
    if not board:
        raise InputError(
            "Name the board with --loader-board. `openFPGALoader --list-boards` has the names."
        )
    loader, iceprog = shutil.which("openFPGALoader"), shutil.which("iceprog")
    ice40 = board == ICE40_BOARD
    memory = memory or (Memory.FLASH if ice40 else Memory.SRAM)
    if bootloader and (ice40 or memory != Memory.FLASH):
        raise InputError("--bootloader is for an ECP5 board, and goes with --to flash.")
    if ice40 and memory == Memory.SRAM:
        if iceprog:
            return [iceprog, "-S"]
        wanted = "iceprog"
    elif loader:
        # Before 0.12 the loader knows revision r03 only by its cable.
        target = ("-c", "ft4232") if board == ECPIX5_R03 else ("-b", board)
        # A flash ignores a write to a protected block, so only reading it back shows a failure.
        checks = ["--verify"] if memory == Memory.FLASH else []
        offset = ["--offset", str(BOOTLOADER_BYTES)] if bootloader else []
        return [loader, *target, f"--write-{memory}", *checks, *offset]
    elif ice40 and iceprog:
        return [iceprog]
    else:
        wanted = "openFPGALoader or iceprog" if ice40 else "openFPGALoader"
    raise ToolError(
        f"Flashing needs {wanted} on the PATH. On Debian and Ubuntu the packages are "
        "openfpgaloader and fpga-icestorm."
    )


def _ecpix5_revision() -> str:
    present = set(map(bridges.bridge_of, bridges.usb_ports()))
    if {bridges.FT2232H, bridges.FT4232H} <= present:
        raise InputError(
            "Both an FT2232H and an FT4232H are plugged in, and either could be the ECPIX-5. "
            f"Unplug the other, or choose with --loader-board {ECPIX5} or {ECPIX5_R03}."
        )
    return ECPIX5_R03 if bridges.FT4232H in present else ECPIX5
