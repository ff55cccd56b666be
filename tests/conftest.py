import gc
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from hypothesis import settings

from xcsfpga import cli
from xcsfpga.devices.serial.discovery import find_baud
from xcsfpga_boards.presets import PRESETS
from xcsfpga_sim.board import SimulatedBoard
from xcsfpga_sim.simulator import simulator
from xcsfpga_sim.verilator import require_verilator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell's background job starts with Ctrl-C ignored, and hands that on to the programs it runs.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-simulator", action="store_true", help="Skip the tests that need one.")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, as many tests wait for a board."""
    return os.cpu_count() + 1


def pytest_collection_finish():
    """Spare the garbage collector from searching the libraries again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def forget_baud_rates():
    """The next test's board may get the same pseudo-terminal."""
    find_baud.cache_clear()


@pytest.fixture(autouse=True)
def no_simulator(request, monkeypatch):
    if request.config.getoption("--no-simulator"):
        monkeypatch.setattr(
            "xcsfpga_sim.simulator.compiled", lambda *_, **__: pytest.skip("It needs a simulator.")
        )


@pytest.fixture(autouse=True)
def backup_folder(monkeypatch, tmp_path_factory):
    """Keep the tests' backups away from the developer's own."""
    folder = tmp_path_factory.mktemp("backups")
    monkeypatch.setenv("XCSFPGA_BACKUPS", str(folder))
    return folder


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["xcsfpga", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def spawn(tmp_path):
    """Start the command line as a process of its own."""
    with ExitStack() as stack:

        def spawn(*arguments):
            command = [sys.executable, "-m", "xcsfpga", *map(str, arguments)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, text=True, **pipes)
            )
            stack.callback(process.kill)
            return process

        yield spawn


@pytest.fixture
def simulate():
    """Start a simulated board, by default an iCEBreaker, and by default piped."""
    with ExitStack() as stack:

        def simulate(build=PRESETS["icebreaker"].build, piped=True, **options):
            board = SimulatedBoard(simulator(build), build, piped=piped, **options)
            return stack.enter_context(board)

        yield simulate


@pytest.fixture(scope="session")
def cc():
    """Compile C99, with any warning as an error. A fetched Verilator brings a compiler."""
    program = shutil.which("cc") or next(require_verilator().program.parent.glob("*-cc"))
    strict = "-std=c99 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -O2 -fPIC"

    def cc(*arguments, alone=False):
        no_library = "-ffreestanding -fno-stack-protector -nostdlib -shared -Wl,--no-undefined"
        subprocess.run(
            [program, *strict.split(), *no_library.split() * alone, *arguments], check=True
        )

    return cc
