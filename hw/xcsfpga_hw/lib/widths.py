"""The width of every field and port. A name has the same width wherever it is used."""

from functools import cache

from xcsfpga import formats, protocol
from xcsfpga_hw.build import Build

LOG_BITS = 9
_RATE_BITS = formats.POINTS_FIELDS[-1].bits


@cache
def widths(build: Build) -> dict[str, int]:
    capacity = build.capacity
    fields = build.register_fields + build.row_fields + protocol.FEED_FIELDS + formats.AGENT_FIELDS
    fields += (
        *formats.SUPERVISED_FIELDS,
        *formats.POINTS_FIELDS,
        formats.ROULETTE_FIELD,
        *protocol.window_fields(capacity, build.longest_window or 2),
        *protocol.FLASH_FIELDS,
    )
    lane_bits = (build.lanes - 1).bit_length()
    groups = {
        "byte byte_in byte_out damaged generation": 8,
        "move": 3,
        "slot index host_row": capacity.slot_bits,
        # These have a part for each shard.
        "first stop oldest": build.shards * build.ring_bits,
        "stamped_below": build.shards * capacity.slot_bits,
        "parent_0 parent_1 freed_0 freed_1 merge_slot_0 merge_slot_1": capacity.slot_bits,
        "situation care_0 care_1 mask_0 mask_1 swap recalled_value": capacity.inputs,
        "label rival child_action highest_action": capacity.action_bits,
        "inputs_in_use": capacity.inputs.bit_length(),
        "phase voting freed": 2,
        "enters": LOG_BITS if build.roulette else 2,
        "flash_status": (len(protocol.FlashStatus) - 1).bit_length(),
        # Without episodes a reward is all or nothing.
        "reward": formats.PAYOFF_BITS if build.multi_step else 1,
        "payoff": formats.PAYOFF_BITS,
        "penalty": formats.PENALTY_BITS,
        "log_numerosity log_error": LOG_BITS,
        "log_sum": formats.PENALTY_BITS + 1,
        # These have no bits at all in a build without supervised learning.
        "wrong safe experienced_0 experienced_1": int(build.supervised),
        "guide": formats.GUIDE_BITS * build.supervised,
        # Signed, in the units of a point's fraction.
        "change": formats.PAYOFF_BITS
        + 1
        + _RATE_BITS
        - formats.POINTS_RATE_BITS
        + formats.POINTS_FRACTION,
        "count rows_in_use place": 16,
        "lanes": build.lanes // build.shards,
        "page": capacity.slot_bits - lane_bits,
    }
    return {
        **{field.name: field.bits for field in fields},
        **{name: bits for names, bits in groups.items() for name in names.split()},
    }
