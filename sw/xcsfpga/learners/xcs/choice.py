"""The record of how `fit` chose its settings."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Choice:
    """Each candidate's loss on held-out rows, and the one that was taken."""

    name: str
    settings: dict[str, Any]  # as the estimator takes them
    measure: str  # what the losses are
    held_out_rows: int
    losses: dict[str, float]
    chance: float  # the loss of the classes' shares, or of the mean target
