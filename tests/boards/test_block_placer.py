from itertools import count, pairwise

import numpy as np
import pytest

from xcsfpga_boards.block_placer import PLACES, place_crowded_blocks


def netlist(groups, each):
    """The blocks of a group share a register. Their names do not show the group."""
    nets, cells = count(2), {}
    for group in range(groups):
        wires = [next(nets) for _ in range(each)]
        cells[f"register_{group}"] = {"type": "TRELLIS_FF", "connections": {"DI": [*wires, "0"]}}
        for n, wire in enumerate(wires):
            block = {"type": "DP16KD", "connections": {"DO": [wire]}, "attributes": {}}
            cells[f"block_{n}_{group}"] = block
    return cells


def places(groups, each):
    place_crowded_blocks(cells := netlist(groups, each), swaps=1_000_000)
    names = ((f"block_{n}_{group}" for n in range(each)) for group in range(groups))
    return [[cells[name]["attributes"].get("BEL") for name in group] for group in names]


def test_a_full_chips_blocks_each_get_a_place_beside_those_that_they_work_with():
    points = {"X{}/Y{}/EBR{}".format(*place): np.array(place[:2]) for place in PLACES}
    groups = places(26, 8)
    assert {place for group in groups for place in group} == points.keys()
    steps = [abs(points[a] - points[b]).sum() for group in groups for a, b in pairwise(group)]
    # Two places at random are 66 apart on average, and eight in a row 7.
    assert np.mean(steps) < 12
    assert places(26, 8) == groups


@pytest.mark.parametrize(("groups", "each"), [(13, 14), (11, 19)])
def test_fewer_blocks_or_too_many_are_left_to_nextpnr(groups, each):
    assert {place for group in places(groups, each) for place in group} == {None}
