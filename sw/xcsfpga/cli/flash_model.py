"""`xcsfpga push`, `pull` and `save`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console
from xcsfpga.cli.models import ModelPath
from xcsfpga.devices import is_port, open_device
from xcsfpga.devices.board import Board
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_REHEARSALS, MAX_WINDOW
from xcsfpga.storage.documents import document_kind
from xcsfpga.storage.files import check_writable

Frozen = Annotated[
    bool, typer.Option("--frozen", help="Load the rules that predict, and learn no more.")
]
SaveEvery = Annotated[
    int,
    typer.Option(
        min=0,
        max=2**32 - 1,
        help="Have the board save itself after so many rows. Each save wears the flash.",
        show_default="only when asked",
    ),
]
Rehearsals = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=MAX_REHEARSALS,
        help="The steps on recent rows that follow each new row.",
        show_default="the model's",
    ),
]
WindowRows = Annotated[
    int | None,
    typer.Option(
        min=1, max=MAX_WINDOW, help="The most recent rows to keep.", show_default="the model's"
    ),
]


@contextmanager
def _open_board(device: str) -> Iterator[Board]:
    if not is_port(device):
        raise InputError(
            f"{device} keeps nothing once this command ends. Choose auto or a serial port, such as "
            "the one that `xcsfpga emulate ulx3s-85f --flash FILE` prints."
        )
    with open_device(device) as board:
        assert isinstance(board, Board)
        yield board


def push(
    model: ModelPath,
    device: console.Device = "auto",
    frozen: Frozen = False,
    save_every: SaveEvery = 0,
    rehearsals: Rehearsals = None,
    window: WindowRows = None,
) -> None:
    """Load a model onto a board, and store it in the board's flash."""
    from xcsfpga.learners.on_board import Pushable

    pushable = Pushable.read(model)
    pushable.set_rehearsal(rehearsals, window)
    frozen |= not pushable.learns
    state = pushable.state(frozen)
    with _open_board(device) as board:
        pushable.push(board, frozen, save_every)
    kept = "frozen" if frozen else "ready to learn"
    print(f"{board.name} holds {len(state.rules):,} rules, {kept}, and its flash has them.")
    if not frozen and (compact := len(pushable.estimator.rules_)) != len(state.rules):
        console.note(
            f"That is the whole population, since only it can learn. {model} is compact and "
            f"predicts with {compact:,} rules: to load just those, add --frozen."
        )
    console.note(
        "To start without a computer, the board needs its bitstream in flash too: "
        "xcsfpga flash PRESET --to flash"
    )


def pull(
    model: Annotated[Path, typer.Argument(help="The model that was pushed.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The new model file.")],
    device: console.Device = "auto",
    force: console.Force = False,
) -> None:
    """Save what a board has made of a model since it was pushed."""
    from xcsfpga.learners.on_board import Pushable

    check_writable(output, document_kind("model"), force)
    pushable = Pushable.read(model)
    with _open_board(device) as board:
        pulled, steps = pushable.pull(board)
    pulled.save(output, force=force)
    print(f"{output} is {abs(steps):,} steps {'behind' if steps < 0 else 'on from'} {model}.")


def save(device: console.Device = "auto") -> None:
    """Have a board store what it holds now in its flash."""
    with _open_board(device) as board:
        board.save()
    print(f"{board.name} has saved its state.")
