"""The clock domain: a PLL, and a reset that waits for it."""

from bisect import bisect_right
from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from xcsfpga_boards import pll
from xcsfpga_boards.platforms import is_ice40

# iCE40 block RAM reads zero for about 3 µs after configuration.
RESET_SECONDS = 15e-6
# The phase detector's frequencies at which the iCE40's FILTER_RANGE steps up.
FILTER_STEPS_MHZ = (17, 26, 44, 66, 101)
# Where the PLL takes over a pin's input, so that the pin can reach it only directly.
PLL_PADS = {("SG48", "35")}


class PowerOnReset(Elaboratable):
    """Holds `reset` until `locked` has been high for `cycles` cycles of the domain `boot`."""

    def __init__(self, cycles: int) -> None:
        self.cycles = cycles
        self.locked = Signal()
        self.reset = Signal(init=1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # It counts down to -1, so that no comparison limits the clock.
        locked, left = Signal(), Signal(range(-1, self.cycles), init=self.cycles - 1)
        m.submodules.synchroniser = FFSynchronizer(self.locked, locked, o_domain="boot")
        with m.If(~locked):
            m.d.boot += left.eq(left.init)
        with m.Elif(~left[-1]):
            m.d.boot += left.eq(left - 1)
        m.d.boot += self.reset.eq(~left[-1])
        return m


def add_clock(m: Module, platform: Any, clock_hz: int) -> None:
    """Give `m` a `sync` domain at exactly `clock_hz`."""
    m.domains.sync = ClockDomain()
    m.domains.boot = ClockDomain(reset_less=True)
    m.submodules.reset = reset = PowerOnReset(round(RESET_SECONDS * clock_hz))
    make_pll = _ice40_pll if is_ice40(platform) else _ecp5_pll
    m.submodules.pll = make_pll(m, platform, clock_hz, reset.locked)
    m.d.comb += [ClockSignal("boot").eq(ClockSignal()), ResetSignal().eq(reset.reset)]


def _oscillator(m: Module, port: Any) -> Any:
    m.submodules.oscillator = buffer = io.Buffer(io.Direction.Input, port)
    return buffer.i


def _ice40_pll(m: Module, platform: Any, clock_hz: int, locked: Signal) -> Instance:
    oscillator_hz = round(platform.default_clk_frequency)
    dividers = pll.ICE40.solve(oscillator_hz, clock_hz)
    port = platform.request(platform.default_clk, dir="-")
    on_pad = (platform.package, port.io.metadata[0].name) in PLL_PADS
    source = {"i_PACKAGEPIN": port.io} if on_pad else {"i_REFERENCECLK": _oscillator(m, port)}
    detector_mhz = oscillator_hz / dividers.reference / pll.MHZ
    return Instance(
        "SB_PLL40_PAD" if on_pad else "SB_PLL40_CORE",
        p_FEEDBACK_PATH="SIMPLE",
        p_DIVR=dividers.reference - 1,
        p_DIVF=dividers.feedback - 1,
        p_DIVQ=dividers.output.bit_length() - 1,
        p_FILTER_RANGE=1 + bisect_right(FILTER_STEPS_MHZ, detector_mhz),
        i_RESETB=1,
        i_BYPASS=0,
        o_PLLOUTGLOBAL=ClockSignal(),
        o_LOCK=locked,
        **source,
    )


def _ecp5_pll(m: Module, platform: Any, clock_hz: int, locked: Signal) -> Instance:
    dividers = pll.ECP5.solve(round(platform.default_clk_frequency), clock_hz)
    # CLKOP only closes the loop, which leaves CLKOS free to divide the VCO by any number.
    feedback = Signal()
    return Instance(
        "EHXPLLL",
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKI_DIV=dividers.reference,
        p_CLKFB_DIV=1,
        p_OUTDIVIDER_MUXA="DIVA",
        p_OUTDIVIDER_MUXB="DIVB",
        p_CLKOP_ENABLE="ENABLED",
        p_CLKOP_DIV=dividers.feedback,
        p_CLKOP_CPHASE=dividers.feedback - 1,
        p_CLKOS_ENABLE="ENABLED",
        p_CLKOS_DIV=dividers.output,
        p_CLKOS_CPHASE=dividers.output - 1,
        i_CLKI=_oscillator(m, platform.request(platform.default_clk, dir="-")),
        i_CLKFB=feedback,
        i_RST=0,
        i_STDBY=0,
        o_CLKOP=feedback,
        o_CLKOS=ClockSignal(),
        o_LOCK=locked,
    )
