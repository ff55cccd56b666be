"""A running simulated board."""

import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from xcsfpga.errors import InputError, ToolError
from xcsfpga.protocol import HOLD_SECONDS
from xcsfpga_hw.build import Build

FLASH_BYTES = 16 << 20


class SimulatedBoard(AbstractContextManager["SimulatedBoard"]):
    """Serves the design at the serial port `port` until it is closed, or this process ends.

    `header_port` is the second UART, if the build has one.

    `latency` is the host's time to answer, in simulated seconds. `baud_error` is the share by which
    the host's UART is fast. The board's flash is kept in the file `flash`. With `power_cut`,
    the board stops when its flash has been sent so many bytes of a save. If it is `piped`, bytes
    pass by the UART and its pins: that is quicker, and needs no particular baud rate.
    """

    def __init__(
        self,
        program: Path,
        build: Build,
        latency: float = 0,
        baud_error: float = 0,
        arguments: Sequence[str] = (),
        flash: Path | None = None,
        power_cut: int = 0,
        piped: bool = False,
    ) -> None:
        if flash:
            _check_flash(flash, build)
        bauds = (baud * (1 + baud_error) for baud in (build.baud, build.header_baud))
        timing = build.clock_hz, *bauds, 2 * HOLD_SECONDS, latency
        # A session of its own keeps Ctrl-C from it, so that the host can still save its state.
        self._process = subprocess.Popen(
            [program, *map(str, timing), flash or "", str(power_cut), str(int(piped)), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            start_new_session=True,
        )
        self.port = self._read_line()
        self.header_port = self._read_line() if build.header_baud else None

    def cycles(self) -> int:
        """The harness's own count of simulated cycles."""
        print(file=self._process.stdin)
        return int(self._read_line())

    def wait(self) -> None:
        raise ToolError(f"The simulated board stopped with status {self._process.wait()}.")

    def __exit__(self, *error: object) -> None:
        self._process.kill()
        self._process.communicate()

    def _read_line(self) -> str:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            self.wait()
        return line.strip()


def _check_flash(path: Path, build: Build) -> None:
    if not build.persistent:
        raise InputError("This build does not use its flash. Choose an ECP5 preset with one core.")
    try:
        with path.open("ab"):
            size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Cannot keep the flash in {path}: {error.strerror}.") from None
    if size > FLASH_BYTES or not path.is_file():
        raise InputError(f"{path} is not a flash: that is a file of at most {FLASH_BYTES:,} bytes.")
