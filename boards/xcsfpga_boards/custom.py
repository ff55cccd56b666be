"""Builds of other sizes, and for other boards."""

from dataclasses import replace
from typing import Any

from xcsfpga.protocol import BAUD
from xcsfpga_boards.presets import PRESETS, Preset, find_preset
from xcsfpga_hw.build import makes_baud

# Past this, an 85F has too few block RAMs for a match index of 128 lanes.
MOST_NARROW_INPUTS = 64
# A preset's own clock has little to spare, so any other build runs no faster than this.
SAFE_CLOCK_HZ = 90_000_000
SAFE_CLOCK_OF_BOARD = {"ecpix5": 120_000_000}


def _safe_clock(preset: Preset) -> int:
    safe = SAFE_CLOCK_OF_BOARD.get(preset.loader_board or "", SAFE_CLOCK_HZ)
    return min(preset.build.clock_hz, safe)


def custom_preset(name: str, **sizes: Any) -> Preset:
    """A preset, or a platform given as module:Class, with the sizes that are not None changed.

    A platform starts from the sizes of `icebreaker` if it is an iCE40, and else of `ulx3s-12f`.
    With many inputs, a preset takes the layout of its wide twin. With a clock that
    cannot make its fast baud rate, it takes the usual one.
    """
    if ":" in name:
        from xcsfpga_boards.platforms import is_ice40, open_platform

        like = PRESETS["icebreaker" if is_ice40(open_platform(name)) else "ulx3s-12f"]
        # Nothing is known of its flash, or of what is wired to its headers.
        plain = replace(like.build, persistent=False, header_baud=0, clock_hz=_safe_clock(like))
        preset = Preset(name.rpartition(":")[2], name, None, plain)
    else:
        preset = find_preset(name)
    changes = {size: value for size, value in sizes.items() if value is not None}
    if not changes:
        return preset
    wide = PRESETS.get(f"{preset.name}-wide")
    if wide and changes.get("inputs", 0) > MOST_NARROW_INPUTS:
        sizes_of_layout = "lanes", "lean", "buffer_bytes"
        layout = {name: getattr(wide.build, name) for name in sizes_of_layout}
        preset = replace(preset, build=replace(preset.build, **layout))
    changes["clock_hz"] = _safe_clock(preset)
    if "clock_mhz" in changes:
        changes["clock_hz"] = round(changes.pop("clock_mhz") * 1e6)
    if not makes_baud(changes["clock_hz"], preset.build.baud):
        changes.setdefault("baud", BAUD)
    room = {size: changes.pop(size) for size in ("inputs", "rules", "actions") if size in changes}
    capacity = replace(preset.build.capacity, **room)
    most_lanes = 1 << max(capacity.rules.bit_length() - 2, 1)
    changes.setdefault("lanes", min(preset.build.lanes, most_lanes))
    changes.setdefault("shards", min(preset.build.shards, max(changes["lanes"] // 2, 1)))
    if changes.get("cores", 1) > 1:
        changes.setdefault("persistent", False)
    build = replace(preset.build, capacity=capacity, **changes)
    return replace(preset, name=f"{preset.name}-custom", build=build)
