"""Maze4 (Lanzi). Importing this registers it as `xcsfpga/Maze4-v0`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

MAZE4 = (
    "OOOOOOOO",
    "O**O**FO",
    "OO**O**O",
    "OO*O**OO",
    "O******O",
    "OO*O***O",
    "O****O*O",
    "OOOOOOOO",
)
# Clockwise from north, as (rows, columns).
MOVES = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
CELL_BITS = {"*": (0, 0), "O": (1, 0), "F": (1, 1)}
FREE_CELLS = tuple(
    (r, c) for r, row in enumerate(MAZE4) for c, cell in enumerate(row) if cell == "*"
)


class Maze4(gymnasium.Env[Any, Any]):
    """Eight moves, and two bits for each neighbour. The food pays 1 and ends the episode.

    It starts in a random free cell, or at `options["start"]`.
    """

    def __init__(self) -> None:
        self.observation_space = spaces.MultiBinary(2 * len(MOVES))
        self.action_space = spaces.Discrete(len(MOVES))
        self._at = FREE_CELLS[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._at = (options or {}).get("start") or FREE_CELLS[
            self.np_random.integers(len(FREE_CELLS))
        ]
        return self._senses(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if (cell := self._beside(MOVES[action])) != "O":
            self._at = self._at[0] + MOVES[action][0], self._at[1] + MOVES[action][1]
        return self._senses(), float(cell == "F"), cell == "F", False, {}

    def _beside(self, move: tuple[int, int]) -> str:
        return MAZE4[self._at[0] + move[0]][self._at[1] + move[1]]

    def _senses(self) -> Any:
        return np.array([bit for move in MOVES for bit in CELL_BITS[self._beside(move)]], np.int8)


gymnasium.register("xcsfpga/Maze4-v0", f"{__name__}:Maze4", max_episode_steps=50)
