"""The serial port."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator

import serial

from xcsfpga.errors import LinkError
from xcsfpga.protocol import BAUD
from xcsfpga_boards.bridges import bridge_of, usb_ports

POLL_SECONDS = 0.02
WRITE_SECONDS = 3
# A pseudo-terminal on Linux or macOS. It ignores its baud rate, but macOS refuses unusual ones.
PSEUDO_TERMINAL = re.compile(r"/dev/(pts/|ttys)\d+")
PSEUDO_TERMINAL_BAUD = 38_400
CAUSES = {
    errno.ENOENT: "there is no such port. Is the board plugged in?",
    errno.EACCES: "permission denied. `xcsfpga doctor` says how to get it.",
    errno.EAGAIN: "another program is using it.",
    errno.EBUSY: "another program is using it.",
}


def _errno(error: Exception) -> int:
    """On Windows pyserial only quotes the system's error, and a port in use is "denied"."""
    quoted = {"FileNotFoundError(": errno.ENOENT, "PermissionError(": errno.EBUSY}
    number = next((quoted[text] for text in quoted if text in str(error)), 0)
    return getattr(error, "errno", None) or number


class Port:
    """A port that no other xcsfpga can open meanwhile. Its errors are all `LinkError`."""

    def __init__(self, name: str, baud: int) -> None:
        self.name, self.baud = name, baud
        path = os.path.realpath(name) if os.name == "posix" else name
        if PSEUDO_TERMINAL.fullmatch(path):
            baud = PSEUDO_TERMINAL_BAUD
        elif baud != BAUD:
            for port in usb_ports():
                if port.device == path and (bridge := bridge_of(port)):
                    bridge.check_baud(baud)
        try:
            self._serial = serial.Serial(
                name, baud, timeout=POLL_SECONDS, write_timeout=WRITE_SECONDS, exclusive=True
            )
        except (OSError, ValueError) as error:
            cause = CAUSES.get(_errno(error), f"it is not a serial port that runs at {baud} baud.")
            raise LinkError(f"Cannot open {name}: {cause}") from None
        # This cuts an FTDI bridge's delay from 16 ms to 1 ms. Only Linux has it, on some ports.
        with contextlib.suppress(ValueError, AttributeError, NotImplementedError):
            self._serial.set_low_latency_mode(True)

    def read(self) -> bytes:
        """What has arrived, or nothing after a short wait."""
        with self._connected():
            return self._serial.read(self._serial.in_waiting or 1)

    def write(self, data: bytes) -> None:
        with self._connected():
            self._serial.write(data)

    def close(self) -> None:
        self._serial.close()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise LinkError(
                f"Lost {self.name}. The cable may be out, or the board may have lost power."
            ) from None
