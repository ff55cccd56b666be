from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.errors import XcsfpgaError
from xcsfpga_sim.benches.bench_top import FLAVOURS
from xcsfpga_sim.benches.running import BENCHES, run_bench


def main(
    flavour: Annotated[str, typer.Argument(help=" or ".join(FLAVOURS))],
    bench: Annotated[str, typer.Argument(help=", ".join(BENCHES))],
    only: Annotated[str, typer.Option(help="Run the tests whose names match this pattern.")] = "",
    waves: Annotated[bool, typer.Option("--waves", help="Write dump.vcd.")] = False,
) -> None:
    """Run one cocotb bench."""
    if flavour not in FLAVOURS or bench not in BENCHES:
        raise typer.BadParameter("There is no such flavour or bench. See --help.")
    folder = Path("build/benches", f"{flavour}-{bench}").absolute()
    try:
        print(f"{run_bench(flavour, bench, folder, waves, only)} passed. The files are in {folder}")
    except XcsfpgaError as error:
        raise SystemExit(str(error)) from None


typer.run(main)
