"""What a model keeps of its training rows: each class's count, and a bounded sample of bits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import word_count
from xcsfpga.errors import InputError
from xcsfpga.formats import SCRAMBLE_FINAL_SHIFT, SCRAMBLE_OFFSET, SCRAMBLE_ROUNDS
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples

SAMPLE_ROWS = 20_000
# A class keeps this many rows however rare it is.
FEWEST_OF_A_CLASS = 50
MOST_WAITING = 256


@dataclass(frozen=True, eq=False)
class Window:
    """Which rows are kept depends only on their numbers and labels, not on how they arrived.

    A regressor's labels are its targets, in their own unit.
    """

    counts: tuple[int, ...]
    _numbers: NDArray[np.uint64]  # of the kept rows, among all that were seen
    _samples: Samples
    _waiting: tuple[Samples, ...] = ()  # later rows, sifted only when they are needed or many

    @classmethod
    def empty(cls, schema: Schema) -> Self:
        samples = Samples(
            np.empty((0, word_count(schema.inputs)), np.uint64), np.empty(0, np.int32)
        )
        return cls((0,) * schema.actions, np.empty(0, np.uint64), samples)

    def plus(self, new: Samples) -> Self:
        counts = self._class_counts(new.labels) + self.counts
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
            for label in np.flatnonzero(self._class_counts(labels[kept]) < FEWEST_OF_A_CLASS):
                kept[order[labels[order] == label][:FEWEST_OF_A_CLASS]] = True
            numbers, situations, labels = numbers[kept], situations[kept], labels[kept]
        return numbers, Samples(situations, labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.counts, *self._kept)

    @property
    def rows_each_stands_for(self) -> NDArray[np.float64]:
        """For each class, the rows that were seen for each one that is kept."""
        return np.asarray(self.counts / np.maximum(self._class_counts(self.samples.labels), 1))

    def _class_counts(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        classes = len(self.counts)
        return np.bincount(labels, minlength=classes) if classes > 1 else np.array([len(labels)])

    def to_plain(self) -> dict[str, Any]:
        return {
            "counts": list(self.counts),
            "numbers": self._kept[0].tolist(),
            "bits": self.samples.situations.ravel().tolist(),
            "labels": self.samples.labels.tolist(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], schema: Schema) -> Self:
        labels = np.array(plain["labels"], float if schema.scale else np.int32)
        bits = np.array(plain["bits"], np.uint64).reshape(len(labels), word_count(schema.inputs))
        numbers = np.array(plain["numbers"], np.uint64)
        window = cls(tuple(plain["counts"]), numbers, Samples(bits, labels))
        kept = window._class_counts(labels)
        if len(numbers) != len(labels) or len(kept) != schema.actions or any(kept > window.counts):
            raise InputError("The kept rows disagree with their counts.")
        return window


def _lot(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A row's place in the queue to be kept: SplitMix64's scrambling of its number."""
    mixed = numbers + np.uint64(SCRAMBLE_OFFSET)
    for shift, factor in SCRAMBLE_ROUNDS:
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(mixed ^ mixed >> np.uint64(SCRAMBLE_FINAL_SHIFT))
