"""Finding a board among the serial ports, and the rate at which it talks."""

import os
from functools import cache

from xcsfpga.devices import open_board
from xcsfpga.errors import LinkError
from xcsfpga.protocol import BAUD, FAST_BAUD
from xcsfpga_boards.bridges import bridge_of, may_be_uart, usb_ports

PROBE_SECONDS = 0.8


def find_board() -> str:
    """The one port at which a board answers. No port with other USB ids is opened."""
    found, failures = list[str](), []
    for port in filter(may_be_uart, usb_ports()):
        try:
            with open_board(port.device, find_baud(port.device), timeout=PROBE_SECONDS):
                found.append(port.device)
        except LinkError as error:
            failures.append(str(error))
    if len(found) > 1:
        raise LinkError(f"Boards answer at {' and '.join(found)}. Choose one with --device.")
    if not found:
        absent = "No port has the USB ids of a supported board. Plug one in, or name its port."
        raise LinkError("\n".join(failures) or absent)
    return found[0]


@cache
def find_baud(port: str) -> int:
    """The usual rate, unless the port's bridge can make the fast one and a board answers at that.

    It is remembered until a board fails to answer.
    """
    paths = port, os.path.realpath(port)
    bridges = [bridge_of(each) for each in usb_ports() if each.device in paths]
    if not any(bridge and bridge.top_baud >= FAST_BAUD for bridge in bridges):
        return BAUD
    try:
        with open_board(port, FAST_BAUD, timeout=PROBE_SECONDS):
            return FAST_BAUD
    except LinkError:
        return BAUD
