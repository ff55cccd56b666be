"""The woods and mazes of the XCS literature. Importing this registers `xcsfpga/NAME-v0`."""

from collections.abc import Sequence
from statistics import fmean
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
    "Woods14": """
        OOOOOOOOOOOOOO
        OO...OOOO.OO.O
        O.OOO.OO.O.O.O
        O.OOO.O.OOO.OO
        OFOOO.OO.OOOOO
        OOOOOO..OOOOOO
        OOOOOOOOOOOOOO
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

    `name` is one of MAPS. A `map` of one's own is text, or a list of rows. An episode starts in a
    random free cell, or at `options["start"]`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        name: str | None = None,
        render_mode: str | None = None,
        *,
        map: str | Sequence[str] | None = None,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise InputError(f"A maze's render_mode is None or 'ansi', not {render_mode!r}.")
        self.render_mode, self._rows = render_mode, _rows(name if map is None else map)
        codes = TWO_BITS if set("".join(self._rows)) <= set(TWO_BITS) else THREE_BITS
        self.observation_space = spaces.MultiBinary(len(codes[FREE]) * len(MOVES))
        self.action_space = spaces.Discrete(len(MOVES))
        height, width = len(self._rows), len(self._rows[0])
        self._content = {(r, c): self._rows[r][c] for r in range(height) for c in range(width)}
        self._neighbours = {
            (r, c): [((r + down) % height, (c + right) % width) for down, right in MOVES]
            for r, c in self._content
        }
        self._views = {
            at: np.array([codes[self._content[cell]] for cell in around], np.int8).ravel()
            for at, around in self._neighbours.items()
        }
        self.free_cells = tuple(at for at, content in self._content.items() if content == FREE)
        self._distances = self._steps_to_food()
        if cut_off := [at for at in self.free_cells if at not in self._distances]:
            raise InputError(f"No food can be reached from the map's (row, column) {cut_off[0]}.")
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
        return self._views[self._at].copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(MOVES):
            raise InputError(f"A maze's actions are 0 to {len(MOVES) - 1}, not {action!r}.")
        ahead = self._neighbours[self._at][action]
        fed = self._content[ahead] in FOOD
        if fed or self._content[ahead] == FREE:
            self._at = ahead
        return self._views[self._at].copy(), float(fed), fed, False, {}

    def render(self) -> Any:
        """The map as text, with * for the agent."""
        rows, (r, c) = list(self._rows), self._at
        rows[r] = f"{rows[r][:c]}*{rows[r][c + 1 :]}"
        return "\n".join(rows) if self.render_mode else None

    def optimal_steps(self) -> float:
        """The mean, over the free cells, of the fewest steps to food."""
        return fmean(self._distances[at] for at in self.free_cells)

    def _steps_to_food(self) -> dict[Cell, int]:
        distances = {at: 0 for at, content in self._content.items() if content in FOOD}
        queue = list(distances)
        for at in queue:
            for cell in self._neighbours[at]:
                if self._content[cell] == FREE and cell not in distances:
                    distances[cell] = distances[at] + 1
                    queue.append(cell)
        return distances


def _rows(given: Any) -> list[str]:
    """The checked rows of a map, or of the maze with this name."""
    rows = MAPS.get(given, given).split() if isinstance(given, str) else given
    if not isinstance(rows, Sequence) or not all(isinstance(row, str) for row in rows):
        raise InputError(f"A maze needs a map, as text or a list of rows, not {given!r}.")
    used = set("".join(rows))
    if unknown := sorted(used - set(THREE_BITS)):
        raise InputError(
            f"The map has {unknown[0]!r}. Draw it with . for a free cell, O or Q for a rock and "
            f"F or G for food, or name one of {', '.join(MAPS)}."
        )
    if FREE not in used or not used & set(FOOD):
        raise InputError("A map needs a free cell (.) and food (F).")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(f"The map's row {number} has {len(row)} cells, not {len(rows[0])}.")
    return list(rows)


gymnasium.register("xcsfpga/Maze-v0", f"{__name__}:Maze", max_episode_steps=MAX_STEPS)
for _name in MAPS:
    gymnasium.register(
        f"xcsfpga/{_name}-v0",
        f"{__name__}:Maze",
        max_episode_steps=MAX_STEPS,
        kwargs={"name": _name},
    )
