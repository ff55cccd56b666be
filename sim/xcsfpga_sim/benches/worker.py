"""Run one bench in the current folder: worker FLAVOUR BENCH WAVES ONLY."""

import sys
from importlib import metadata
from pathlib import Path

from cocotb_tools.runner import get_runner

from xcsfpga_hw.export import to_verilog
from xcsfpga_sim import monitor
from xcsfpga_sim.benches import bench_top
from xcsfpga_sim.simulator import build_folder
from xcsfpga_sim.verilator import FLAGS

# cocotb needs only the top's ports, and Verilator compiles much faster if the rest is hidden.
VISIBLE = '`verilator_config\npublic_flat_rw -module "bench_top" -var "*"\n'


def main(flavour: str, bench: str, waves: bool, only: str) -> None:
    build, runner = bench_top.FLAVOURS[flavour], get_runner("verilator")
    with build_folder(
        [Path(__file__), Path(bench_top.__file__), Path(monitor.__file__)],
        build,
        waves,
        metadata.version("cocotb"),
        sys.prefix,
    ) as folder:
        if not (folder / "bench_top").exists():
            (folder / "bench_top.v").write_text(to_verilog(bench_top.BenchTop(build), "bench_top"))
            (folder / "bench_top.vlt").write_text(VISIBLE)
            arguments = [*FLAGS, "--no-public-flat-rw", str(folder / "bench_top.vlt")]
            runner.build(
                sources=[folder / "bench_top.v"],
                hdl_toplevel="bench_top",
                build_dir=folder,
                build_args=arguments,
                waves=waves,
            )
    runner.test(
        f"xcsfpga_sim.benches.{bench}",
        "bench_top",
        hdl_toplevel_lang="verilog",
        build_dir=folder,
        test_dir=Path.cwd(),
        results_xml=str(Path.cwd() / "results.xml"),
        plusargs=[f"+flavour={flavour}"],
        seed=1,
        # cocotb would rewrite the assertions in every file, and Numba cannot compile its own so.
        extra_env={"COCOTB_REWRITE_ASSERTION_FILES": "*/benches/*.py"},
        waves=waves,
        test_filter=only or None,
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3] == "1", sys.argv[4])
