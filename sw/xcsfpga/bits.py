"""Inputs and conditions packed in 64-bit words: input i is bit i % 64 of word i // 64."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Words = NDArray[np.uint64]
Integers = NDArray[np.int32]


def word_count(bits: int) -> int:
    return (bits + 63) // 64


def pack_rows(rows: ArrayLike) -> Words:
    """Pack a (rows, inputs) array of 0 and 1."""
    bits = np.asarray(rows, dtype=bool)
    packed = np.zeros((len(bits), 8 * word_count(bits.shape[1])), np.uint8)
    packed[:, : (bits.shape[1] + 7) // 8] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack_rows(words: Words, inputs: int) -> NDArray[np.uint8]:
    as_bytes = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, count=inputs, bitorder="little")


def to_words(value: int, inputs: int) -> Words:
    return np.frombuffer(value.to_bytes(8 * word_count(inputs), "little"), np.uint64).copy()


def to_rows(values: Iterable[int], inputs: int) -> Words:
    """Many at once, as [value, word]."""
    size = 8 * word_count(inputs)
    packed = bytearray().join([value.to_bytes(size, "little") for value in values])
    return np.frombuffer(packed, np.uint64).reshape(-1, size // 8)


def from_rows(rows: Words) -> list[int]:
    values = rows[:, 0].astype(object)
    for word in range(1, rows.shape[1]):
        values |= rows[:, word].astype(object) << 64 * word
    return list(values)


def from_words(words: Words) -> int:
    return int.from_bytes(words.tobytes(), "little")
