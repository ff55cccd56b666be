"""GENERATE MATCH SET and GENERATE ACTION SET, and the index that makes them fast."""

import numpy as np

from xcsfpga.bits import Words
from xcsfpga.reference.compiled import compiled, count_ones, trailing_zeros
from xcsfpga.reference.memory import LISTED_AT_ONCE, NARROW_CHUNK_BITS, WIDE_CHUNK_BITS, Memory


@compiled
def _chunk(words: Words, chunk: int, bits: int) -> int:
    position = chunk * bits
    return np.int64(words[position >> 6] >> np.uint64(position & 63)) & (1 << bits) - 1  # type: ignore[return-value]


@compiled
def _write_chunk(memory: Memory, slot: int, chunk: int, bits: int, tests: bool) -> None:
    """With no `tests`, the slot accepts whatever the chunk holds."""
    page, lane = slot >> 6, np.uint64(slot & 63)
    care = _chunk(memory.care[slot], chunk, bits) * tests
    value = _chunk(memory.value[slot], chunk, bits) * tests
    for inputs in range(1 << bits):
        others = memory.accepts[chunk, inputs, page] & ~(np.uint64(1) << lane)
        memory.accepts[chunk, inputs, page] = others | np.uint64(inputs & care == value) << lane


@compiled
def _write_tested_chunks(memory: Memory, slot: int, tests: bool) -> None:
    """A wide rule tests few chunks. In the others its slot accepts all, as a free slot does."""
    for word in range(memory.care.shape[1]):
        left = memory.care[slot, word]
        while left:
            chunk = trailing_zeros(left) // WIDE_CHUNK_BITS
            left &= ~(np.uint64((1 << WIDE_CHUNK_BITS) - 1) << np.uint64(chunk * WIDE_CHUNK_BITS))
            _write_chunk(memory, slot, word * 64 // WIDE_CHUNK_BITS + chunk, WIDE_CHUNK_BITS, tests)


@compiled
def index_rule(memory: Memory, slot: int) -> None:
    if memory.care.shape[1] > 1:
        _write_tested_chunks(memory, slot, True)
    else:
        for chunk in range(len(memory.accepts)):
            _write_chunk(memory, slot, chunk, NARROW_CHUNK_BITS, True)
    bit = np.uint64(1) << np.uint64(slot & 63)
    memory.proposes[memory.rules[slot].action, slot >> 6] |= bit
    memory.proposes[len(memory.proposes) - 1, slot >> 6] |= bit


@compiled
def unindex_rule(memory: Memory, slot: int) -> None:
    if memory.care.shape[1] > 1:
        _write_tested_chunks(memory, slot, False)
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
    last, bits = len(accepts) - 1, WIDE_CHUNK_BITS if len(situation) > 1 else NARROW_CHUNK_BITS
    for page in range(pages):
        hits[page] = ~np.uint64(0)
    # Four rows at a time: a pass over `hits` costs more than repeating the last row does.
    for first in range(0, last + 1, 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = accepts[first, _chunk(situation, first, bits)]
        b = accepts[second, _chunk(situation, second, bits)]
        c = accepts[third, _chunk(situation, third, bits)]
        d = accepts[fourth, _chunk(situation, fourth, bits)]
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
    """The same, whatever the rules' actions.

    Most pages have a few hits. To list some that are not there costs less than to ask each time.
    """
    count, living = 0, memory.proposes[len(memory.proposes) - 1]
    for page in range((memory.registers[0].slots_used + 63) >> 6):
        hits, place = memory.hits[page] & living[page], count
        count += count_ones(hits)
        while True:
            for _ in range(LISTED_AT_ONCE):
                lane = trailing_zeros(hits | np.uint64(1) << np.uint64(63))
                memory.action_set[np.uint32(place)] = page * 64 + lane
                hits, place = hits & hits - np.uint64(1), place + 1
            if not hits:
                break
    return count
