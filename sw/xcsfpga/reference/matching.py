"""GENERATE MATCH SET and GENERATE ACTION SET, and the index that makes them fast."""

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.reference.compiled import compiled, trailing_zeros
from xcsfpga.reference.memory import CHUNK_BITS, CHUNK_VALUES, Memory


@compiled
def _chunk(words: Words, chunk: int) -> int:
    position = chunk * CHUNK_BITS
    return np.int64(words[position >> 6] >> np.uint64(position & 63)) & (CHUNK_VALUES - 1)  # type: ignore[return-value]


@compiled
def index_rule(memory: Memory, slot: int) -> None:
    page, lane = slot >> 6, np.uint64(slot & 63)
    bit = np.uint64(1) << lane
    for chunk in range(len(memory.accepts) // CHUNK_VALUES):
        care, value = _chunk(memory.care[slot], chunk), _chunk(memory.value[slot], chunk)
        for inputs in range(CHUNK_VALUES):
            row = memory.accepts[chunk * CHUNK_VALUES + inputs]
            row[page] = row[page] & ~bit | np.uint64(inputs & care == value) << lane
    memory.proposes[memory.rules[slot].action, page] |= bit
    memory.proposes[len(memory.proposes) - 1, page] |= bit


@compiled
def unindex_rule(memory: Memory, slot: int) -> None:
    bit = np.uint64(1) << np.uint64(slot & 63)
    memory.proposes[memory.rules[slot].action, slot >> 6] &= ~bit
    memory.proposes[len(memory.proposes) - 1, slot >> 6] &= ~bit


@compiled
def index_population(memory: Memory) -> None:
    for slot in range(len(memory.rules)):
        if memory.rules[slot].numerosity:
            index_rule(memory, slot)


@compiled
def generate_match_set(memory: Memory, situation: Words) -> None:
    """Set the bit in `hits` of every slot whose condition matches, free slots included."""
    hits, accepts = memory.hits, memory.accepts
    pages = (memory.registers[0].slots_used + 63) >> 6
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
def generate_action_set(memory: Memory, action: int) -> int:
    """List the match set's rules for `action` in `action_set`, in slot order. Give their number."""
    count = 0
    for page in range((memory.registers[0].slots_used + 63) >> 6):
        hits = memory.hits[page] & memory.proposes[action, page]
        while hits:
            memory.action_set[count] = page * 64 + trailing_zeros(hits)
            count += 1
            hits &= hits - np.uint64(1)
    return count


@compiled
def list_match_set(memory: Memory) -> int:
    """The same, whatever the rules' actions."""
    return generate_action_set(memory, len(memory.proposes) - 1)
