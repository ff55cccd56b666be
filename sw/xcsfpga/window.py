"""A stream's window: its recent rows, and what steers their rehearsal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xcsfpga.bits import Integers, Words, word_count
from xcsfpga.errors import InputError
from xcsfpga.formats import (
    COUNT_BITS,
    COUNT_MAX,
    LOSS_MAX,
    MAX_IMBALANCE,
    PAYOFF_MAX,
    SAMPLE_RNG_BITS,
    SCORED_MAX,
    WEIGHT_SHIFT,
)

FIRST_RNG = 0x2545F4914F6CDD1D
# With so many rows to start from, no class seems rare by chance.
FIRST_COUNT = 32


@dataclass(frozen=True)
class Window:
    """A class's weight is held as its count: the higher that is, the less its rows are rehearsed.

    With an `imbalance` the counts follow the stream, and else they are fixed.
    """

    situations: tuple[int, ...] = ()  # oldest first
    labels: tuple[int, ...] = ()
    rows_seen: int = 0
    scored: int = 0
    recent_loss: int = 0
    usual_loss: int = 0
    imbalance: int = 0
    class_counts: tuple[int, ...] = ()  # empty if the classes weigh the same
    rng: int = FIRST_RNG

    @property
    def loss(self) -> float | None:
        return mean_loss(self.scored, self.usual_loss)

    def check(self, inputs: int, actions: int) -> None:
        classes = actions if actions > 1 else 0
        for values, limit in (
            (self.situations, 1 << inputs),
            (self.labels, classes or PAYOFF_MAX + 1),
            (self.class_counts, COUNT_MAX + 1),
            ((self.recent_loss, self.usual_loss), LOSS_MAX + 1),
            ((self.scored,), SCORED_MAX + 1),
            ((self.imbalance,), MAX_IMBALANCE + 1 if classes else 1),
            ((self.rng - 1, self.rows_seen), (1 << SAMPLE_RNG_BITS) - 1),
        ):
            if values and not 0 <= min(values) <= max(values) < limit:
                raise InputError("The window holds a value that is out of range.")
        if len(self.situations) != len(self.labels) or len(self.class_counts) > classes:
            raise InputError("The window's rows or counts do not fit together.")

    def rows(self, inputs: int) -> tuple[Words, Integers]:
        size = 8 * word_count(inputs)
        data = bytearray().join(each.to_bytes(size, "little") for each in self.situations)
        situations = np.frombuffer(data, np.uint64).reshape(-1, size // 8)
        return situations, np.array(self.labels, np.int32)

    def with_rows(self, situations: Words, labels: Integers) -> Self:
        data, size = situations.tobytes(), 8 * situations.shape[1]
        numbers = (
            int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)
        )
        return replace(self, situations=tuple(numbers), labels=tuple(labels.tolist()))

    def plus(self, situations: Words, labels: Integers, most: int) -> Self:
        """With these rows too, as they are stored without rehearsals."""
        if not most:
            return self
        new = self.with_rows(situations[-most:], labels[-most:])
        return replace(
            self,
            situations=self.situations + new.situations,
            labels=self.labels + new.labels,
            rows_seen=self.rows_seen + len(labels),
        ).latest(most)

    def latest(self, rows: int) -> Self:
        first = max(len(self.labels) - rows, 0)
        return replace(self, situations=self.situations[first:], labels=self.labels[first:])

    def with_class_weights(
        self, actions: int, fixed: Sequence[float], imbalance: int, seen: Sequence[int]
    ) -> Self:
        if not imbalance:
            lightest = min((weight for weight in fixed if weight), default=1)
            fewest = -(-COUNT_MAX >> WEIGHT_SHIFT)
            counts = [w and max(round(COUNT_MAX * lightest / w), fewest) for w in fixed]
        elif len(seen):
            scale = COUNT_MAX / max(*seen, COUNT_MAX)
            counts = [max(round(rows * scale), 1) for rows in seen]
        else:
            counts = list(self.class_counts) if self.imbalance else []
            counts += [FIRST_COUNT] * (actions - len(counts))
        return replace(self, imbalance=imbalance, class_counts=tuple(map(int, counts)))

    def count_kept(self, labels: Integers) -> int:
        """How many of these rows are not dropped for having a weight of 0."""
        dropped = [label for label, count in enumerate(self.class_counts) if not count]
        return len(labels) - int(np.isin(labels, dropped).sum())

    def counts(self, actions: int) -> tuple[int, ...]:
        """One for every class."""
        unweighted = FIRST_COUNT if self.imbalance else COUNT_MAX
        return self.class_counts + (unweighted,) * (actions - len(self.class_counts))

    def registers(self, actions: int) -> dict[str, int]:
        return {
            "window_rows": len(self.labels),
            "scored": self.scored,
            "recent_loss": self.recent_loss,
            "usual_loss": self.usual_loss,
            "imbalance": self.imbalance,
            "class_counts": packed_counts(self.counts(actions)),
            "sample_rng": self.rng,
        }

    def with_registers(self, registers: Mapping[str, int], actions: int, new_rows: int) -> Self:
        counts = (registers["class_counts"] >> COUNT_BITS * n & COUNT_MAX for n in range(actions))
        return replace(
            self,
            rows_seen=self.rows_seen + new_rows,
            scored=registers["scored"],
            recent_loss=registers["recent_loss"],
            usual_loss=registers["usual_loss"],
            class_counts=tuple(counts) if self.imbalance else self.class_counts,
            rng=registers["sample_rng"],
        )


NO_WINDOW = Window()


def packed_counts(counts: Sequence[int]) -> int:
    return sum(count << COUNT_BITS * n for n, count in enumerate(counts))


def mean_loss(scored: int, usual_loss: int) -> float | None:
    """The share of wrong predictions, or a regressor's error as a share of its range."""
    return usual_loss / LOSS_MAX if scored else None
