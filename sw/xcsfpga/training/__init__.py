"""Running XCS jobs on a device."""

from xcsfpga.training.job import Job, Progress, Result
from xcsfpga.training.loop import Callback, Run, accuracy, run, train

__all__ = ["Callback", "Job", "Progress", "Result", "Run", "accuracy", "run", "train"]
