import cocotb
import pytest

from xcsfpga_sim.benches.running import BENCHES, run_bench

# The lean flavours have only the whole core.
RUNS = [
    *(
        (flavour, bench, "")
        for bench in BENCHES
        for flavour in ("ice40", "ecp5")
        if (flavour, bench) != ("ice40", "streams")
    ),
    ("lean", "lockstep", ""),
    ("lean_supervised", "lockstep", "supervised|votes|points"),
]


@pytest.mark.parametrize(("flavour", "bench", "only"), RUNS)
def test_bench(flavour, bench, only, tmp_path):
    assert run_bench(flavour, bench, tmp_path, only=only) > 0


@pytest.mark.parametrize("unit", ["tornament", "breeder"])
def test_a_bench_that_could_never_run_is_refused(monkeypatch, unit):
    monkeypatch.setattr(cocotb, "plusargs", {"flavour": "ice40"}, raising=False)
    from xcsfpga_sim.benches.unit_driver import bench

    with pytest.raises(ValueError, match=unit):
        bench(unit)
