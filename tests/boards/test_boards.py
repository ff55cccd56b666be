from dataclasses import replace
from pathlib import Path

import pytest
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from xcsfpga.errors import InputError, ToolError
from xcsfpga.protocol import FLASH_START
from xcsfpga_boards import bitstream, pll
from xcsfpga_boards.board_top import BoardTop
from xcsfpga_boards.clocking import PowerOnReset
from xcsfpga_boards.custom import custom_preset
from xcsfpga_boards.flashing import Memory, loader_command
from xcsfpga_boards.lights import Lights
from xcsfpga_boards.platforms import is_ice40, open_platform
from xcsfpga_boards.presets import PRESETS
from xcsfpga_boards.toolchain import Placement, Toolchain


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_pll_and_baud_are_within_the_data_sheets(preset):
    platform, build = open_platform(preset.platform), preset.build
    kind, vco_mhz = (pll.ICE40, (533, 1066)) if is_ice40(platform) else (pll.ECP5, (400, 800))
    dividers = kind.solve(round(platform.default_clk_frequency), build.clock_hz)
    detector = platform.default_clk_frequency / dividers.reference
    assert 10e6 <= detector <= 133e6
    assert vco_mhz[0] <= detector * dividers.feedback / 1e6 <= vco_mhz[1]
    assert detector * dividers.feedback / dividers.output == pytest.approx(build.clock_hz, abs=1e-3)
    # About half of the error that a build allows, and at which the link is tested.
    assert build.clock_hz / build.bit_cycles == pytest.approx(
        12e6 if "ecpix5" in preset.name else 3e6, rel=0.011
    )


def test_an_impossible_clock_names_the_nearest():
    with pytest.raises(InputError, match=r"cannot make 76.3 MHz.*nearest are 76.25"):
        pll.ECP5.solve(25_000_000, 76_300_000)


def test_reset_waits_for_the_lock_and_comes_back_without_it():
    m = Module()
    m.domains.boot = ClockDomain(reset_less=True)
    m.submodules.reset = reset = PowerOnReset(cycles=20)
    seen = []

    async def watch(context):
        for locked, cycles in (0, 50), (1, 20), (1, 6), (0, 4):
            context.set(reset.locked, locked)
            await context.tick("boot").repeat(cycles)
            seen.append(context.get(reset.reset))

    simulator = Simulator(m)
    simulator.add_clock(1e-6, domain="boot")
    simulator.add_testbench(watch)
    simulator.run()
    assert seen == [1, 1, 0, 1]


@pytest.mark.parametrize("name", ["ulx3s-85f", "ecpix5-85f"])
def test_wide_sizes_get_the_layout_that_fits(name):
    wide = custom_preset(name, inputs=136, rules=4096, actions=32, table_rows=4096)
    twin = PRESETS[f"{name}-wide"].build
    assert wide.build == replace(twin, clock_hz=wide.build.clock_hz)
    assert wide.build.clock_hz == (120e6 if "ecpix5" in name else 90e6) <= twin.clock_hz
    assert custom_preset(name, inputs=64).build.lanes == PRESETS[name].build.lanes
    assert custom_preset(name, inputs=136, clock_mhz=75).build.clock_hz == 75_000_000


def test_lights_stretch_a_single_cycle():
    lights, lit = Lights(custom_preset("icebreaker", clock_mhz=0.0768, baud=9600).build), []

    async def watch(context):
        context.set(lights.fault, 1)
        await context.tick()
        context.set(lights.fault, 0)
        for _ in range(2):
            await context.tick().repeat(34_000)
            lit.append(
                (context.get(lights.alive), context.get(lights.working), context.get(lights.error))
            )

    simulator = Simulator(lights)
    simulator.add_clock(1e-6)
    simulator.add_testbench(watch)
    simulator.run()
    assert lit == [(1, 0, 1), (0, 0, 0)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pins"),
    [
        ("ulx3s-12f", ['"L2"', '"F1"', '"M1"', 'copi__io" SITE "W2"', 'cipo__io" SITE "V2"']),
        ("ecpix5-85f", ['copi__io" SITE "AE2"', 'cipo__io" SITE "AD2"']),
        ("amaranth_boards.versa_ecp5:VersaECP5Platform", ["uart_0__rx"]),
    ],
)
def test_pins_are_constrained(name, pins, tmp_path):
    preset = custom_preset(name, inputs=4, rules=16)
    Toolchain(open_platform(preset.platform), tmp_path).prepare(BoardTop(preset.build))
    assert all(pin in (tmp_path / "top.lpf").read_text() for pin in pins)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nexys"], "Choose from icebreaker"),
        (["no.such:Board"], "Cannot load"),
        (["amaranth_boards.arty_a7:ArtyA7_35Platform"], "not an iCE40 or ECP5"),
        (["amaranth_boards.tinyfpga_bx:TinyFPGABXPlatform"], "no UART"),
        (["icebreaker", "--lanes", 6], "power of two"),
        (["ulx3s-12f", "--clock-mhz", 25], "3000000 baud"),
        (["ulx3s-12f", "--rules", 10**6], "16 to 32000 rules"),
    ],
)
def test_a_bad_build_names_its_cause(run, arguments, cause):
    assert cause in run("build", *arguments, status=1).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fmax", "luts", "cause"), [(74.9, 9000, "misses timing"), (80, 12_001, "rated for 12000")]
)
def test_a_build_that_falls_short_leaves_no_bitstream(monkeypatch, tmp_path, fmax, luts, cause):
    cells = {"TRELLIS_COMB": {"used": luts}, "DP16KD": {"used": 3}}
    monkeypatch.setattr(Toolchain, "synthesise", lambda self: None)
    monkeypatch.setattr(Toolchain, "route", lambda *_: Placement(fmax, 75, cells))
    (tmp_path / "top.bit").write_text("an earlier design")
    with pytest.raises(ToolError, match=cause):
        bitstream.build_bitstream(custom_preset("ulx3s-12f", rules=16, clock_mhz=75), tmp_path)
    assert not (tmp_path / "top.bit").exists()


def test_a_bitstream_and_a_model_both_fit_behind_a_bootloader(monkeypatch, tmp_path):
    (tmp_path / "openFPGALoader").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    *_, flag, offset = loader_command(PRESETS["ulx3s-85f"], Memory.FLASH, bootloader=True)
    assert (flag, offset) == ("--offset", "2097152") and int(offset) + 2_400_000 < FLASH_START


@pytest.mark.parametrize(
    ("installed", "preset", "memory", "expected"),
    [
        ("openFPGALoader", "ulx3s-85f", None, "openFPGALoader -b ulx3s --write-sram"),
        (
            "openFPGALoader",
            "ecpix5-85f",
            Memory.FLASH,
            "openFPGALoader -b ecpix5 --write-flash --verify",
        ),
        (
            "openFPGALoader",
            "icebreaker",
            None,
            "openFPGALoader -b ice40_generic --write-flash --verify",
        ),
        ("iceprog", "icebreaker", None, "iceprog"),
        ("iceprog", "icebreaker", Memory.SRAM, "iceprog -S"),
        ("iceprog", "ulx3s-12f", None, None),
    ],
)
def test_loader_commands(monkeypatch, tmp_path, installed, preset, memory, expected):
    (tmp_path / installed).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    if expected:
        program, *options = loader_command(PRESETS[preset], memory)
        assert [Path(program).name, *options] == expected.split()
    else:
        with pytest.raises(ToolError, match="needs openFPGALoader"):
            loader_command(PRESETS[preset], memory)
