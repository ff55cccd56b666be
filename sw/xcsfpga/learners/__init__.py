"""The scikit-learn estimators."""

from typing import Any

import xcsfpga
from xcsfpga.errors import InputError
from xcsfpga.learners.model_file import read_model
from xcsfpga.storage.files import PathLike

# What `xcsfpga train --algorithm` offers.
CLASSIFIERS = {
    "xcs": "XCSClassifier",
    "tuned-rules": "RuleTuningClassifier",
    "covering": "CoveringClassifier",
    "boosted-covering": "BoostedCoveringClassifier",
    "three-way": "ThreeWayClassifier",
    "gep": "GEPClassifier",
}
ALGORITHMS = {
    **CLASSIFIERS,
    "agent": "XCSAgent",
    "reducer": "MinCostReducer",
    "gep-regressor": "GEPRegressor",
}


def load(path: PathLike) -> Any:
    """The fitted estimator that `save` or `xcsfpga train` wrote. Its device is `cpu`."""
    model = read_model(path)
    if model.algorithm not in ALGORITHMS:
        raise InputError(
            f"{path} holds the unknown algorithm {model.algorithm!r}. Upgrade xcsfpga."
        )
    try:
        return getattr(xcsfpga, ALGORITHMS[model.algorithm]).from_model(model)
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged: what it holds is not a whole model.") from None
