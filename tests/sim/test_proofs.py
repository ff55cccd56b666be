import pytest
from amaranth import Module

from xcsfpga.errors import ToolError
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.link.records import Octet
from xcsfpga_sim.proofs import BUILD, PROOFS, Assume, credits, handshakes, prove


def test_the_credit_rule_holds_and_one_byte_more_would_not(tmp_path):
    prove(credits(), tmp_path, depth=3)
    with pytest.raises(ToolError, match="induction"):
        prove(credits(slack=1), tmp_path, depth=3)


def test_a_unit_that_ignores_a_stall_is_not_proved(tmp_path):
    class Careless(Buffer):
        def elaborate(self, platform):
            m = Module()
            m.d.sync += self.given.valid.eq(~self.given.valid)
            return m

    with pytest.raises(ToolError, match="basecase"):
        prove(handshakes(Careless(BUILD, Octet, 1)), tmp_path)


def test_a_proof_whose_assumptions_leave_nothing_to_prove_fails(tmp_path):
    m, unit = handshakes(Buffer(BUILD, Octet, 1))
    m.d.comb += Assume(~unit.taken.valid)
    with pytest.raises(ToolError, match="cover"):
        prove((m, unit), tmp_path)


@pytest.mark.parametrize("name", ["scanner", "commit", "update_pass"])
def test_an_interlock_is_proved(name, tmp_path):
    prove(PROOFS[name](), tmp_path)
