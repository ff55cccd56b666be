"""The runs of a sweep, and what is measured in each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from xcsfpga.devices.base import Device
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Problem, Samples, Source
from xcsfpga.storage import documents
from xcsfpga.training import Callback, Job, Run, train
from xcsfpga.training.curves import Point, measure_point
from xcsfpga.training.keys import hashed_parameters

NAMES = (*Parameters.model_fields, "n_steps")
MAX_RUNS = 100_000


@dataclass(frozen=True)
class Trial:
    """One run. Its `key` covers all that decides its record."""

    point: dict[str, Any]
    seed: int
    job: Job
    key: str


@dataclass(frozen=True)
class Record:
    curve: tuple[Point, ...] = ()
    optimal_shares: tuple[float, ...] = ()  # empty if the optimal rules are not known
    steps_to_solve: int | None = None
    population_sha256: str = ""
    seconds: float = 0
    error: str = ""


@dataclass(frozen=True)
class Study:
    source: Source
    test: Samples
    points: int  # on each curve
    chosen: Mapping[str, Any] = field(default_factory=dict)  # in place of the source's defaults

    def trials(
        self, grid: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any], seeds: int
    ) -> list[Trial]:
        """Every run, checked before any starts."""
        runs = seeds * math.prod(map(len, grid.values()))
        if not 1 <= runs <= MAX_RUNS:
            raise InputError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {runs:,}.")
        about = [
            self.source.digest(),
            documents.checksum([part.tolist() for part in self.test]),
            self.points,
        ]
        trials = []
        for values in product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            settings = {**self.chosen, **fixed, **point}
            changes = {name: value for name, value in settings.items() if name != "n_steps"}
            parameters, usual_steps = self.source.usual_settings(changes)
            parameters.warn_of_unused({**fixed, **point})
            steps = settings.get("n_steps", usual_steps)
            if type(steps) is not int:
                raise InputError(f"n_steps must be a whole number, not {steps!r}.")
            for seed in range(seeds):
                key = documents.checksum([about, hashed_parameters(parameters), steps, seed])[:20]
                trials.append(
                    Trial(point, seed, Job.new(self.source, parameters, steps, seed), key)
                )
        return trials

    def run(self, trials: Sequence[Trial], device: Device) -> Iterator[tuple[Trial, Record]]:
        """Yield each trial as it ends. They share the device's cores."""
        for steps in dict.fromkeys(trial.job.last_step for trial in trials):
            alike = [trial for trial in trials if trial.job.last_step == steps]
            recorder = _Recorder(self, max(steps // self.points, 1))
            for run in train([trial.job for trial in alike], device, [recorder]):
                yield alike[run.index], recorder.record(run)


@dataclass
class _Recorder(Callback):
    study: Study
    every: int
    curves: dict[int, list[Point]] = field(default_factory=dict)
    shares: dict[int, list[float]] = field(default_factory=dict)

    def measure(self, run: Run) -> None:
        self.curves.setdefault(run.index, []).append(
            measure_point(run, self.study.test, self.study.source)
        )
        source = self.study.source
        if isinstance(source, Problem) and (optimal := source.optimal_rules()):
            held = optimal & run.learner.conditions()
            self.shares.setdefault(run.index, []).append(len(held) / len(optimal))

    def record(self, run: Run) -> Record:
        curve, source = self.curves.pop(run.index), self.study.source
        goal = source.solved_at if isinstance(source, Problem) else 1
        solved = next((point.steps for point in curve if point.accuracy >= goal), None)
        digest = run.learner.state().population_sha256()
        return Record(
            tuple(curve), tuple(self.shares.pop(run.index, ())), solved, digest, run.seconds
        )
