"""Letting callbacks follow an agent's episodes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from xcsfpga.devices.base import Device, Learner
from xcsfpga.errors import InputError
from xcsfpga.learners.agent.runner import EpisodeRunner
from xcsfpga.training import Callback

# A function is called with the agent after each episode.
Follower = Callback | Callable[[Any], object]


@dataclass
class EpisodeRun:
    """What a `Callback` is given in place of a `training.Run`."""

    agent: Any
    device: Device
    runner: EpisodeRunner
    steps: int
    done: bool = False
    index: int = 0

    @property
    def learner(self) -> Learner:
        return self.runner.learner

    @property
    def job(self) -> NoReturn:
        raise InputError("This callback needs a job of samples, and an agent has only episodes.")


class _AfterEachEpisode(Callback):
    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function

    def pause(self, run: Any) -> None:
        self._function(run.agent)

    finish = pause


def checked(followers: Sequence[Follower]) -> list[Callback]:
    if not isinstance(followers, Sequence) or not all(
        isinstance(each, Callback) or (callable(each) and not isinstance(each, type))
        for each in followers
    ):
        raise InputError(f"callbacks must be a list of functions or Callbacks, not {followers!r}.")
    return [each if isinstance(each, Callback) else _AfterEachEpisode(each) for each in followers]


@contextmanager
def following(run: Any, callbacks: Sequence[Callback]) -> Iterator[Callable[[int, bool], None]]:
    """Call what it gives after each episode, with its steps and whether it was the last."""

    def report(steps: int, done: bool) -> None:
        run.steps, run.done = run.steps + steps, done
        for callback in callbacks:
            callback.advance(steps)
            if done or (callback.every and run.steps % callback.every < steps):
                callback.measure(run)
            (callback.finish if done else callback.pause)(run)

    try:
        for callback in callbacks:
            callback.start(run)
            callback.measure(run)
        yield report
    except (Exception, KeyboardInterrupt) as error:
        for callback in callbacks:
            callback.fail(run, error)
        raise
