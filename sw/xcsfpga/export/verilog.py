"""The gateware as Verilog, for other people's designs."""

from collections.abc import Iterator

from amaranth.lib import data

from xcsfpga.export.clean_verilog import clean_verilog
from xcsfpga.formats import Field
from xcsfpga_hw import wishbone
from xcsfpga_hw.core.core import Core
from xcsfpga_hw.lib.ports import Unit
from xcsfpga_hw.top import Top

# Each is exported as the module xcsfpga_NAME.
DESIGNS: dict[str, type[Unit]] = {"core": Core, "top": Top, "wishbone": wishbone.WishboneTop}


def design_verilog(design: str, unit: Unit) -> str:
    """The design, under a comment that gives the bits of its ports and registers."""
    build = unit.build
    title = {"core": "core", "top": "behind a UART", "wishbone": "on a Wishbone bus"}[design]
    lines = [f"xcsfpga {title} for {build.capacity}. docs/embedding.md describes its ports."]
    if design == "core":
        lines += _core_layouts(unit)
    elif design == "top":
        lines += [f"At a clock of {build.clock_hz} Hz, it runs at {build.baud} baud."]
    else:
        lines += ["", *(f"  {each.value:#05x} {each.name}" for each in wishbone.Register)]
    comment = "".join(f"// {line}".rstrip() + "\n" for line in lines)
    return comment + clean_verilog(unit, f"xcsfpga_{design}")


def _core_layouts(core: Unit) -> Iterator[str]:
    for path, member, _ in core.signature.flatten(core):
        if isinstance(member.shape, data.StructLayout):
            fields = tuple(Field(str(name), field.width, "") for name, field in member.shape)
            yield from ["", "__".join(map(str, path)), *_bit_ranges(fields)]
    yield from ["", "the register chain, shifted in from its lowest byte"]
    yield from _bit_ranges(core.build.register_fields)


def _bit_ranges(fields: tuple[Field, ...]) -> Iterator[str]:
    low = 0
    for name, bits, meaning in fields:
        if bits:
            yield f"  {f'[{low + bits - 1}:{low}]':10} {name:17} {meaning}"
        low += bits
