"""GENERATE MATCH SET and GENERATE ACTION SET, and the index that makes them fast."""

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.reference.compiled import compiled, trailing_zeros
from xcsfpga.reference.learner import CHUNK_BITS, CHUNK_VALUES, Learner


@compiled
def _chunk(words: Words, chunk: int) -> int:
    position = chunk * CHUNK_BITS
    return np.int64(words[position >> 6] >> np.uint64(position & 63)) & (CHUNK_VALUES - 1)  # type: ignore[return-value]


@compiled
def index_rule(learner: Learner, slot: int) -> None:
    page, lane = slot >> 6, np.uint64(slot & 63)
    bit = np.uint64(1) << lane
    for chunk in range(len(learner.accepts) // CHUNK_VALUES):
        care, value = _chunk(learner.care[slot], chunk), _chunk(learner.value[slot], chunk)
        for inputs in range(CHUNK_VALUES):
            row = learner.accepts[chunk * CHUNK_VALUES + inputs]
            row[page] = row[page] & ~bit | np.uint64(inputs & care == value) << lane
    learner.proposes[learner.rules[slot].action, page] |= bit


@compiled
def unindex_rule(learner: Learner, slot: int) -> None:
    bit = np.uint64(1) << np.uint64(slot & 63)
    learner.proposes[learner.rules[slot].action, slot >> 6] &= ~bit


@compiled
def index_population(learner: Learner) -> None:
    for slot in range(len(learner.rules)):
        if learner.rules[slot].numerosity:
            index_rule(learner, slot)


@compiled
def generate_match_set(learner: Learner, situation: Words) -> None:
    """Set the bit in `hits` of every slot whose condition matches, free slots included."""
    hits, accepts = learner.hits, learner.accepts
    pages = (learner.registers[0].slots_used + 63) >> 6
    last = len(accepts) // CHUNK_VALUES - 1
    for page in range(pages):
        hits[page] = ~np.uint64(0)
    # Four rows at a time: a pass over `hits` costs more than repeating the last row does.
    for first in range(0, last + 1, 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = accepts[first * CHUNK_VALUES + _chunk(situation, first)]
        b = accepts[second * CHUNK_VALUES + _chunk(situation, second)]
        c = accepts[third * CHUNK_VALUES + _chunk(situation, third)]
        d = accepts[fourth * CHUNK_VALUES + _chunk(situation, fourth)]
        for page in range(pages):
            hits[page] &= a[page] & b[page] & c[page] & d[page]


@compiled
def generate_action_set(learner: Learner, action: int) -> int:
    """List the match set's rules for `action` in `action_set`, in slot order. Give their number."""
    count = 0
    for page in range((learner.registers[0].slots_used + 63) >> 6):
        hits = learner.hits[page] & learner.proposes[action, page]
        while hits:
            learner.action_set[count] = page * 64 + trailing_zeros(hits)
            count += 1
            hits &= hits - np.uint64(1)
    return count
