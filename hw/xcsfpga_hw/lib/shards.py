"""Slots are dealt to the shards in turn. Each shard has its own memories and update datapath."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Mux

from xcsfpga_hw.build import Build


def place_of(build: Build, slot: Any) -> Any:
    """A slot's place within its shard."""
    return slot[build.shard_bits :]


def slot_at(build: Build, shard: int, place: Any) -> Any:
    return Cat(Const(shard, build.shard_bits), place)


def is_in(build: Build, shard: int, slot: Any) -> Any:
    return slot[: build.shard_bits] == shard


def of_shard(slot: Any, values: Sequence[Any]) -> Any:
    """Of a value for each shard, that of the slot's."""
    return Mux(slot[0], values[1], values[0]) if len(values) > 1 else values[0]
