"""From the `class_weight` that a user gives to `ClassWeights`."""

from collections.abc import Mapping
from typing import Any

from xcsfpga.errors import InputError
from xcsfpga.learners import checks
from xcsfpga.learners.xcs.weighting import AUTO, ClassWeights

NAMED = {"auto": AUTO, "balanced": ClassWeights(imbalance=1), None: ClassWeights()}


def class_weights(given: Any, classes: list[Any]) -> ClassWeights:
    """A dict may also name classes that a stream has yet to show."""
    if not isinstance(given, Mapping):
        checks.check_choice("class_weight, if not a dict,", given, NAMED)
        return NAMED[given]
    weights = _by_class(given, classes)
    fixed = [checks.check_real("A class_weight", weights.get(each, 1), 0) for each in classes]
    # A stream with one class has an action to spare.
    return ClassWeights((*fixed, 1) if len(fixed) == 1 else tuple(fixed))


def check_class_weight(given: Any, classes: list[Any]) -> None:
    """For when there can be no other class."""
    named = _by_class(given, classes) if isinstance(given, Mapping) else {}
    if unknown := [label for label in named if label not in classes]:
        raise InputError(f"class_weight names {unknown[0]!r}, but the classes are {classes}.")
    if named and not any(class_weights(given, classes).fixed):
        raise InputError("class_weight gives every row a weight of 0.")


def _by_class(given: Mapping[Any, Any], classes: list[Any]) -> dict[Any, Any]:
    # The command line's labels are text, though --set reads 1 as a number.
    by_text = {str(label): label for label in classes}
    return {
        label if label in classes else by_text.get(str(label), label): weight
        for label, weight in given.items()
    }
