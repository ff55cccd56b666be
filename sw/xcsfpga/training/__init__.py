"""Running XCS jobs on a device."""

from xcsfpga.training.loop import Callback, Job, Run, accuracy, train

__all__ = ["Callback", "Job", "Run", "accuracy", "train"]
