"""A row as whole numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.errors import InputError
from xcsfpga.export.fields import check_fields, fields_of
from xcsfpga.io.column import Column


def field_for(thresholds, bits=16, whole=False):
    cuts = [Cut(0, ">", float(each)) for each in thresholds]
    [field] = fields_of(Encoder((Column("x", "number", whole=whole),), tuple(cuts)), bits)
    return field, cuts


@given(st.lists(st.floats(-1e4, 1e4).map(lambda x: round(x, 4)), min_size=1, max_size=9))
def test_a_threshold_fails_its_cut_and_a_value_past_the_blur_passes(thresholds):
    field, cuts = field_for(thresholds)
    for cut in cuts:
        lowest = field.passing(cut).low
        assert field.of(cut.value) < lowest <= field.of(cut.value + 1.01 * field.blur + 1e-9)
    assert field.blur < 1 / field.scale


def test_thresholds_with_few_digits_are_kept_all_but_exactly():
    field, _ = field_for([2.45, 4.85, 5.05])
    assert (field.bits, field.scale) == (16, 100) and field.blur < 1e-5


@pytest.mark.parametrize(
    ("thresholds", "bits", "offset"),
    [
        ([3.5, 900], 16, 0),
        ([-7.5, 20], 16, -32768),
        ([1e6 + 0.5, 1.01e6], 16, 1e6),
        ([0, 1e9], 30, 0),
    ],
)
def test_whole_numbers_go_in_as_they_are(thresholds, bits, offset):
    field, cuts = field_for(thresholds, whole=True)
    assert (field.bits, field.scale, field.offset) == (bits, 1, offset)
    for cut in cuts:
        values = np.floor(cut.value) + np.arange(-2, 3)
        assert [field.of(each) >= field.passing(cut).low for each in values] == list(
            values > cut.value
        )


def test_thresholds_that_no_field_can_part_are_refused():
    with pytest.raises(InputError, match="logarithm"):
        check_fields(field_for([1e-20, 2e-20, 1e20])[:1])
