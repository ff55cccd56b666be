"""The registers that the host reads and writes."""

from collections.abc import Iterable
from typing import Any

from amaranth import Cat, Module, Signal

from xcsfpga import protocol
from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.ports import Unit


def chain_registers(
    m: Module, build: Build, units: Iterable[Unit], shift: Any, byte: Any
) -> tuple[dict[str, Any], Any]:
    """Join all registers into one byte-wide shift register. Give them, and its lowest byte.

    A register that a unit changes (a CSR) lives in that unit. The others are made here. Each is
    wired to every unit that reads it.
    """
    units = list(units)
    values, targets = {}, []
    for name, bits, _ in build.register_fields:
        holders = [u for u in units if name in u.signature.members and name not in u.reads]
        if holders:
            port = getattr(holders[0], name)
            m.d.comb += port.load.eq(shift)
            values[name] = port.value
            targets.append(port.loaded)
        else:
            values[name] = _setting(m, name, bits, shift, targets)
    spare = 8 * protocol.byte_count(build.register_fields) - len(Cat(values.values()))
    chain = Cat(*values.values(), _setting(m, "padding", spare, shift, targets))
    m.d.comb += Cat(targets).eq(Cat(chain[8:], byte))
    for unit in units:
        # The register of an option that the build lacks reads as 0.
        m.d.comb += [getattr(unit, name).eq(values.get(name, 0)) for name in unit.reads]
    return values, chain[:8]


def _setting(m: Module, name: str, bits: int, shift: Any, targets: list[Any]) -> Any:
    value, loaded = Signal(bits, name=name, reset_less=True), Signal(bits, name=f"{name}_loaded")
    with m.If(shift):
        m.d.sync += value.eq(loaded)
    targets.append(loaded)
    return value
