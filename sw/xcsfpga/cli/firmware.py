"""The commands that write the C driver, and an image for it."""

from pathlib import Path
from typing import Annotated

import typer

from xcsfpga.cli import console
from xcsfpga.cli.flash_model import Frozen, Rehearsals, SaveEvery, WindowRows
from xcsfpga.cli.gateware import takes_preset
from xcsfpga.cli.models import ModelPath
from xcsfpga.errors import InputError
from xcsfpga_boards.presets import Preset, check_fit

CFile = Annotated[Path, typer.Option("-o", "--output", help="NAME.c. NAME.h is written beside it.")]


def driver(
    folder: Annotated[
        Path, typer.Option("-o", "--output", help="The folder for xcsfpga.c and xcsfpga.h.")
    ] = Path(),
    force: console.Force = False,
) -> None:
    """Write the C99 driver, with which a microcontroller talks to a UART or Wishbone build."""
    from xcsfpga.export.c_driver import write_driver

    write_driver(folder, force=force)
    console.note(f"Wrote {folder / 'xcsfpga.c'} and {folder / 'xcsfpga.h'}.")


@takes_preset
def image(
    preset: Preset,
    model: ModelPath,
    output: CFile,
    frozen: Frozen = False,
    save_every: SaveEvery = 0,
    rehearsals: Rehearsals = None,
    window: WindowRows = None,
    force: console.Force = False,
) -> None:
    """Write what `push` would load as a C array, which the driver loads into this build."""
    from xcsfpga.export.c_image import pack_image, write_image
    from xcsfpga.learners.on_board import Pushable

    pushable = Pushable.read(model)
    pushable.set_rehearsal(rehearsals, window)
    frozen |= not pushable.learns
    state, build = pushable.state(frozen), preset.build
    check_fit(state.device_needs(stream=True), preset.name, build)
    if save_every and not build.persistent:
        raise InputError(f"{preset.name} does not use a flash. Leave out --save-every.")
    packed = pack_image(build, state, pushable.tags, save_every, frozen)
    name = write_image(output, packed, build.capacity, force=force)
    console.note(
        f"Wrote {output} and {output.with_suffix('.h')}. {name}_bytes holds {len(state.rules):,} "
        f"rules in {len(packed):,} bytes, {'frozen' if frozen else 'ready to learn'}."
    )
