"""From a preset to a bitstream that meets timing."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from xcsfpga.errors import ToolError
from xcsfpga_boards.board_top import BoardTop
from xcsfpga_boards.bridges import FT231X, FT2232H
from xcsfpga_boards.platforms import open_platform
from xcsfpga_boards.presets import Preset
from xcsfpga_boards.toolchain import Placement, Toolchain
from xcsfpga_hw.fingerprint import gateware_fingerprint

PLACEMENTS = 4
# By the module of amaranth-boards. An ECPIX-5 r03's FT4232H makes the FT2232H's rates.
BRIDGES = {
    "amaranth_boards.ulx3s": FT231X,
    "amaranth_boards.icebreaker": FT2232H,
    "amaranth_boards.ecpix5": FT2232H,
}


@dataclass(frozen=True)
class Bitstream:
    bitstream: str
    clock_mhz: float
    fmax_mhz: float
    cores: int
    utilization: dict[str, dict[str, int]]


def build_bitstream(
    preset: Preset,
    folder: Path,
    system_tools: bool = False,
    report: Callable[[str], None] = lambda step: None,
) -> Bitstream:
    """Build in `folder`, unless it already holds this very design."""
    if bridge := BRIDGES.get(preset.platform.partition(":")[0]):
        bridge.check_baud(preset.build.baud, preset.build.clock_hz / preset.build.bit_cycles)
    tools = Toolchain(open_platform(preset.platform), folder, system_tools)
    sources = Path(__file__).parent.glob("*.py")
    record, key = folder / "result.json", gateware_fingerprint(sources, preset, system_tools)
    if tools.bitstream.exists() and record.exists():
        kept = json.loads(record.read_text())
        if kept.pop("design") == key:
            return Bitstream(**kept | {"bitstream": str(tools.bitstream)})

    report("Synthesising")
    record.unlink(missing_ok=True)
    tools.prepare(BoardTop(preset.build))
    tools.synthesise()
    clock_mhz, best = preset.build.clock_hz / 1e6, 0.0
    for seed in range(1, PLACEMENTS + 1):
        report(f"Placing and routing, try {seed} of at most {PLACEMENTS}")
        result = tools.route(preset.build.clock_hz, seed)
        check_rating(preset, result)
        if not math.isclose(result.clock_mhz, clock_mhz, rel_tol=1e-3):
            raise ToolError(f"The PLL gives {result.clock_mhz:g} MHz, not {clock_mhz:g} MHz.")
        best = max(best, result.fmax_mhz)
        if best >= clock_mhz:
            tools.pack()
            built = Bitstream(
                str(tools.bitstream), clock_mhz, best, preset.build.cores, result.utilization
            )
            record.write_text(json.dumps({"design": key, **asdict(built)}, indent=2))
            return built
    raise ToolError(
        f"{preset.name} misses timing: it needs {clock_mhz:g} MHz, and the best of {PLACEMENTS} "
        f"placements reached {best:g} MHz. Lower --clock-mhz, or choose a smaller size."
    )


def check_rating(preset: Preset, result: Placement) -> None:
    for cell, limit in ("TRELLIS_COMB", preset.rated_luts), ("DP16KD", preset.rated_rams):
        if limit and (used := result.utilization[cell]["used"]) > limit:
            raise ToolError(
                f"This build uses {used} {cell} cells, but the chip is rated for {limit}. "
                "Choose a smaller size."
            )
