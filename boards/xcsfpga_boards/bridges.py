"""The USB bridges of the supported boards: their ports, and the rates that they can make."""

import re
from dataclasses import dataclass
from typing import Any

from xcsfpga.errors import InputError

FTDI = 0x0403
# Half of what a UART's frame can bear, which leaves the rest to the line.
MAX_BAUD_ERROR = 0.02


@dataclass(frozen=True)
class Bridge:
    name: str
    boards: str
    product_id: int
    channels: int
    top_baud: int

    def __str__(self) -> str:
        return f"{self.name}, as on the {self.boards}"

    def nearest_baud(self, baud: int) -> float:
        """The top rate is divided by 1, by 1.5, or by any number of eighths from 2 up."""
        divisors = 1, 1.5, max(2, round(8 * self.top_baud / baud) / 8)
        return min((self.top_baud / each for each in divisors), key=lambda rate: abs(rate - baud))

    def check_baud(self, baud: int, chip_baud: float | None = None) -> None:
        """Refuse a rate at which the bridge would not understand a chip that runs at it."""
        nearest = self.nearest_baud(baud)
        # Above the top rate, Linux falls back on 9,600 baud and reports no error.
        if baud > self.top_baud or abs(nearest / (chip_baud or baud) - 1) > MAX_BAUD_ERROR:
            raise InputError(
                f"The board's USB bridge, an {self.name}, cannot match {chip_baud or baud:.0f} "
                f"baud: its nearest rate is {nearest:.0f}. Build with another --baud, "
                "such as 1000000, 2000000 or 3000000."
            )


FT231X = Bridge("FT231X", "ULX3S", 0x6015, 1, 3_000_000)
FT2232H = Bridge("FT2232H", "iCEBreaker and ECPIX-5", 0x6010, 2, 12_000_000)
FT4232H = Bridge("FT4232H", "ECPIX-5 r03", 0x6011, 4, 12_000_000)
_BY_USB_IDS = {(FTDI, bridge.product_id): bridge for bridge in (FT231X, FT2232H, FT4232H)}


def usb_ports() -> list[Any]:
    """pyserial's description of each serial port on USB."""
    from serial.tools import list_ports

    return [port for port in sorted(list_ports.comports()) if port.vid]


def bridge_of(port: Any) -> Bridge | None:
    return _BY_USB_IDS.get((port.vid, port.pid))


def may_be_uart(port: Any) -> bool:
    """Whether a supported board could have its UART at this port."""
    bridge = bridge_of(port)
    # The first channel of a bridge with several programs the chip.
    return bridge is not None and (bridge.channels == 1 or not _is_first_channel(port))


def _is_first_channel(port: Any) -> bool:
    if interface := re.search(r":\w+\.(\d+)$", port.location or ""):  # Linux
        return int(interface[1]) == 0
    if port.device.startswith("COM"):  # FTDI's driver adds the channel to the serial number
        return bool((port.serial_number or "").endswith("A"))
    # macOS adds it to the name: a digit with Apple's driver, and a letter with FTDI's.
    return bool(re.fullmatch(r"/dev/cu\.usbserial-.+[0A]", port.device))
