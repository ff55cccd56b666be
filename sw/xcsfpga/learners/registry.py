"""Every learner, under its name in model files and in `train --algorithm`."""

from importlib import import_module
from typing import Any, NamedTuple

from xcsfpga.errors import InputError
from xcsfpga.storage.files import PathLike


class Entry(NamedTuple):
    class_name: str
    module: str
    classifier: bool = True  # whether `xcsfpga train` offers it for classes

    def imported(self) -> Any:
        """The class. scikit-learn alone takes longer to import than a small problem to learn."""
        return getattr(import_module(f"xcsfpga.{self.module}"), self.class_name)


LEARNERS = {
    "xcs": Entry("XCSClassifier", "learners.xcs.classifier"),
    "tuned-rules": Entry("RuleTuningClassifier", "learners.tuning.classifier"),
    "covering": Entry("CoveringClassifier", "learners.covering.classifier"),
    "boosted-covering": Entry("BoostedCoveringClassifier", "learners.covering.classifier"),
    "three-way": Entry("ThreeWayClassifier", "learners.rough_sets.three_way"),
    "gep": Entry("GEPClassifier", "learners.gep.classifier"),
    "xcs-regressor": Entry("XCSRegressor", "learners.xcs.regressor", classifier=False),
    "gep-regressor": Entry("GEPRegressor", "learners.gep.regressor", classifier=False),
    "reducer": Entry("MinCostReducer", "learners.rough_sets.reducer", classifier=False),
    "agent": Entry("XCSAgent", "learners.agent.agent", classifier=False),
}
CLASSIFIERS = [name for name, entry in LEARNERS.items() if entry.classifier]
# What each of these algorithms stands for if the target is continuous.
REGRESSORS = {"xcs": "xcs-regressor", "gep": "gep-regressor"}


def load(path: PathLike) -> Any:
    """The fitted estimator that `save` or `xcsfpga train` wrote. Its device is `cpu`."""
    from xcsfpga.learners.model_file import read_model

    return restore(read_model(path), path)


def restore(model: Any, path: PathLike) -> Any:
    if model.algorithm not in LEARNERS:
        raise InputError(
            f"{path} holds the unknown algorithm {model.algorithm!r}. Upgrade xcsfpga."
        )
    try:
        return LEARNERS[model.algorithm].imported().from_model(model)
    except (TypeError, ValueError, LookupError, OverflowError):
        raise InputError(f"{path} is damaged: what it holds is not a whole model.") from None
