"""Places for the block RAMs of a design that nearly fills an ECP5-85 with them.

nextpnr scatters them, as it gives each in turn the nearest place that is still free. With blocks
that work together side by side, the wiring is about a third shorter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from xcsfpga.reference.compiled import allocating
from xcsfpga_boards.floorplan import COLUMNS, ROWS

PLACES = [(x, y, block) for rows in ROWS for y in rows for x, block in COLUMNS]
# With fewer blocks than this, nextpnr's own places give as fast a clock.
CROWDED = 0.9 * len(PLACES)
# A net with more pins, such as the clock, reaches every part of the chip anyway.
MOST_PINS = 300
# One long wire harms the clock more than two of half its length.
LENGTH_POWER = 1.5
# Costs are whole numbers, so that the last digits of a machine's arithmetic seldom matter.
MEAN_PULL, MEAN_LENGTH = 1000, 1000
SWAPS, HOTTEST, COLDEST = 30_000_000, 0.2, 0.001

Matrix = NDArray[np.int64]


def place_crowded_blocks(cells: dict[str, Any], swaps: int = SWAPS) -> None:
    """Fix the places of a netlist's block RAMs. If they do not fit, nextpnr will say so."""
    blocks = sorted(name for name, cell in cells.items() if cell["type"] == "DP16KD")
    if not CROWDED < len(blocks) <= len(PLACES):
        return
    names = [*blocks, *sorted(cells.keys() - set(blocks))]
    pulls = np.pad(
        _pulls([cells[name] for name in names], len(blocks)), (0, len(PLACES) - len(blocks))
    )
    points = np.array(PLACES)[:, :2]
    lengths = cdist(points, points, "cityblock") ** LENGTH_POWER
    places = _anneal(
        np.rint(pulls * MEAN_PULL * len(blocks) / (pulls.sum() or 1)).astype(np.int64),
        np.rint(lengths * MEAN_LENGTH / lengths.mean()).astype(np.int64),
        swaps,
    )
    for name, place in zip(blocks, places, strict=False):
        cells[name]["attributes"]["BEL"] = "X{}/Y{}/EBR{}".format(*PLACES[place])


def _pulls(cells: list[Any], blocks: int) -> NDArray[np.float64]:
    """How hard each two of the first cells pull together, if nets are springs and the rest is free.

    That is the Schur complement of the netlist's Laplacian.
    """
    pins = {
        (number, net)
        for number, cell in enumerate(cells)
        for port in cell["connections"].values()
        for net in port
        if isinstance(net, int)
    }
    rows, columns = np.array(sorted(pins)).T
    nets = sparse.csc_array((np.ones(len(pins)), (rows, columns)))
    sizes = nets.sum(axis=0)
    kept = (sizes > 1) & (sizes < MOST_PINS)
    springs = nets[:, kept] @ sparse.diags_array(sizes[kept] ** -0.5)
    whole = laplacian(sparse.block_array([[None, springs], [springs.T, None]])).tocsc()
    # A weak anchor holds the logic that no block is connected to.
    free = whole[blocks:, blocks:] + 1e-6 * sparse.eye_array(whole.shape[0] - blocks)
    solver = splu(free.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    ties = whole[blocks:, :blocks]
    pulls: NDArray[np.float64] = ties.T @ solver.solve(ties.toarray())
    np.fill_diagonal(pulls, 0)
    return pulls


@allocating
def _anneal(pulls: Matrix, lengths: Matrix, swaps: int) -> Matrix:
    """Each block's place, for a low sum of pull × length. SciPy's solvers end a fifth higher."""
    np.random.seed(0)
    count = len(pulls)
    places, apart = np.arange(count), lengths.copy()
    for swap in range(swaps):
        heat = MEAN_PULL * MEAN_LENGTH * HOTTEST * (COLDEST / HOTTEST) ** (swap / swaps)
        a, b = np.random.randint(count), np.random.randint(count)
        rise = 2 * pulls[a, b] * apart[a, b]
        for other in range(count):
            rise += (pulls[a, other] - pulls[b, other]) * (apart[b, other] - apart[a, other])
        if rise < -heat * np.log(np.random.random()):
            places[a], places[b] = places[b], places[a]
            for other in range(count):
                apart[a, other] = apart[other, a] = lengths[places[a], places[other]]
                apart[b, other] = apart[other, b] = lengths[places[b], places[other]]
    return places
