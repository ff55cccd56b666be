"""Learning from a source with graded payoffs.

No feed carries a payoff for each action. So each step is an episode of one move: the device picks a
random action, and the host pays it. On a board that costs two round trips a step.
"""

import numpy as np

from xcsfpga import formats
from xcsfpga.devices.base import Device, OnSteps, Policy
from xcsfpga.errors import InputError
from xcsfpga.formats import PAYOFF_MAX, SAMPLE_RNG_BITS, Phase
from xcsfpga.parameters import chance
from xcsfpga.state import seed_rng
from xcsfpga.training.job import Job

BATCH = 512


class GradedTeacher:
    """Starts a learner on a core, shows it the job's samples, and pays for its actions."""

    def __init__(self, device: Device, job: Job, core: int) -> None:
        self._source = job.sampler.source
        if job.sampler.feed:
            raise InputError(f"No feed carries the payoffs of {self._source.name}. Leave it out.")
        explore_rng, self._rng = divmod(job.sampler.rng, 1 << SAMPLE_RNG_BITS)
        explore_rng = explore_rng or seed_rng(self._rng, "explore_stream", formats.RNG_BITS)
        self.learner = device.start(job.state, Policy(0, chance(1), explore_rng), core)

    def advance(self, steps: int, progress: OnSteps) -> None:
        for done in range(0, steps, BATCH):
            samples, self._rng = self._source.draw(self._rng, min(BATCH, steps - done))
            payoffs = np.rint(self._source.payoffs(samples) * PAYOFF_MAX).astype(int).tolist()
            for situation, by_action in zip(samples.situations, payoffs, strict=True):
                action = self.learner.observe(Phase.BEGIN, situation, 0)
                self.learner.observe(Phase.TERMINATE, situation, by_action[action])
            progress(len(payoffs))

    def rng_state(self) -> int:
        """Two states in one number: the samples' in the low bits, and the actions' above them."""
        return self.learner.rng_state() << SAMPLE_RNG_BITS | self._rng
