import pytest
from amaranth import Module
from xcsfpga_hw.link.register_slice import RegisterSlice

from xcsfpga.errors import ToolError
from xcsfpga_sim.proofs import BUILD, credits, handshakes, prove


def test_the_credit_rule_holds_and_one_byte_more_would_not(tmp_path):
    prove(credits(), tmp_path)
    with pytest.raises(ToolError, match="induction"):
        prove(credits(slack=1), tmp_path)


def test_a_unit_that_ignores_a_stall_is_not_proved(tmp_path):
    class Careless(RegisterSlice):
        def elaborate(self, platform):
            m = Module()
            m.d.sync += self.sink.valid.eq(~self.sink.valid)
            return m

    with pytest.raises(ToolError, match="basecase"):
        prove(handshakes(Careless(BUILD, "byte")), tmp_path)
