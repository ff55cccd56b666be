"""Exported Verilog, and the testbench that comes with it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from xcsfpga.storage.tools import run_tool
from xcsfpga_hw.wishbone import Register, StatusBit
from xcsfpga_sim.simulator import UNOPTIMISED, compiled
from xcsfpga_sim.verilator import require_verilator

TINY = ["icebreaker", "--inputs", "3", "--rules", "16", "--lanes", "2"]
DESIGNS = {
    "core": ["ulx3s-12f", "--inputs", "9", "--rules", "48", "--actions", "3", "--lean"],
    "top": [*TINY, "--uart"],
    "wishbone": [*TINY, "--cores", "2", "--bus", "wishbone"],
}
# In each of these units, a signed product becomes 0 in a run that has the unit's name as a plusarg.
BUGS = "update", "fitness"


def plant_bugs(verilog):
    for unit in BUGS:
        product = rf"(module \S+core\.{unit} (?s:.*?)= )(?=\$signed.* \* )"
        verilog, count = re.subn(product, rf'\1$test$plusargs("{unit}") != 0 ? 0 : ', verilog)
        assert count
    return verilog


@pytest.mark.parametrize("design", DESIGNS)
def test_it_passes_lint_and_its_testbench_which_finds_planted_bugs(run, design):
    run("verilog", *DESIGNS[design], "-o", "design.v")
    text, bench, verilator = Path("design.v").read_text(), Path("design_tb.v"), require_verilator()
    assert "lint_off" not in text + bench.read_text() and ".py" not in text
    run_tool([verilator.program, "--lint-only", "design.v"], Path(), verilator.environment)

    def write(folder):
        (folder / "design.v").write_text(plant_bugs(text))
        shutil.copy(bench, folder)
        return [
            "--main",
            "--timing",
            "--top-module",
            f"xcsfpga_{design}_tb",
            "design.v",
            bench.name,
        ]

    program = compiled("bench", write, [Path(__file__), bench], text, make=UNOPTIMISED)
    assert re.search(r"PASS: \d\d+ checks", subprocess.check_output([program], text=True))
    for bug in BUGS:
        found = subprocess.run([program, f"+{bug}"], capture_output=True, text=True)
        assert found.returncode and "the reference has" in found.stdout
        assert "PASS" not in found.stdout


def test_the_header_gives_the_bits_and_a_testbench_of_the_users_own_is_kept(run):
    Path("core_tb.v").write_text("module mine; endmodule")
    assert "left core_tb.v alone" in run("verilog", *TINY, "-o", "core.v", "--force").err
    assert Path("core_tb.v").read_text() == "module mine; endmodule"
    text = Path("core.v").read_text()
    assert "module xcsfpga_core(" in text
    assert "// samples__payload\n//   [2:0]      situation" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--uart --bus wishbone", "only one"), ("--testbench ./core.v", "a file of its own")],
)
def test_flags_that_clash_are_refused(run, flags, message):
    assert message in run("verilog", *TINY, "-o", "core.v", *flags.split(), status=1).err
    assert not list(Path().iterdir())


def test_the_docs_have_the_register_map():
    page = (Path(__file__).parents[2] / "docs/embedding.md").read_text()
    rows = [f"| {each.value:#05x} | `{each.name}` |" for each in Register]
    rows += [f"| {each.value} | `{each.name}` |" for each in StatusBit]
    assert [row for row in rows if row not in page] == []
