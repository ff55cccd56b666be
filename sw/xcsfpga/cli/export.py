"""`xcsfpga export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from xcsfpga.cli import console
from xcsfpga.cli.gateware import Folder, SystemTools
from xcsfpga.cli.models import ModelPath
from xcsfpga.errors import InputError
from xcsfpga.learners.registry import load
from xcsfpga_boards.custom import custom_preset

MANY_RULES = 500


def export(
    model: ModelPath,
    output: Annotated[
        Path, typer.Option("-o", "--output", help="NAME.c for C, or NAME.v for Verilog.")
    ],
    bits: Annotated[int, typer.Option(help="The bits of a number's integer field.")] = 16,
    report: Annotated[
        str | None,
        typer.Option(
            metavar="PRESET", help="Route the Verilog on this board's chip, for its area and Fmax."
        ),
    ] = None,
    folder: Folder = Path("build"),
    system_tools: SystemTools = False,
    as_json: console.Json = False,
    force: console.Force = False,
) -> None:
    """Write a trained model as C for any processor, or as Verilog that takes a row a clock."""
    if output.suffix not in (".c", ".v"):
        raise InputError(f"The output must be a C file, NAME.c, or Verilog, NAME.v: not {output}.")
    if output.suffix == ".v":
        found = _verilog(load(model), output, bits, force)
        if report:
            found |= _report(load(model), bits, report, folder / output.stem, system_tools)
    elif report:
        raise InputError("--report is for Verilog. Name the output NAME.v.")
    else:
        found = _c(load(model), output, bits, force)
    if as_json:
        console.print_json(found)
    elif report:
        print(
            f"{found['luts']:,} LUTs, an Fmax of {found['fmax_mhz']:g} MHz on {report}, "
            f"and {found['latency']} cycles of latency"
        )


def _advise_on_size(model: Any, cost: str) -> None:
    if len(model.rules_) > MANY_RULES and hasattr(model, "compact"):
        console.note(
            f"Its {len(model.rules_):,} rules take {cost}. A compact model has a few dozen: "
            "train with --set compact=true."
        )


def _c(model: Any, output: Path, bits: int, force: bool) -> dict[str, Any]:
    from xcsfpga.export.c_model import export_model

    name, size, fields = export_model(model, output, bits=bits, force=force)
    cost = f"about {size:,} bytes of flash"
    console.note(f"Wrote {output} and {output.with_suffix('.h')}: {cost}. Call {name}_predict.")
    _advise_on_size(model, cost)
    columns = [
        {
            "name": f.column.name,
            "bits": f.bits,
            "scale": f.scale,
            "offset": f.offset,
            "blur": f.blur,
        }
        for f in fields
    ]
    return {"classes": model.rules_.classes, "columns": columns, "flash_bytes": size}


def _verilog(model: Any, output: Path, bits: int, force: bool) -> dict[str, Any]:
    from xcsfpga.export import verilog_model
    from xcsfpga.export.exportable import exportable_rules

    name, rules = verilog_model.module_name(output), exportable_rules(model)
    cost = f"roughly {int(float(f'{verilog_model.estimated_luts(rules):.2g}')):,} LUTs"
    _advise_on_size(model, cost)
    design = verilog_model.hard_wired(model, bits)
    testbench = verilog_model.export_verilog(design, output, force)
    console.note(
        f"Wrote the module {name} to {output}, and its testbench to {testbench}. It takes {cost} "
        f"and {design.latency} cycles. The comment at its top gives the bits of a row."
    )
    return verilog_model.interface(design)


def _report(model: Any, bits: int, preset: str, folder: Path, system: bool) -> dict[str, Any]:
    from xcsfpga.export.verilog_model import hard_wired
    from xcsfpga_boards.unit_synthesis import synthesise_unit

    found = synthesise_unit(hard_wired(model, bits), custom_preset(preset), folder, system)
    return {"luts": found.luts, "fmax_mhz": found.fmax_mhz, "cells": found.cells}
