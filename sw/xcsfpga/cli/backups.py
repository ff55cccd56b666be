"""`xcsfpga backups` and `xcsfpga restore`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console
from xcsfpga.devices import open_device
from xcsfpga.devices.backups import Backup, backup_folder
from xcsfpga.devices.board import Board
from xcsfpga.errors import InputError
from xcsfpga.formats import FITNESS_MAX, PAYOFF_MAX


def backups(
    file: Annotated[Path | None, typer.Argument(help="Print this backup's rules instead.")] = None,
) -> None:
    """List the populations that were saved from boards before they were replaced."""
    if file:
        state = Backup.read(file).state()
        print("condition action prediction fitness experience numerosity")
        for rule in sorted(state.rules.values(), key=lambda rule: -rule.fitness):
            shares = f"{rule.prediction / PAYOFF_MAX:.3f} {rule.fitness / FITNESS_MAX:.3f}"
            print(
                rule.condition(state.inputs), rule.action, shares, rule.experience, rule.numerosity
            )
        return
    paths = sorted(backup_folder().glob("*.json"), key=lambda path: path.stat().st_mtime)
    if not paths:
        console.note(f"There are no backups in {backup_folder()}.")
    for path in paths:
        try:
            backup = Backup.read(path)
        except InputError as error:
            console.note(str(error))
            continue
        print(
            f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}  {backup.device}  "
            f"{backup.registers['time']:,} steps  {len(backup.rules):,} rules  {path}"
        )


def restore(
    file: Annotated[Path, typer.Argument(help="One of the files that `backups` lists.")],
    device: console.Device = "auto",
    core: Annotated[
        int | None, typer.Option(help="Which core.", show_default="the one that it came from")
    ] = None,
) -> None:
    """Put a backup onto a board."""
    backup = Backup.read(file)
    with open_device(device) as board:
        if not isinstance(board, Board):
            raise InputError("restore loads a board. Choose auto or a serial port.")
        board.load_backup(backup, backup.core if core is None else core)
    print(f"{board.name} holds {len(backup.rules):,} rules again.")
