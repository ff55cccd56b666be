"""Finding a board among the serial ports."""

from xcsfpga.devices import open_board
from xcsfpga.errors import LinkError
from xcsfpga_boards.bridges import may_be_uart, usb_ports

PROBE_SECONDS = 0.8


def find_board() -> str:
    """The one port at which a board answers. No port with other USB ids is opened."""
    found, failures = list[str](), []
    for port in filter(may_be_uart, usb_ports()):
        try:
            with open_board(port.device, timeout=PROBE_SECONDS):
                found.append(port.device)
        except LinkError as error:
            failures.append(str(error))
    if len(found) > 1:
        raise LinkError(f"Boards answer at {' and '.join(found)}. Choose one with --device.")
    if not found:
        absent = "No port has the USB ids of a supported board. Plug one in, or name its port."
        raise LinkError("\n".join(failures) or absent)
    return found[0]
