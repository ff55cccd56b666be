from hypothesis import given
from hypothesis import strategies as st

from xcsfpga.devices.serial import sparse


@given(st.integers(1, 20), st.lists(st.sampled_from([0, 0, 0, 1, 255]), min_size=20))
def test_rows_come_back_whole_and_a_cut_short_one_gives_nothing(size, cells):
    rows = bytes(cells[: len(cells) // size * size])
    squeezed = sparse.squeeze(rows, size)
    assert sparse.expand(squeezed, size) == rows
    assert len(squeezed) == sparse.longest(len(rows) // size, size) - rows.count(0)
    assert sparse.expand(squeezed[:-1], size) != rows
