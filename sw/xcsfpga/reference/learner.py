"""The model's memories and registers, and their conversion to and from a `LearnerState`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Integers, Words, from_words, to_words, word_count
from xcsfpga.state import STREAMS, LearnerState, Rule

RULE = np.dtype([(field.name, np.int32) for field in formats.number_fields(formats.LARGEST)])
REGISTERS = np.dtype(
    [
        (field.name, np.int64)
        for field in formats.setting_fields(formats.LARGEST) + formats.state_fields(formats.LARGEST)
    ]
)
# The match index looks inputs up two at a time.
CHUNK_BITS = 2
CHUNK_VALUES = 1 << CHUNK_BITS
# Rows of `Learner.masks`: the two children, and the inputs that crossover swaps.
SWAP = 2


class Learner(NamedTuple):
    """All the memory that a step touches."""

    registers: NDArray[Any]  # one REGISTERS record
    rules: NDArray[Any]  # a RULE record for each slot
    care: Words  # [slot, word]
    value: Words
    owners: Integers
    free: Integers
    # The conditions again, with a bit for each slot, so that one AND tests 64 rules.
    accepts: Words  # [chunk * CHUNK_VALUES + the chunk's inputs, page]
    proposes: Words  # [action, page]
    # Scratch space.
    hits: Words
    action_set: Integers
    penalties: Integers
    masks: Words


def from_state(state: LearnerState) -> Learner:
    """A learner whose match index is still empty: see `matching.index_population`."""
    slots, words = state.parameters.population_size, word_count(state.inputs)
    pages = word_count(slots)
    chunks = -(-state.inputs // CHUNK_BITS)
    learner = Learner(
        registers=np.zeros(1, REGISTERS),
        rules=np.zeros(slots, RULE),
        care=np.zeros((slots, words), np.uint64),
        value=np.zeros((slots, words), np.uint64),
        owners=np.zeros(slots, np.int32),
        free=np.zeros(slots, np.int32),
        accepts=np.zeros((chunks * CHUNK_VALUES, pages), np.uint64),
        proposes=np.zeros((state.actions, pages), np.uint64),
        hits=np.zeros(pages, np.uint64),
        action_set=np.zeros(slots, np.int32),
        penalties=np.zeros(slots, np.int32),
        masks=np.zeros((SWAP + 1, words), np.uint64),
    )
    for name, value in state.registers().items():
        learner.registers[name] = value
    for slot, (care, value, *numbers) in state.rules.items():
        learner.care[slot] = to_words(care, state.inputs)
        learner.value[slot] = to_words(value, state.inputs)
        learner.rules[slot] = tuple(numbers)
    learner.owners[: len(state.owners)] = state.owners
    learner.free[: len(state.free)] = state.free
    return learner


def rule_at(learner: Learner, slot: int) -> Rule:
    care, value = from_words(learner.care[slot]), from_words(learner.value[slot])
    return Rule(care, value, *learner.rules[slot].item())


def to_state(learner: Learner, origin: LearnerState) -> LearnerState:
    """The state that a learner made from `origin` has reached."""
    registers = learner.registers[0]
    living = np.flatnonzero(learner.rules["numerosity"]).tolist()
    return replace(
        origin,
        steps=origin.steps + int(registers["time"]) - origin.registers()["time"],
        cursor=int(registers["cursor"]),
        streams={name: int(registers[name]) for name in STREAMS},
        rules={slot: rule_at(learner, slot) for slot in living},
        owners=tuple(learner.owners[: registers["size"]].tolist()),
        free=tuple(learner.free[: registers["free_count"]].tolist()),
    )
