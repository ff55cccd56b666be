"""The reference's memories and registers, and their conversion to and from a `LearnerState`."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Integers, Words, from_rows, to_rows, word_count
from xcsfpga.state import RNGS, LearnerState, Rule, guide_of, pending_children
from xcsfpga.window import Window

RULE = np.dtype([(field.name, np.int32) for field in formats.number_fields(formats.LARGEST)])
REGISTERS = np.dtype(
    [
        (field.name, np.int64)
        for field in (
            *formats.setting_fields(formats.LARGEST),
            *formats.state_fields(formats.LARGEST),
            *formats.SUPERVISED_FIELDS,
            *formats.POINTS_FIELDS,
            formats.ROULETTE_FIELD,
            *formats.STEERING_FIELDS,
            formats.fallback_field(formats.LARGEST),
        )
    ]
)
PENDING = np.dtype([(field.name, np.int32) for field in formats.pending_fields(formats.LARGEST)])
# The match index looks up a few inputs at a time: more, if a situation is longer than a word.
NARROW_CHUNK_BITS, WIDE_CHUNK_BITS = 2, 4
# A page's hits are listed so many at a time, which may write beyond the last.
LISTED_AT_ONCE = 4
# Rows of `Memory.masks`: the two children, and the inputs that crossover swaps.
SWAP = 2


class Memory(NamedTuple):
    """All the memory that a step touches."""

    registers: NDArray[Any]  # one REGISTERS record
    rules: NDArray[Any]  # a RULE record for each slot
    care: Words  # [slot, word]
    value: Words
    micro_slots: Integers  # the slot of each micro-classifier
    free: Integers  # a stack of slots
    pending: NDArray[Any]  # a ring of PENDING records
    guide: Integers  # [input]
    # The conditions again, with a bit for each slot, so that one AND tests 64 rules. A pending
    # rule is not among them.
    accepts: Words  # [chunk, the chunk's inputs, page]
    proposes: Words  # [action, page], and then a row for any action
    # Scratch space.
    hits: Words
    action_set: Integers
    penalties: Integers
    scores: NDArray[np.int64]  # [action]
    masks: Words
    tests: Integers


def from_state(state: LearnerState) -> Memory:
    """The match index is left empty: see `matching.index_population`."""
    slots, words = state.needs.slots, word_count(state.inputs)
    pages = word_count(slots)
    chunk_bits = NARROW_CHUNK_BITS if words == 1 else WIDE_CHUNK_BITS
    chunks = -(-state.inputs // chunk_bits)
    memory = Memory(
        registers=np.zeros(1, REGISTERS),
        rules=np.zeros(slots, RULE),
        care=np.zeros((slots, words), np.uint64),
        value=np.zeros((slots, words), np.uint64),
        micro_slots=np.zeros(slots, np.int32),
        free=np.zeros(slots, np.int32),
        pending=np.zeros(formats.PENDING_ENTRIES, PENDING),
        guide=np.array(state.guide or [0] * state.inputs, np.int32),
        accepts=np.full((chunks, 1 << chunk_bits, pages), ~np.uint64(0)),
        proposes=np.zeros((state.actions + 1, pages), np.uint64),
        hits=np.zeros(pages, np.uint64),
        action_set=np.zeros(slots + LISTED_AT_ONCE, np.int32),
        penalties=np.zeros(slots, np.int32),
        scores=np.zeros(state.actions, np.int64),
        masks=np.zeros((SWAP + 1, words), np.uint64),
        tests=np.zeros(formats.MAX_TESTS, np.int32),
    )
    registers = state.registers()
    memory.registers[0] = tuple(registers[name] for name in REGISTERS.names or ())
    stored = state.rules | state.pending_rules
    used, rules = list(stored), stored.values()
    memory.care[used] = to_rows([rule.care for rule in rules], state.inputs)
    memory.value[used] = to_rows([rule.value for rule in rules], state.inputs)
    memory.rules[used] = np.array([rule[2:] for rule in rules], RULE)
    memory.micro_slots[: len(state.micro_slots)] = state.micro_slots
    memory.free[: len(state.free)] = state.free
    for number, entry in enumerate(state.pending_ring()):
        memory.pending[number] = tuple(entry.values())
    return memory


def rules_at(memory: Memory, slots: list[int]) -> dict[int, Rule]:
    numbers = (memory.rules[name][slots].tolist() for name in RULE.names or ())
    rules = map(Rule, from_rows(memory.care[slots]), from_rows(memory.value[slots]), *numbers)
    return dict(zip(slots, rules, strict=True))


def rule_at(memory: Memory, slot: int) -> Rule:
    return rules_at(memory, [slot])[slot]


def to_state(memory: Memory, origin: LearnerState, window: Window) -> LearnerState:
    """The state that a memory made from `origin` has reached."""
    registers = _as_dict(memory.registers[0])
    living = np.flatnonzero(memory.rules["numerosity"]).tolist()
    return replace(
        origin,
        window=window,
        steps=origin.steps + registers["time"] - origin.learning_registers()["time"],
        cursor=registers["cursor"],
        rngs={name: registers[name] for name in RNGS},
        rules=rules_at(memory, living),
        micro_slots=tuple(memory.micro_slots[: registers["size"]].tolist()),
        free=tuple(memory.free[: registers["free_count"]].tolist()),
        guide=guide_of(memory.guide.tolist()),
        pending=pending_children(
            registers, [_as_dict(entry) for entry in memory.pending], partial(rule_at, memory)
        ),
    )


def _as_dict(record: Any) -> dict[str, int]:
    return dict(zip(record.dtype.names, record.item(), strict=True))
