"""Checks on what users pass to an estimator."""

import math
import numbers
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_random_state, column_or_1d

from xcsfpga.bits import Integers
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_ACTIONS
from xcsfpga.rules.clause import Label
from xcsfpga.state import MAX_SEED

# Its square is still a float.
LARGEST_TARGET = 1e150


# scikit-learn's `check_scalar` would accept True as a whole number, and NaN as within any range.
def check_whole(name: str, value: Any, lowest: int, highest: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not lowest <= int(value) <= highest
    ):
        raise InputError(f"{name} must be a whole number {_span(lowest, highest)}, not {value!r}.")
    return int(value)


FEW_COMPARISONS = 4096


def check_real(name: str, value: Any, lowest: float, highest: float = math.inf) -> float:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not lowest <= value <= highest:
        raise InputError(f"{name} must be a number {_span(lowest, highest)}, not {value!r}.")
    return float(value)


def _span(lowest: float, highest: float) -> str:
    return f"of {lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def check_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and not check_whole("n_jobs", n_jobs, -1024, 1024):
        raise InputError("n_jobs cannot be 0.")
    return None if n_jobs is None else int(n_jobs)


def seed_from(random_state: Any) -> int:
    """A whole number is the seed itself, so that it means what `--seed` does."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    return check_whole("random_state", random_state, 0, MAX_SEED)


def check_labels(y: Any, rows: int | None) -> NDArray[Any]:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    # scikit-learn would turn a column of nullable integers or Booleans into floats.
    labels: NDArray[Any] = np.asarray(y)
    # Its check takes longer than one row of a stream does.
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if rows is not None and len(labels) != rows:
        raise InputError(f"X has {rows} rows, but y has {len(labels)} labels.")
    if pd.isna(labels).any() or (np.ma.isMaskedArray(y) and np.ma.is_masked(y)):
        raise InputError("y contains NaN, None or a masked value. Every row needs a label.")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("y contains infinity. Remove those rows, or give them a finite value.")
    return labels


def check_targets(y: Any, rows: int, classifier: str) -> NDArray[np.float64]:
    given = check_labels(y, rows)
    try:
        if given.dtype.kind in "cmM":
            raise TypeError
        targets = given.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"y must be numbers. For classes, use {classifier}.") from None
    if not (np.abs(targets) < LARGEST_TARGET).all():
        raise InputError(f"y must be finite, and under {LARGEST_TARGET:g} in size.")
    return targets


def find_classes(labels: NDArray[Any], fewest: int = 2) -> NDArray[Any]:
    classes = pd.unique(labels) if labels.dtype == object else np.unique(labels)
    if any(isinstance(label, float | np.floating) and label % 1 for label in classes):
        raise InputError(
            "Unknown label type: y looks continuous. Use XCSRegressor, or group its values."
        )
    if len(classes) < fewest:
        raise InputError(
            f"There is only one class, {classes.tolist()[0]!r}. Learning needs two or more."
        )
    if len(classes) > MAX_ACTIONS:
        raise InputError(f"There are {len(classes):,} classes, and the limit is {MAX_ACTIONS}.")
    try:
        return np.sort(classes)
    except TypeError:
        raise InputError("Unknown label type: y mixes text with other labels.") from None


def target_name(y: Any, otherwise: str = "class") -> str:
    return name if isinstance(name := getattr(y, "name", None), str) else otherwise


def plain_labels(labels: NDArray[Any]) -> tuple[Label, ...]:
    """As JSON can hold them."""
    plain = (each.item() if isinstance(each, np.number | np.bool_) else each for each in labels)
    return tuple(each if type(each) in (bool, int, float) else str(each) for each in plain)


def like_labels(plain: Sequence[Label], labels: NDArray[Any]) -> NDArray[Any]:
    """Saved labels in the type of these ones. The command line saves every label as text."""
    spelled = {str(each): each for each in pd.unique(labels)}
    same = [spelled.get(str(each), each) for each in plain]
    try:
        # Text of a fixed width would cut longer names short.
        return np.array(same, str if labels.dtype.kind == "U" else labels.dtype)
    except ValueError:
        raise InputError(f"The labels are not like the classes {list(plain)}.") from None


def number_labels(labels: NDArray[Any], classes: NDArray[Any]) -> Integers:
    # A few rows of a stream would spend longer on building an index than on learning.
    if len(labels) * len(classes) <= FEW_COMPARISONS and labels.dtype.kind == classes.dtype.kind:
        found = labels[:, None] == classes
        if found.any(axis=1).all():
            return np.asarray(found.argmax(axis=1), np.int32)
    numbered: Integers = pd.Index(classes).get_indexer(pd.Index(labels)).astype(np.int32)
    if (numbered < 0).any():
        unknown = labels[numbered < 0].tolist()[0]
        raise InputError(f"The label {unknown!r} is not among the classes {classes.tolist()}.")
    return numbered
