"""The C driver, with the constants and layouts of `xcsfpga.protocol`."""

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from xcsfpga import formats, protocol
from xcsfpga.devices.serial import link
from xcsfpga.export.rendering import write_c
from xcsfpga.formats import Capacity
from xcsfpga.protocol import Features
from xcsfpga.storage.files import PathLike
from xcsfpga_hw import wishbone

# Each build option, and the field of the identity that is 0 without it.
OPTIONS = {
    field.name: "flash" if field.name == "persistent" else field.name
    for field in fields(Features)
    if field.name != "capacity"
}
_ALL_OPTIONS: dict[str, Any] = dict.fromkeys(OPTIONS, True) | {"table_rows": formats.MAX_WINDOW}
_FULLEST = Features(formats.LARGEST, **_ALL_OPTIONS)


class Register(NamedTuple):
    name: str
    width: str  # a number, or one of the driver's variables
    options: list[str]  # the fields of the identity without any of which a build lacks it


def write_driver(folder: PathLike, *, force: bool = False) -> None:
    """Write xcsfpga.c and xcsfpga.h. They serve every build."""
    identity = protocol.IDENTITY_FIELDS
    offsets = accumulate((field.bits for field in identity), initial=0)
    values = {
        "protocol": protocol,
        "formats": formats,
        "link": link,
        "wishbone": wishbone,
        "identity": list(zip(identity, offsets, strict=False)),
        "options": OPTIONS.values(),
        "registers": list(_registers()),
        "register_bytes": protocol.byte_count(_FULLEST.register_fields),
    }
    write_c("driver", Path(folder, "xcsfpga.c"), values, force)


def _registers() -> Iterator[Register]:
    """Each register's width and option, found by comparing the layouts of several builds."""

    def widths(features: Features) -> dict[str, int]:
        return {field.name: field.bits for field in features.register_fields}

    builds = (
        _FULLEST,
        replace(_FULLEST, capacity=Capacity(inputs=7, rules=16, actions=2), table_rows=4),
    )
    variables = {
        tuple(build.capacity.inputs.bit_length() for build in builds): "input_bits",
        tuple(build.capacity.action_bits for build in builds): "action_bits",
        tuple(build.capacity.slot_bits for build in builds): "slot_bits",
        tuple(build.longest_window.bit_length() for build in builds): "window_bits",
        tuple(build.longest_window.bit_length() - 1 for build in builds): "window_bits - 1",
        tuple(
            formats.COUNT_BITS << build.capacity.action_bits for build in builds
        ): f"{formats.COUNT_BITS}u << action_bits",
    }
    without = {flag: widths(replace(_FULLEST, **{name: False})) for name, flag in OPTIONS.items()}  # type: ignore[arg-type]
    for name in widths(_FULLEST):
        large, small = (widths(build)[name] for build in builds)
        options = [flag for flag, others in without.items() if name not in others]
        yield Register(name, str(large) if large == small else variables[large, small], options)
