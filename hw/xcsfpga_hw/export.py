"""Verilog for the simulators. `xcsfpga.export.verilog` writes it for other people's designs."""

from amaranth.back import verilog
from amaranth.lib import wiring


def to_verilog(component: wiring.Component, name: str) -> str:
    """Verilog that names no path of the machine that wrote it."""
    text: str = verilog.convert(component, name=name, emit_src=False, strip_internal_attrs=True)
    return text
