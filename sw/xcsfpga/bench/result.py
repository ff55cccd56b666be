"""One line of the speed benchmark."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass
class Result:
    problem: str
    learner: str
    steps: int  # of one core
    steps_per_second: float  # summed over the cores; for gateware, as if they never waited for data
    seconds_to_solve: float | None
    predictions_per_second: float
    prediction_seconds: float
    cores: int = 1  # each learns a run of its own
    shortened: bool = False  # whether it stopped before the problem's default steps
    # Only for gateware, whose figures are simulated cycles at the preset's clock.
    clock_mhz: float | None = None
    cycles_per_step: float | None = None
    harness_cycles_per_step: float | None = None
    end_to_end: dict[str, float] = field(default_factory=dict)  # steps a second, by feed
    best_feed: str | None = None
    equals_cpu: bool | None = None

    @property
    def headline(self) -> float:
        """The steps a second that a user gets: for gateware, end to end with its best feed."""
        return self.end_to_end[self.best_feed] if self.best_feed else self.steps_per_second

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"headline_steps_per_second": self.headline}
