"""Checking a device's result against the reference's."""

from xcsfpga.errors import XcsfpgaError
from xcsfpga.reference.random_states import first_difference
from xcsfpga.training import loop
from xcsfpga.training.job import Job


class Verification(loop.Callback):
    """Repeats a job on `cpu`. List it before `Checkpoints`, to repeat a resumed job from step 0."""

    def prepare(self, job: Job) -> Job:
        self._job = job
        return job

    def finish(self, run: loop.Run) -> None:
        expected = loop.run(self._job).progress.state
        if difference := first_difference(run.result.progress.state, expected):
            raise XcsfpgaError(
                f"The device disagrees with the reference: {difference}. Run `xcsfpga selftest`."
            )
