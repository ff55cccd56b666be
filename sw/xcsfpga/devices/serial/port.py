"""The serial port."""

import contextlib
import errno
from collections.abc import Iterator

import serial

from xcsfpga.errors import LinkError

POLL_SECONDS = 0.02
WRITE_SECONDS = 3


class Port:
    """A port that no other xcsfpga can open meanwhile. Its errors are all `LinkError`."""

    def __init__(self, name: str, baud: int) -> None:
        self.name, self.baud = name, baud
        try:
            self._serial = serial.Serial(
                name, baud, timeout=POLL_SECONDS, write_timeout=WRITE_SECONDS, exclusive=True
            )
        except (OSError, ValueError) as error:
            cause = {
                errno.ENOENT: "there is no such port. Is the board plugged in?",
                errno.EACCES: "permission denied. `xcsfpga doctor` says how to get it.",
                errno.EAGAIN: "another program is using it.",
                errno.EBUSY: "another program is using it.",
            }.get(getattr(error, "errno", 0), f"it is not a serial port that runs at {baud} baud.")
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
