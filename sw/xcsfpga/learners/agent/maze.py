"""The woods and mazes of the XCS literature. Importing this registers `xcsfpga/NAME-v0`."""

from itertools import count
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from xcsfpga.errors import InputError

Cell = tuple[int, int]

# O and Q are rocks, and F and G are food. A map's edges wrap around.
MAPS = {
    "Woods1": """
        .....
        .....
        OOF..
        OOO..
        OOO..
    """,
    "Woods2": """
        ..............................
        .QQF..QQF..OQF..QQG..OQG..OQF.
        .OOO..QOO..OQO..OOQ..QQO..QQQ.
        .OOQ..OQQ..OQQ..QQO..OOO..QQO.
        ..............................
        ..............................
        .QOF..QOG..QOF..OOF..OOG..QOG.
        .QQO..QOO..OOO..OQO..QQO..QOO.
        .QQQ..OOO..OQO..QOQ..QOQ..OQO.
        ..............................
        ..............................
        .QOG..QOF..OOG..OQF..OOG..OOF.
        .OOQ..OQQ..QQO..OQQ..QQO..OQQ.
        .QQO..OOO..OQO..OOQ..OQQ..QQQ.
        ..............................
    """,
    "Maze4": """
        OOOOOOOO
        O..O..FO
        OO..O..O
        OO.O..OO
        O......O
        OO.O...O
        O....O.O
        OOOOOOOO
    """,
    "Maze5": """
        OOOOOOOOO
        O......FO
        O..O.OO.O
        O.O.....O
        O...OO..O
        O.O.O..OO
        O.O..O..O
        O.....O.O
        OOOOOOOOO
    """,
    "Maze6": """
        OOOOOOOOO
        O.....OFO
        O..O.OO.O
        O.O.....O
        O...OO..O
        O.O.O..OO
        O.O.....O
        O.....O.O
        OOOOOOOOO
    """,
}
# Clockwise from north, as (rows, columns).
MOVES = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
FREE, FOOD = ".", "FG"
TWO_BITS = {".": (0, 0), "O": (1, 0), "F": (1, 1)}
# The last bit says nothing that matters, which is what Woods2 is for.
THREE_BITS = {".": (0, 0, 0), "O": (0, 1, 0), "Q": (0, 1, 1), "F": (1, 1, 0), "G": (1, 1, 1)}
MAX_STEPS = 50


class Maze(gymnasium.Env[Any, Any]):
    """Eight moves, and a few bits for each neighbour. Food pays 1 and ends the episode.

    It starts in a random free cell, or at `options["start"]`.
    """

    def __init__(self, name: str) -> None:
        self._rows = MAPS[name].split()
        self._codes = TWO_BITS if set("".join(self._rows)) <= set(TWO_BITS) else THREE_BITS
        self.observation_space = spaces.MultiBinary(len(self._codes[FREE]) * len(MOVES))
        self.action_space = spaces.Discrete(len(MOVES))
        self.free_cells = tuple(
            (r, c) for r, row in enumerate(self._rows) for c, cell in enumerate(row) if cell == FREE
        )
        self._at = self.free_cells[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        start = (options or {}).get("start")
        if start is None:
            start = self.free_cells[self.np_random.integers(len(self.free_cells))]
        elif tuple(start) not in self.free_cells:
            raise InputError(f"The start must be the (row, column) of a free cell, not {start}.")
        self._at = start[0], start[1]
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        ahead = self._neighbours(self._at)[action]
        fed = self._content(ahead) in FOOD
        if fed or self._content(ahead) == FREE:
            self._at = ahead
        return self._observation(), float(fed), fed, False, {}

    def optimal_steps(self) -> float:
        """The mean, over the free cells, of the fewest steps to food."""
        left, total = set(self.free_cells), 0
        reached = {c for at in left for c in self._neighbours(at) if self._content(c) in FOOD}
        for steps in count(1):
            reached = {cell for at in reached for cell in self._neighbours(at)} & left
            if not reached:
                break
            left -= reached
            total += steps * len(reached)
        return total / len(self.free_cells)

    def _neighbours(self, at: Cell) -> list[Cell]:
        height, width = len(self._rows), len(self._rows[0])
        return [((at[0] + down) % height, (at[1] + right) % width) for down, right in MOVES]

    def _content(self, cell: Cell) -> str:
        return self._rows[cell[0]][cell[1]]

    def _observation(self) -> Any:
        codes = (self._codes[self._content(cell)] for cell in self._neighbours(self._at))
        return np.array([bit for code in codes for bit in code], np.int8)


for _name in MAPS:
    gymnasium.register(
        f"xcsfpga/{_name}-v0",
        f"{__name__}:Maze",
        max_episode_steps=MAX_STEPS,
        kwargs={"name": _name},
    )
