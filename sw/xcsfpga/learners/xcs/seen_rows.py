"""What a model keeps of its training rows: each class's count, and a bounded sample of bits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import word_count
from xcsfpga.errors import InputError
from xcsfpga.formats import SCRAMBLE_FINAL_SHIFT, SCRAMBLE_OFFSET, SCRAMBLE_ROUNDS
from xcsfpga.sources import Samples

SAMPLE_ROWS = 20_000
# A class keeps this many rows however rare it is.
FEWEST_OF_A_CLASS = 50
MOST_WAITING = 256


@dataclass(frozen=True, eq=False)
class SeenRows:
    """Which rows are kept depends only on their numbers and labels, not on how they arrived."""

    counts: tuple[int, ...]
    _numbers: NDArray[np.uint64]  # of the kept rows, among all that were seen
    _samples: Samples
    _waiting: tuple[Samples, ...] = ()  # later rows, sifted only when they are needed or many

    @classmethod
    def none(cls, inputs: int, classes: int) -> Self:
        samples = Samples(np.empty((0, word_count(inputs)), np.uint64), np.empty(0, np.int32))
        return cls((0,) * classes, np.empty(0, np.uint64), samples)

    def plus(self, new: Samples) -> Self:
        counts = np.bincount(new.labels, minlength=len(self.counts)) + self.counts
        seen = replace(self, counts=tuple(counts.tolist()), _waiting=(*self._waiting, new))
        if max(len(seen._waiting), len(new.labels)) < MOST_WAITING:
            return seen
        return type(self)(seen.counts, *seen._kept)

    @property
    def samples(self) -> Samples:
        return self._kept[1]

    @cached_property
    def _kept(self) -> tuple[NDArray[np.uint64], Samples]:
        situations, labels = map(np.concatenate, zip(self._samples, *self._waiting, strict=True))
        last, waiting = sum(self.counts), len(labels) - len(self._numbers)
        numbers = np.append(self._numbers, np.arange(last - waiting, last, dtype=np.uint64))
        if len(numbers) > SAMPLE_ROWS:
            order = np.argsort(_lot(numbers))
            kept = np.zeros(len(numbers), bool)
            kept[order[:SAMPLE_ROWS]] = True
            for label in np.flatnonzero(
                np.bincount(labels[kept], minlength=len(self.counts)) < FEWEST_OF_A_CLASS
            ):
                kept[order[labels[order] == label][:FEWEST_OF_A_CLASS]] = True
            numbers, situations, labels = numbers[kept], situations[kept], labels[kept]
        return numbers, Samples(situations, labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.counts, *self._kept)

    @property
    def rows_each_stands_for(self) -> NDArray[np.float64]:
        """By class."""
        kept = np.bincount(self.samples.labels, minlength=len(self.counts))
        return np.asarray(np.array(self.counts) / np.maximum(kept, 1))

    def to_plain(self) -> dict[str, Any]:
        return {
            "counts": list(self.counts),
            "numbers": self._kept[0].tolist(),
            "bits": self.samples.situations.ravel().tolist(),
            "labels": self.samples.labels.tolist(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, list[int]], inputs: int, classes: int) -> Self:
        numbers, labels = np.array(plain["numbers"], np.uint64), np.array(plain["labels"], np.int32)
        situations = np.array(plain["bits"], np.uint64).reshape(len(labels), word_count(inputs))
        kept = np.bincount(labels, minlength=classes)
        if len(numbers) != len(labels) or len(kept) != classes or (kept > plain["counts"]).any():
            raise InputError("The kept rows disagree with their counts.")
        return cls(tuple(plain["counts"]), numbers, Samples(situations, labels))


def _lot(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A row's place in the queue to be kept: SplitMix64's scrambling of its number."""
    mixed = numbers + np.uint64(SCRAMBLE_OFFSET)
    for shift, factor in SCRAMBLE_ROUNDS:
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(mixed ^ mixed >> np.uint64(SCRAMBLE_FINAL_SHIFT))
