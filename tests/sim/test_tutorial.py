"""The tutorial's commands run, and print what it shows."""

import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
PROGRAM = [sys.executable, "-m", "xcsfpga"]


def steps():
    """Each command's arguments, and the lines that the page shows after it."""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if kind == "python":
            yield [sys.executable, "-c", block], []
        for step in block.split("$ xcsfpga ")[1:]:
            command, *shown = step.splitlines()
            yield [*PROGRAM, *shlex.split(command)], [line for line in shown if line != "..."]


def test_the_tutorial_can_be_followed(tmp_path):
    board = port = None
    try:
        for command, shown in steps():
            if "emulate" in command:
                board = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
                port = board.stdout.readline().strip()
                continue
            words = [port if word == "PORT" else word for word in command]
            done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
            assert [line for line in shown if line not in done.stdout.splitlines()] == []
    finally:
        if board:
            board.send_signal(signal.SIGINT)
            board.communicate()
    assert {"pulled.json", "later.png", "pump.h", "pump.v"} <= {p.name for p in tmp_path.iterdir()}
