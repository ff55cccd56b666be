"""The C driver in a process of its own, for test_c_driver.py and wishbone_bench.py."""

import enum
import subprocess
from pathlib import Path
from types import SimpleNamespace

from xcsfpga.export.c_driver import write_driver

Result = enum.IntEnum(
    "Result",
    "OK NO_ANSWER WAS_RESET NOT_OPEN WRONG_VERSION WRONG_BUILD NO_MODEL FROZEN BAD_ARGUMENT "
    "NOT_SAVED WRONG_MODEL",
    start=0,
)


def compile_host(cc, folder):
    write_driver(folder)
    # A simulated board on a busy machine may be slow to answer.
    options = "-DXCSFPGA_PATIENCE_MS=100000 -DXCSFPGA_PROBE_MS=60 -fsanitize=address,undefined"
    source, program = Path(__file__).with_suffix(".c"), folder / "driver_host"
    cc(*options.split(), "-O0", "-fno-sanitize-recover", f"-I{folder}", source, "-o", program)
    return program


class Host(subprocess.Popen):
    def __init__(self, program, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command, environment = [program, *map(str, arguments)], {"ASAN_OPTIONS": "detect_leaks=0"}
        super().__init__(command, text=True, bufsize=1, env=environment, **pipes)

    def start(self, command, data=b"", number=0):
        print(command, number, len(bytes(data)), *bytes(data), file=self.stdin)

    @staticmethod
    def parse(line):
        answer = {name: int(value) for name, value in (each.split("=") for each in line.split())}
        return SimpleNamespace(**answer | {"result": Result(answer["result"])})

    def __call__(self, command, data=b"", number=0, expect=Result.OK):
        self.start(command, data, number)
        answer = self.parse(self.stdout.readline())
        assert answer.result == expect
        return answer
