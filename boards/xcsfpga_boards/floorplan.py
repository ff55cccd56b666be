"""Places for the block RAMs of several cores on an ECP5-85.

Given a region of blocks for each core, nextpnr puts the core's logic beside them. With six cores
that shortens the wiring by about a quarter.
"""

import re
from collections import defaultdict
from typing import Any

# Each row of blocks has 13 groups of 4. The chip's clock spine lies between the 7th and the 8th.
ROWS = (22, 46), (70, 82)
COLUMNS = [
    (4 + 9 * group + 2 * (group > 6) + 2 * block, block)
    for group in range(13)
    for block in range(4)
]


def regions(cores: int) -> list[list[str]]:
    """The blocks of each core: part of two rows, in the upper or the lower half of the chip."""
    width, spare = divmod(len(COLUMNS), -(-cores // len(ROWS)))
    # The spare blocks serve the link, whose logic lies between the left edge and the middle.
    columns = COLUMNS[:width] + COLUMNS[width + spare :]
    return [
        [f"X{x}/Y{y}/EBR{block}" for y in rows for x, block in columns[left : left + width]]
        for left in range(0, len(columns), width)
        for rows in ROWS
    ][:cores]


def place_blocks(cells: dict[str, Any]) -> None:
    """Fix the places of a netlist's block RAMs, if it has several cores and each fits a region."""
    blocks = defaultdict[int, list[str]](list)
    # In order of name, so that the blocks of one memory are neighbours.
    for name in sorted(cells):
        if cells[name]["type"] == "DP16KD" and (core := re.search(r"handler_(\d+)\.", name)):
            blocks[int(core[1])].append(name)
    if len(blocks) < 2:
        return
    pairs = list(zip(blocks.values(), regions(len(blocks)), strict=True))
    if all(len(names) <= len(places) for names, places in pairs):
        for names, places in pairs:
            for name, place in zip(names, places, strict=False):
                cells[name]["attributes"]["BEL"] = place
