import pytest

from xcsfpga_boards.floorplan import place_blocks


def places(cores, each):
    cells = {
        f"top.handler_{core}.core.bank_{n}": {"type": "DP16KD", "attributes": {}}
        for core in range(cores)
        for n in range(each)
    }
    place_blocks(cells)
    return [cell["attributes"].get("BEL") for cell in cells.values()]


@pytest.mark.parametrize(("cores", "each"), [(2, 104), (3, 52), (4, 44), (6, 34), (16, 12)])
def test_every_block_gets_a_place_of_its_own(cores, each):
    assert len(set(places(cores, each)) - {None}) == cores * each


@pytest.mark.parametrize(("cores", "each"), [(1, 20), (6, 35)])
def test_one_core_or_one_too_big_is_left_to_nextpnr(cores, each):
    assert set(places(cores, each)) == {None}
