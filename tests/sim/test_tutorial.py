"""The tutorial's commands run, and print what it shows."""

import re
import shlex
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"


def steps():
    """Each command's arguments or block of Python, and the lines that the page shows after it."""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if kind == "python":
            yield block, []
        for step in block.split("$ xcsfpga ")[1:]:
            command, *shown = step.splitlines()
            yield shlex.split(command), [line for line in shown if line != "..."]


def test_the_tutorial_can_be_followed(run, spawn, tmp_path):
    port = None
    for command, shown in steps():
        if isinstance(command, str):
            exec(command, {})
        elif "emulate" in command:
            port = spawn(*command).stdout.readline().strip()
        else:
            printed = run(*(port if word == "PORT" else word for word in command)).out
            assert [line for line in shown if line not in printed.splitlines()] == []
    assert {"pulled.json", "later.png", "pump.h", "pump.v"} <= {p.name for p in tmp_path.iterdir()}
