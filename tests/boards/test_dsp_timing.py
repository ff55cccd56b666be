import pytest

from xcsfpga.errors import ToolError
from xcsfpga_boards.dsp_timing import longest_path_ps, multipliers

# 20 ns from a register to the multiplier's A, and 15 ns from its output to a register.
SDF = r"""
(CELL (CELLTYPE "top") (INSTANCE )
  (INTERCONNECT \$from/O lut/I1 (9000:9000:9000) (9000:9000:9000))
  (INTERCONNECT lut/O mul\$1/A_0 (9000:9000:9000) (9000:9000:9000))
  (INTERCONNECT mul\$1/O_3 to/I0 (14000:14000:14000) (14000:14000:14000)))
(CELL (INSTANCE \$from)
  (IOPATH CLK O (1000:1000:1000) (1000:1000:1000)))
(CELL (INSTANCE lut)
  (IOPATH I1 O (1000:1000:1000) (1000:1000:1000)))
(CELL (INSTANCE mul\$1)
  (IOPATH CLK O_3 (100:100:100) (100:100:100))
  (SETUPHOLD (posedge A_0) (posedge CLK) (100:100:100) (100:100:100)))
(CELL (INSTANCE to)
  (SETUPHOLD (posedge I0) (posedge CLK) (1000:1000:1000) (0:0:0)))
"""


def modes(*set_to_one):
    cell = {"type": "ICESTORM_DSP", "parameters": {"C_REG": "0"} | dict.fromkeys(set_to_one, "01")}
    return multipliers({"modules": {"top": {"cells": {"mul$1": cell, "lut": {"type": "LC"}}}}})


def test_alone_the_sdf_gives_nextpnrs_figure():
    assert longest_path_ps(SDF, {}) == 20_100


@pytest.mark.parametrize(
    ("registers", "picoseconds"),
    [
        ((), 20_000 + 11_300 + 15_000),
        (("B_REG", "TOP_8x8_MULT_REG"), 20_000 + 11_300 + 15_000),
        (("A_REG",), 12_300 + 15_000),
        (("TOP_8x8_MULT_REG", "BOT_8x8_MULT_REG", "PIPELINE_16x16_MULT_REG1"), 12_300 + 15_000),
        (("TOPOUTPUT_SELECT", "BOTOUTPUT_SELECT"), 20_000 + 6_600),
        (("A_REG", "TOPOUTPUT_SELECT", "BOTOUTPUT_SELECT"), 20_000 + 2_700),
    ],
)
def test_a_path_ends_only_at_a_register_that_is_in_use(registers, picoseconds):
    assert longest_path_ps(SDF, modes(*registers)) == picoseconds


def test_a_multiplier_that_cannot_be_timed_fails_the_build():
    with pytest.raises(ToolError, match="other"):
        longest_path_ps(SDF, {"other": {}})
