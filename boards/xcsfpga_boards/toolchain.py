"""Yosys, nextpnr and the packers: YoWASP's builds, or the system's."""

import json
import shutil
import sysconfig
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xcsfpga.errors import ToolError
from xcsfpga.storage.tools import run_tool
from xcsfpga_boards import dsp_timing, floorplan
from xcsfpga_boards.platforms import is_ice40

NAME = "top"
# No unit relies on what a memory starts with, or on a read of an address that is being written.
# Amaranth cannot say so, and Yosys would spend logic on both.
RELAX_MEMORIES = (
    "delete t:$meminit_v2",
    "setparam -set COLLISION_X_MASK 1'1 t:$memrd_v2 r:CLK_ENABLE=1 %i",
)
# Yosys tells ABC that a wire takes 300 ps, and ABC then lets logic grow as slow as a block RAM's
# read. A routed wire takes about 1,000. This also balances the logic first, for depth.
ECP5_MAPPING = "&scorr; &sweep; &st; &if -g -K 6; &dch -f; &if -W 1000; &mfs\n"
# What the static placer can spread. It fills only about two thirds of the LUTs' places.
ROOM_ON_LARGE_CHIPS = {
    "-45F": {"DP16KD": 108, "MULT18X18D": 72, "LUT4": 29_000},
    "-85F": {"DP16KD": 208, "MULT18X18D": 156, "LUT4": 56_000},
}


def find_tool(name: str, system: bool = False) -> str:
    if system:
        path, fix = shutil.which(name), "Install it, or leave out --system-tools."
    else:
        beside_python = shutil.which(f"yowasp-{name}", path=sysconfig.get_path("scripts"))
        path = beside_python or shutil.which(f"yowasp-{name}")
        fix = 'Install it with: pip install "xcsfpga[bitstream]"'
    if not path:
        raise ToolError(f"{name} is not installed. {fix}")
    return path


@dataclass(frozen=True)
class Placement:
    fmax_mhz: float
    clock_mhz: float  # as nextpnr works it out from the PLL's dividers
    utilization: dict[str, dict[str, int]]


class Toolchain:
    """Takes one design through the tools, in `folder`. YoWASP needs all paths to be relative."""

    def __init__(self, platform: Any, folder: Path, system: bool = False) -> None:
        self.platform, self.folder, self.system = platform, folder, system
        self.ice40, self._placer = is_ice40(platform), "heap"
        self.bitstream = folder / f"{NAME}.{'bin' if self.ice40 else 'bit'}"

    def prepare(self, design: Any) -> None:
        """Write the design's RTLIL and pin constraints."""
        plan = self.platform.build(design, name=NAME, do_build=False)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.bitstream.unlink(missing_ok=True)
        for suffix in "il", "pcf" if self.ice40 else "lpf":
            (self.folder / f"{NAME}.{suffix}").write_text(plan.files[f"{NAME}.{suffix}"])
        _, self._route, self._pack = json.loads(plan.files[f"build_{NAME}.json"])["commands"]
        for command in "yosys", self._route[0], self._pack[0]:
            find_tool(command, self.system)

    def synthesise(self, first: str = "", last: str = "") -> None:
        synth = "scratchpad -set abc9.script ./mapping.abc; synth_ecp5"
        (self.folder / "mapping.abc").write_text(ECP5_MAPPING)
        if self.ice40:
            synth = (
                "synth_ice40 -dsp" if self.platform.device.startswith("iCE40UP") else "synth_ice40"
            )
            # This mapping is 4% smaller, and the iCEBreaker is nearly full.
            synth = f"scratchpad -copy abc9.script.flow3 abc9.script; {synth}"
        script = [f"read_rtlil {NAME}.il", first, *RELAX_MEMORIES, f"{synth} -top {NAME}"]
        self._run(["yosys", "-p", "; ".join([*script, f"write_json {NAME}.json", last])])
        if room := ROOM_ON_LARGE_CHIPS.get(size := self.platform.device[-4:]):
            netlist = json.loads((path := self.folder / f"{NAME}.json").read_text())
            cells = netlist["modules"][NAME]["cells"]
            in_regions = False
            if size == "-85F":
                # It loads Numba and SciPy, which no other build needs.
                from xcsfpga_boards.block_placer import place_crowded_blocks

                floorplan.place_blocks(cells)
                if not (in_regions := any("BEL" in each["attributes"] for each in cells.values())):
                    place_crowded_blocks(cells)
                path.write_text(json.dumps(netlist))
            # The heap placer crowds a large core, which then takes hours to route. But the static
            # one never gives up on a design that is too large, and is worse for several cores.
            used = Counter(cell["type"] for cell in cells.values())
            used["LUT4"] += 2 * used["CCU2C"] + 6 * used["TRELLIS_DPR16X4"]
            if not in_regions and all(used[kind] <= most for kind, most in room.items()):
                self._placer = "static"

    def route(self, clock_hz: int, seed: int) -> Placement:
        options = ["--freq", str(clock_hz / 1e6), "--seed", str(seed), "--report", "report.json"]
        if self.ice40:
            options += ["--sdf", "routed.sdf", "--write", "routed.json"]
        options += ["--placer", self._placer]
        command = [word for word in self._route if word != "--quiet"]
        self._run([*command, *options, "--timing-allow-fail"])
        report = json.loads((self.folder / "report.json").read_text())
        clock = min(report["fmax"].values(), key=lambda clock: clock["achieved"])
        used = {name: cells for name, cells in report["utilization"].items() if cells["used"]}
        fmax = clock["achieved"]
        if "ICESTORM_DSP" in used:
            fmax = min(fmax, self._fmax_with_multipliers())
        return Placement(round(fmax - 0.005, 2), clock["constraint"], used)

    def _fmax_with_multipliers(self) -> float:
        modes = dsp_timing.multipliers(json.loads((self.folder / "routed.json").read_text()))
        return 1e6 / dsp_timing.longest_path_ps((self.folder / "routed.sdf").read_text(), modes)

    def pack(self) -> None:
        self._run(self._pack)

    def _run(self, command: list[str]) -> None:
        run_tool([find_tool(command[0], self.system), *command[1:]], self.folder)
