"""A problem that a user defines with one function, and finding it in the user's file."""

import hashlib
import runpy
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xcsfpga import formats
from xcsfpga.bits import Integers, Words, unpack_rows
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.parameters import Parameters
from xcsfpga.sources.base import Problem, Samples, Settings

# From a (rows, inputs) array of 0 and 1.
Function = Callable[[NDArray[np.int64]], ArrayLike]


class CustomProblem(Problem):
    """Give either `label`, for each row's class, or `payoffs`, for a (rows, actions) array.

    Payoffs run from 0 to 1, and the first action with the highest is the label. Either function
    must give the same answer whenever it sees a row. `settings` are its default parameters.
    """

    def __init__(
        self,
        name: str,
        inputs: int,
        label: Function | None = None,
        *,
        payoffs: Function | None = None,
        actions: int = 2,
        settings: Mapping[str, Any] | None = None,
        steps: int = 50_000,
    ) -> None:
        function = label or payoffs
        if not callable(function) or (label and payoffs):
            raise InputError(f"{name} needs one function: either label or payoffs.")
        for what, count, least, most in (
            ("inputs", inputs, 1, formats.MAX_INPUTS),
            ("actions", actions, 2, formats.MAX_ACTIONS),
        ):
            if not isinstance(count, int) or not least <= count <= most:
                raise InputError(f"{name} must have {least} to {most} {what}, not {count!r}.")
        self.name, self.inputs, self.actions, self.graded = name, inputs, actions, not label
        self._function, self._settings, self._steps = function, dict(settings or {}), steps
        self.learning = Parameters(**self._settings).learning

    def label(self, situations: Words) -> Integers:
        if self.graded:
            return np.asarray(self._payoffs(situations).argmax(axis=1), np.int32)
        labels = self._call(situations, "one label for each row")
        if not (allowed := np.isin(labels, range(self.actions))).all():
            raise InputError(
                f"{self.name} gave the label {labels[~allowed][0]:g}. With actions={self.actions}, "
                f"labels are whole numbers from 0 to {self.actions - 1}."
            )
        return labels.astype(np.int32)

    def payoffs(self, samples: Samples) -> NDArray[np.float64]:
        return self._payoffs(samples.situations) if self.graded else super().payoffs(samples)

    def _payoffs(self, situations: Words) -> NDArray[np.float64]:
        payoffs = self._call(situations, "a payoff for each row and action", self.actions)
        if not (allowed := (payoffs >= 0) & (payoffs <= 1)).all():
            raise InputError(
                f"{self.name} gave the payoff {payoffs[~allowed][0]:g}. They must be 0 to 1."
            )
        return payoffs

    def _call(self, situations: Words, wanted: str, *columns: int) -> NDArray[np.float64]:
        shape = len(situations), *columns
        if not len(situations):
            return np.empty(shape)
        try:
            bits = unpack_rows(situations, self.inputs).astype(np.int64)
            answers = np.asarray(self._function(bits), float)
        except Exception as error:
            raise InputError(f"The function of {self.name} failed: {_describe(error)}") from error
        if answers.shape != shape:
            raise InputError(
                f"{self.name} must give {wanted}, in the shape {shape}, not {answers.shape}."
            )
        return answers

    def digest(self) -> str:
        """A changed function makes another problem, with checkpoints and runs of its own."""
        answers = self.payoffs(self.training_samples(0)).tobytes()
        return f"{self.name} {self.inputs} {hashlib.sha256(answers).hexdigest()}"

    def reinforcement_settings(self) -> Settings:
        defaults = {
            "population_size": min(100 * self.inputs * max(self.actions // 2, 1) + 300, 20_000),
            "p_hash": round(max(1 - 8 / self.inputs, 0.33), 3),
            "mu": round(min(0.8 / self.inputs, 0.04), 4),
        }
        return Parameters(**defaults | self._settings), self._steps

    def supervised_settings(self) -> Settings:
        parameters, steps = super().supervised_settings()
        return parameters.updated(self._settings), steps


def load_problem(file: Path, name: str) -> Problem:
    """Run a Python file, and give the problem that it has under this name."""
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    try:
        # The file is no module, so what it defines is sent to a sweep's workers as code.
        names = runpy.run_path(str(file))
    except XcsfpgaError:
        raise
    except Exception as error:
        raise InputError(f"{file} failed: {_describe(error)}") from error
    problems = {key: each for key, each in names.items() if isinstance(each, Problem)}
    if name not in problems:
        hint = f"Choose from {', '.join(problems)}." if problems else "Make one with CustomProblem."
        raise InputError(f"{file} has no problem named {name!r}. {hint}")
    return problems[name]


def _describe(error: Exception) -> str:
    """The error, and the user's line that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = (each for each in frames if each.filename != __file__ and "runpy" not in each.filename)
    where = next((f" (line {each.lineno} of {Path(each.filename).name})" for each in theirs), "")
    return f"{type(error).__name__}: {error}{where}"
