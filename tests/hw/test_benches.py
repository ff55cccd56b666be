import pytest

from xcsfpga_sim.benches.running import BENCHES, run_bench

# The lean flavour has only the whole core.
RUNS = [
    *((flavour, bench) for bench in BENCHES for flavour in ("ice40", "ecp5")),
    ("lean", "lockstep"),
]


@pytest.mark.parametrize(("flavour", "bench"), RUNS)
def test_bench(flavour, bench, tmp_path):
    assert run_bench(flavour, bench, tmp_path) > 0
