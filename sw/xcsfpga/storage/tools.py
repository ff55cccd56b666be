"""Running other programs."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from xcsfpga.errors import ToolError

SHOWN_LINES = 12


def run_tool(
    command: Sequence[str | Path], folder: Path, environment: Mapping[str, str] | None = None
) -> None:
    """Run a program in `folder`, and keep what it prints in a log there."""
    name = Path(command[0]).name
    log = folder / f"{name}.log"
    with log.open("wb") as output:
        try:
            result = subprocess.run(
                command,
                cwd=folder,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise ToolError(f"Cannot run {name}: {error.strerror}.") from None
    if result.returncode:
        ending = log.read_text(errors="replace").splitlines()[-SHOWN_LINES:]
        raise ToolError("\n".join([f"{name} failed. Its log is {log}, and ends:", *ending]))
