"""The design on a board's pins."""

from typing import Any

from amaranth import Elaboratable, Module
from amaranth.lib import io

from xcsfpga.errors import InputError
from xcsfpga_boards.clocking import add_clock
from xcsfpga_boards.flash_pins import connect_flash
from xcsfpga_boards.lights import Lights
from xcsfpga_hw.build import Build
from xcsfpga_hw.top import Top


class BoardTop(Elaboratable):
    def __init__(self, build: Build) -> None:
        self.build = build

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        add_clock(m, platform, self.build.clock_hz)
        m.submodules.top = top = Top(self.build)
        m.submodules.lights = lights = Lights(self.build)
        uart = platform.request("uart", 0, dir="-")
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, uart.rx)
        m.d.comb += [top.rx.eq(rx.i), lights.learning.eq(top.learning), lights.fault.eq(top.fault)]
        if self.build.persistent:
            connect_flash(m, platform, top)

        outputs: list[tuple[Any, Any]] = [(uart.tx, top.tx)]
        if self.build.header_baud:
            if ("header_uart", 0) not in platform.resources:
                raise InputError(
                    "This board has no pins for a second UART. Subclass its platform and add a "
                    "resource named header_uart with rx and tx, or leave out --header-baud."
                )
            header = platform.request("header_uart", dir="-")
            m.submodules.header_rx = header_rx = io.Buffer(io.Direction.Input, header.rx)
            m.d.comb += top.header_rx.eq(header_rx.i)
            outputs.append((header.tx, top.header_tx))
        if ("held_high", 0) in platform.resources:
            outputs.append((platform.request("held_high", dir="-"), -1))
        leds = _leds(platform)
        shown: list[Any] = [lights.alive, lights.working, lights.error]
        if len(leds) < len(shown):
            shown = [lights.error, lights.alive | lights.working][-len(leds) :]
        for port, value in [*outputs, *zip(leds, shown, strict=False)]:
            m.submodules += (buffer := io.Buffer(io.Direction.Output, port))
            m.d.comb += buffer.o.eq(value)
        return m


def _leds(platform: Any) -> list[Any]:
    if ("rgb_led", 0) in platform.resources and ("led", 0) not in platform.resources:
        colours = platform.request("rgb_led", 0, dir="-")
        return [colours.g, colours.b, colours.r]
    numbers = (number for number in range(3) if ("led", number) in platform.resources)
    return [platform.request("led", number, dir="-") for number in numbers]
