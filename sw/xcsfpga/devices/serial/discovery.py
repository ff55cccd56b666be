"""Finding a board among the serial ports."""

from typing import Any

from serial.tools import list_ports

from xcsfpga.devices import open_board
from xcsfpga.errors import LinkError

FTDI = 0x0403
BRIDGES = {
    0x6015: "FT231X, as on the ULX3S",
    0x6010: "FT2232H, as on the iCEBreaker and ECPIX-5",
    0x6011: "FT4232H, as on the ECPIX-5 r03",
}
PROBE_SECONDS = 0.8


def bridge_of(port: Any) -> str | None:
    """The port's bridge, if a supported board could have its UART there."""
    # The first channel of a bridge with several is the programming interface.
    programming = port.pid != 0x6015 and (port.location or "").endswith(".0")
    return BRIDGES.get(port.pid) if port.vid == FTDI and not programming else None


def find_board() -> str:
    """The one port at which a board answers. No port with other USB ids is opened."""
    found, failures = [], []
    for port in sorted(filter(bridge_of, list_ports.comports())):
        try:
            with open_board(port.device, patience=PROBE_SECONDS):
                found.append(port.device)
        except LinkError as error:
            failures.append(str(error))
    if len(found) > 1:
        raise LinkError(f"Boards answer at {' and '.join(found)}. Choose one with --device.")
    if not found:
        absent = "No port has the USB ids of a supported board. Plug one in, or name its port."
        raise LinkError("\n".join(failures) or absent)
    return found[0]
