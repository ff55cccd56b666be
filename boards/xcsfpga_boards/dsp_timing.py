"""The longest path of a routed iCE40 design, with its multipliers counted.

nextpnr takes every pin of a multiplier for a register with a delay of 0.1 ns, whatever its mode.
So this times the design again from the delays that nextpnr writes as SDF, with the multipliers'
own put in. Those are the slowest of their kind, over all modes, in IceStorm's timings_up5k.txt.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

from xcsfpga.errors import ToolError

# In picoseconds.
MULTIPLY_AND_ADD = 11_300  # from A or B to any output
ADD = 5_300  # from any other input to any output
INPUT_SETUP = 2_700  # from an input to its own register
INNER_SETUP = 6_600  # from any input to any register inside
REGISTERED_OUTPUT = 4_900
# The tables have no mode with only the inputs registered. In the nearest that they have, a
# register before the logic adds 0.5 ns.
INNER_REGISTER = 1_000

Pin = tuple[str, str]  # the cell, and its port
CLOCK: Pin = ("", "clock edge")
END: Pin = ("", "setup")
_DELAY = r"\(\d+:\d+:(\d+)\)"
_RECORD = re.compile(
    rf"\(INSTANCE (.*)\)|\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) {_DELAY}"
    rf"|\(IOPATH (\S+) (\S+) {_DELAY}|\(SETUPHOLD \(\w+ (\S+)\) \(\w+ \S+\) {_DELAY}"
)
_CLOCK_PORT = re.compile(r"[RW]?CLK|CLOCK|(IN|OUT)PUT_CLK")


def multipliers(netlist: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """The parameters of each multiplier in nextpnr's routed netlist, by the cell's name."""
    return {
        name: {key: int(bits, 2) for key, bits in cell["parameters"].items()}
        for module in netlist["modules"].values()
        for name, cell in module["cells"].items()
        if cell["type"] == "ICESTORM_DSP"
    }


def longest_path_ps(sdf: str, modes: Mapping[str, Mapping[str, int]]) -> int:
    """From register to register in one clock domain. With no `modes`, it is nextpnr's figure."""
    delays = _read_delays(sdf)
    for cell, mode in modes.items():
        _time_multiplier(delays, cell, mode)
    arrivals = {CLOCK: 0}
    for pin in TopologicalSorter(delays).static_order():
        sources = delays.get(pin, {}).items()
        if times := [arrivals[each] + delay for each, delay in sources if each in arrivals]:
            arrivals[pin] = max(times)
    return arrivals[END]


def _read_delays(sdf: str) -> dict[Pin, dict[Pin, int]]:
    """For each pin, the delay from each pin that drives it."""
    delays, cell = defaultdict[Pin, dict[Pin, int]](dict), ""
    for record in _RECORD.finditer(sdf.replace("\\", "")):
        match [group for group in record.groups() if group is not None]:
            case [instance]:
                cell = instance
            case [source_cell, source, sink_cell, sink, delay]:
                delays[sink_cell, sink][source_cell, source] = int(delay)
            case [source, sink, delay]:
                start = CLOCK if _CLOCK_PORT.fullmatch(source) else (cell, source)
                delays[cell, sink][start] = int(delay)
            case [port, delay]:
                delays[END][cell, port] = int(delay)
    return delays


def _time_multiplier(delays: dict[Pin, dict[Pin, int]], cell: str, mode: Mapping[str, int]) -> None:
    inputs = [pin for pin in delays[END] if pin[0] == cell]
    outputs = [pin for pin in delays if pin[0] == cell and CLOCK in delays[pin]]
    if not outputs:
        raise ToolError(f"nextpnr's SDF file does not describe the multiplier {cell}.")
    partial_products = "TOP_8x8_MULT_REG", "BOT_8x8_MULT_REG", "PIPELINE_16x16_MULT_REG1"
    pipelined = all(map(mode.get, partial_products)) or mode.get("PIPELINE_16x16_MULT_REG2")
    accumulates = mode.get("TOPOUTPUT_SELECT") == mode.get("BOTOUTPUT_SELECT") == 1

    passing = {CLOCK: INNER_REGISTER + MULTIPLY_AND_ADD}
    for pin in inputs:
        port = pin[1].partition("_")[0]
        factor, latched = port in ("A", "B"), mode.get(f"{port}_REG") or "HOLD" in port
        delays[END][pin] = INPUT_SETUP if latched else INNER_SETUP
        if not (latched or (factor and pipelined)):
            passing[pin] = MULTIPLY_AND_ADD if factor else ADD
    for pin in outputs:
        registered = accumulates and pin[1].startswith("O_")  # the carries never are
        delays[pin] = {CLOCK: REGISTERED_OUTPUT} if registered else passing
