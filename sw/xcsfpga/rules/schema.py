"""What a model's rules are about: the cuts that they test, and the target that they predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.rules.clause import Label
from xcsfpga.rules.payoff_scale import PayoffScale


@dataclass(frozen=True)
class Schema:
    encoder: Encoder
    target: str
    classes: tuple[Label, ...] = ()  # none if the target is a number
    scale: PayoffScale | None = None  # if it is a number
    graded: bool = False  # a right class may have a low payoff, so no rule speaks against its class

    @property
    def inputs(self) -> int:
        return len(self.encoder.cuts)

    @property
    def actions(self) -> int:
        """A stream that has shown only one class has an action to spare."""
        return 1 if self.scale else max(len(self.classes), 2)

    def encode(self, X: Any) -> Words:
        from xcsfpga.encoding.plain_row import encode_plain_row
        from xcsfpga.io.reading import read_table

        encoder = self.encoder
        if (situations := encode_plain_row(encoder, X)) is not None:
            return situations
        return encoder.encode(read_table(X, encoder.columns, encoder.used_columns).values)

    def labels(self, targets: NDArray[Any]) -> Integers:
        """What a device learns from: the numbers of classes as they are, and numbers as payoffs."""
        return self.scale.payoffs(targets) if self.scale else targets

    def class_of(self, labels: NDArray[Any]) -> Integers:
        """All numbers count as one class."""
        return np.zeros(len(labels), np.int32) if self.scale else labels
