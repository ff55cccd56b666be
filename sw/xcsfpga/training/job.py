"""What goes into training, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from xcsfpga import formats
from xcsfpga.devices.base import Feed, Residence, Sampler
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import Needs
from xcsfpga.sources import Source
from xcsfpga.state import LearnerState, seed_rng
from xcsfpga.training.deferred import Deferred, resolved


@dataclass(frozen=True)
class Progress:
    """How far a run has come: all that it needs to go on. Checkpoints and models both hold one."""

    state: LearnerState
    sample_rng: int


@dataclass(frozen=True)
class Job:
    """A learner, and the step count at which it is done."""

    state: LearnerState
    sampler: Sampler
    last_step: int

    @classmethod
    def new(
        cls,
        source: Source,
        parameters: Parameters | None = None,
        steps: int | None = None,
        seed: int = 0,
        feed: Feed | None = None,
    ) -> Self:
        """A job from an empty population. The source's defaults fill in what is left out."""
        chosen = {"learning": parameters.learning} if parameters else {}
        defaults, default_steps = source.usual_settings(chosen)
        steps = default_steps if steps is None else steps
        if steps < 1:
            raise InputError(f"The number of steps must be 1 or more, not {steps}.")
        state = LearnerState.empty(source.inputs, source.actions, parameters or defaults, seed)
        rng = seed_rng(seed, "sample_stream", formats.SAMPLE_RNG_BITS)
        return cls(state, Sampler(source, rng, feed), steps)

    @property
    def needs(self) -> Needs:
        return self.state.device_needs(multi_step=self.sampler.source.graded)

    @property
    def progress(self) -> Progress:
        return Progress(self.state, self.sampler.rng)

    def resumed(self, progress: Progress) -> Self:
        """The same job, from that point on."""
        sampler = replace(self.sampler, rng=progress.sample_rng)
        return replace(self, state=progress.state, sampler=sampler)


@dataclass(frozen=True)
class Result:
    """A finished job. `seconds` and `counters` cover learning alone, since it was last resumed."""

    _progress: Progress | Deferred[Progress]
    device: str
    steps_taken: int
    seconds: float
    feed: Feed | None
    clock_hz: int | None
    counters: Mapping[str, int]
    residence: Residence | None = None

    @property
    def progress(self) -> Progress:
        return resolved(self._progress)
