"""Other libraries' rule learners, behind scikit-learn's `fit` and `predict`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Figs:
    """A sum of small trees (Tan and others 2022), from imodels."""

    def __init__(self, leaves: int) -> None:
        from imodels import FIGSClassifier

        # Its own default, 12 splits, could not even name 26 classes.
        self.model = FIGSClassifier(max_rules=leaves - 1, random_state=0)

    def fit(self, X: pd.DataFrame, y: NDArray[Any]) -> Self:
        self.classes, numbers = np.unique(y, return_inverse=True)
        self.model.fit(X.to_numpy(float), numbers)
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        return self.classes[self.model.predict(X.to_numpy(float)).astype(int)]

    def __len__(self) -> int:
        return int(self.model.complexity_) + len(self.model.trees_)


class Ripper:
    """Cohen (1995), from wittgenstein, which parts only two classes.

    As in the paper, each class is parted from the larger ones, and the largest is the default.
    """

    def fit(self, X: pd.DataFrame, y: NDArray[Any]) -> Self:
        from wittgenstein import RIPPER

        classes, counts = np.unique(y, return_counts=True)
        *smaller, self.default = classes[np.argsort(counts, kind="stable")]
        self.models = {}
        for label in smaller:
            self.models[label] = RIPPER(random_state=0)
            self.models[label].fit(X.reset_index(drop=True), (y == label).astype(int), pos_class=1)
            X, y = X[y != label], y[y != label]
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        rows = X.reset_index(drop=True)
        claims = [np.array(model.predict(rows), bool) for model in self.models.values()]
        return np.select(claims, list(self.models), self.default)

    def __len__(self) -> int:
        return sum(len(model.ruleset_) for model in self.models.values())
