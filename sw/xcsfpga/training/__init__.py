"""Running XCS jobs on a device."""

from xcsfpga.training.loop import Job, Run, Watcher, accuracy, train

__all__ = ["Job", "Run", "Watcher", "accuracy", "train"]
