"""amaranth-boards platforms."""

import pkgutil
from typing import Any

from amaranth.build import Attrs, Pins, Resource, Subsignal
from amaranth.vendor import LatticeECP5Platform, LatticeICE40Platform

from xcsfpga.errors import InputError

# While the ULX3S's wifi_gpio0 is low, the ESP32 may load its own bitstream. The pin is L2 up to
# board v3.1.4 and F1 after it.
ESP32_GPIO0 = Resource("held_high", 0, Pins("L2 F1", dir="o"), Attrs(IO_TYPE="LVCMOS33"))


def _header_uart(connector: str, rx: str, tx: str) -> Resource:
    """The pull-up keeps the line idle while nothing is wired to it."""
    return Resource(
        "header_uart",
        0,
        Subsignal("rx", Pins(rx, dir="i", conn=(connector, 0)), Attrs(PULLMODE="UP")),
        Subsignal("tx", Pins(tx, dir="o", conn=(connector, 0))),
        Attrs(IO_TYPE="LVCMOS33"),
    )


# By the module of amaranth-boards. Nothing else on these boards uses the header's pins.
ADDED_RESOURCES: dict[str, list[Any]] = {
    "amaranth_boards.ulx3s": [ESP32_GPIO0, _header_uart("gpio", rx="0+", tx="1+")],
    "amaranth_boards.ecpix5": [_header_uart("pmod", rx="3", tx="2")],
}


def open_platform(name: str) -> Any:
    """The amaranth-boards platform `module:Class`, if this design can run on it."""
    try:
        platform = pkgutil.resolve_name(name)()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot load the platform {name}: {error}.") from None
    ecp5 = isinstance(platform, LatticeECP5Platform) and platform.device.startswith("LFE5")
    if not (ecp5 or is_ice40(platform)):
        raise InputError(f"{name} is not an iCE40 or ECP5 platform.")
    if ("uart", 0) not in platform.resources:
        raise InputError(f"{name} has no UART. Subclass it and add a UARTResource numbered 0.")
    if (platform.default_clk, 0) not in platform.resources:
        raise InputError(f"{name} has no oscillator on a pin, and the UART needs an exact clock.")
    for module in {kind.__module__ for kind in type(platform).__mro__}:
        added = ADDED_RESOURCES.get(module, [])
        platform.add_resources([each for each in added if (each.name, 0) not in platform.resources])
    return platform


def is_ice40(platform: Any) -> bool:
    return isinstance(platform, LatticeICE40Platform)
