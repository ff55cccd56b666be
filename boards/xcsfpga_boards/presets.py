"""The ready-made builds. Importing this does not import Amaranth."""

from dataclasses import dataclass, replace

from xcsfpga.errors import CapacityError, InputError
from xcsfpga.formats import Capacity
from xcsfpga.protocol import FAST_BAUD, HEADER_BAUD, Features, Needs
from xcsfpga_hw.build import Build, Family


@dataclass(frozen=True)
class Preset:
    name: str
    platform: str  # an amaranth-boards platform, as module:Class
    loader_board: str | None  # openFPGALoader's name for the board
    build: Build
    # What the chip's data sheet promises, where nextpnr offers more.
    rated_luts: int | None = None
    rated_rams: int | None = None


_SMALL = Build(
    capacity=Capacity(inputs=8, rules=400, actions=2),
    table_rows=0,
    stage_counters=False,
    ensemble=False,
    multi_step=False,
    supervised=False,
    roulette=False,
    persistent=False,
    lanes=8,
    chunk_bits=3,
    family=Family.ICE40,
    clock_hz=24_000_000,
    buffer_bytes=1024,
)
_LARGE = Build(
    capacity=Capacity(inputs=40, rules=5000, actions=16),
    table_rows=8192,
    stage_counters=True,
    ensemble=True,
    multi_step=True,
    supervised=True,
    roulette=True,
    persistent=True,
    lanes=128,
    shards=2,
    chunk_bits=3,
    family=Family.ECP5,
    clock_hz=95_000_000,
    buffer_bytes=8192,
    header_baud=HEADER_BAUD,
)
_MEDIUM = replace(
    _LARGE,
    capacity=Capacity(inputs=32, rules=1000, actions=8),
    table_rows=1024,
    lanes=32,
    shards=1,
    clock_hz=96_875_000,
    buffer_bytes=4096,
)
_QUAD = replace(
    _LARGE,
    capacity=Capacity(inputs=20, rules=2000, actions=4),
    table_rows=2048,
    lanes=64,
    shards=1,
    cores=4,
    clock_hz=90_000_000,
    ensemble=False,
    multi_step=False,
    supervised=False,
    roulette=False,
    persistent=False,
)
_SIX = replace(
    _QUAD,
    capacity=Capacity(inputs=20, rules=2000, actions=2),
    table_rows=64,
    stage_counters=False,
    cores=6,
    lean=True,
    clock_hz=96_875_000,
    buffer_bytes=4096,
)
_WIDE = replace(
    _LARGE,
    capacity=Capacity(inputs=136, rules=4096, actions=32),
    table_rows=4096,
    lanes=64,
    lean=True,
    clock_hz=90_000_000,
    buffer_bytes=4096,
)
_FOR_25F = replace(_MEDIUM, capacity=Capacity(inputs=40, rules=2000, actions=8))
_FOR_45F = replace(_WIDE, capacity=Capacity(inputs=64, rules=2032, actions=16), shards=1)
_ULX3S_85F = "amaranth_boards.ulx3s:ULX3S_85F_Platform"
_ECPIX5_85F = "amaranth_boards.ecpix5:ECPIX585Platform"

# `sim` and the error messages choose the first that fits a job.
PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "icebreaker", "amaranth_boards.icebreaker:ICEBreakerPlatform", "ice40_generic", _SMALL
        ),
        Preset(
            "ulx3s-12f",
            "amaranth_boards.ulx3s:ULX3S_12F_Platform",
            "ulx3s",
            replace(_MEDIUM, stage_counters=False, step_queues=False, clock_hz=95_000_000),
            rated_luts=12_000,
            rated_rams=32,
        ),
        Preset("ulx3s-85f", _ULX3S_85F, "ulx3s", _LARGE),
        Preset("ulx3s-85f-x4", _ULX3S_85F, "ulx3s", _QUAD),
        Preset("ulx3s-85f-x6", _ULX3S_85F, "ulx3s", _SIX),
        Preset("ulx3s-85f-wide", _ULX3S_85F, "ulx3s", _WIDE),
        Preset(
            "ecpix5-85f",
            _ECPIX5_85F,
            "ecpix5",
            replace(_LARGE, clock_hz=144_000_000, baud=FAST_BAUD),
        ),
        Preset(
            "ecpix5-85f-wide",
            _ECPIX5_85F,
            "ecpix5",
            replace(_WIDE, clock_hz=132_000_000, baud=FAST_BAUD),
        ),
        Preset("ulx3s-25f", "amaranth_boards.ulx3s:ULX3S_25F_Platform", "ulx3s", _FOR_25F),
        Preset("ulx3s-45f", "amaranth_boards.ulx3s:ULX3S_45F_Platform", "ulx3s", _FOR_45F),
    )
}


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]


def smallest_preset(needs: Needs) -> Preset | None:
    fitting = (
        p
        for p in PRESETS.values()
        if p.build.capacity.holds(needs.capacity)
        and not (p.build.lack(needs) or p.build.window_problem(needs))
    )
    return next(fitting, None)


def check_fit(needs: Needs, device: str, features: Features) -> None:
    fitting = smallest_preset(needs)
    fix = (
        f"The preset {fitting.name} would fit it."
        if fitting
        else "No preset fits it: use the cpu device, or build a larger size."
    )
    if option := features.lack(needs):
        message = f"This job needs the build option --{option}, which {device} lacks. {fix}"
        if option == "supervised":
            raise CapacityError(message, needs.capacity, features.capacity, unsupervised=True)
        raise InputError(message)
    if not features.capacity.holds(needs.capacity):
        message = f"This job needs {needs.capacity}, but {device} holds {features.capacity}. {fix}"
        raise CapacityError(message, needs.capacity, features.capacity)
    if problem := features.window_problem(needs):
        raise InputError(f"{device} {problem}. {fix}")
