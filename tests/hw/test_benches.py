import pytest

from xcsfpga_sim.benches.bench_top import FLAVOURS
from xcsfpga_sim.benches.running import BENCHES, run_bench


@pytest.mark.parametrize("bench", BENCHES)
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_bench(flavour, bench, tmp_path):
    assert run_bench(flavour, bench, tmp_path) > 0
