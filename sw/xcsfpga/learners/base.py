"""What the classifiers share: their classes, and a `fit` that ends in rules."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from xcsfpga.bits import Integers
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.selection import choose_cuts, default_bits
from xcsfpga.errors import InputError
from xcsfpga.io.column import Values
from xcsfpga.io.labels import warn_of_odd_classes
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.rule_estimator import RuleEstimator
from xcsfpga.rules import importances, probabilities
from xcsfpga.rules.aggregation import Aggregation, FirstMatch
from xcsfpga.rules.clause import Clause, Label
from xcsfpga.rules.counting import counted
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples


def plain_predictions(actions: Integers, matched: NDArray[np.bool_]) -> Predictions:
    return Predictions(actions, matched, np.empty((len(actions), 0), np.int32))


class _FittedClasses:
    classes_: NDArray[Any]


@estimator
class RuleClassifier(_FittedClasses, ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    def summary(self, X: Any, y: Any) -> dict[str, float]:
        """Further figures that `xcsfpga train` reports."""
        check_is_fitted(self)
        return {}

    def _answers(self, found: Predictions) -> NDArray[Any]:
        return self.classes_[found.actions]

    def _first_targets(self, y: Any, rows: int, classes: NDArray[Any] | None = None) -> Integers:
        labels = checks.check_labels(y, rows)
        self.classes_ = checks.find_classes(labels if classes is None else classes)
        self.target_ = checks.target_name(y)
        numbered = checks.number_labels(labels, self.classes_)
        counts = np.bincount(numbered, minlength=len(self.classes_))
        warn_of_odd_classes(self._class_labels(), counts.tolist())
        return numbered

    def _first_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Integers]:
        """A class with no weight is no class."""
        table, labels = super()._first_rows(X, y, sample_weight)
        present, renumbered = np.unique(labels, return_inverse=True)
        self.classes_ = checks.find_classes(self.classes_[present])
        return table, renumbered.astype(np.int32)

    def _first_samples(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> tuple[tuple[Values, ...], Encoder, Samples]:
        table, labels = self._first_rows(X, y, sample_weight)
        encoder = self._choose_cuts(table, labels)
        return table.values, encoder, Samples(encoder.encode(table.values), labels)

    def _choose_cuts(self, table: Table, labels: Integers) -> Encoder:
        return choose_cuts(table, labels, self.max_bits or default_bits(table.columns, table.rows))

    def _adopt(
        self,
        encoder: Encoder,
        rules: Sequence[Clause],
        samples: Samples,
        aggregation: Aggregation | None = None,
    ) -> Self:
        """End `fit` with these as `rules_`. By default the first match decides."""
        schema = Schema(encoder, self.target_, self._class_labels())
        self.rules_ = counted(RuleSet.of(schema, rules, aggregation or FirstMatch()), samples)
        self.columns_ = encoder.columns
        return self

    def _class_labels(self) -> tuple[Label, ...]:
        return checks.plain_labels(self.classes_)

    def _label_type(self) -> str:
        if not np.array_equal(np.array(self._class_labels(), self.classes_.dtype), self.classes_):
            raise InputError(
                "Only labels that are numbers, text or datetime64 can be saved. Use pickle."
            )
        return self.classes_.dtype.str

    def _model_of_rules(self, learned: Any = None) -> Model:
        rules = self.rules_ if isinstance(self.rules_, RuleSet) else None
        return self._model(self._label_type(), rules, learned)

    def _restore_classes(self, target: str, classes: Sequence[Label], label_type: str) -> None:
        self.target_, self.classes_ = target, np.array(classes, label_type)

    def _restore(self, model: Model) -> None:
        assert model.rules is not None
        self.rules_, self.columns_ = model.rules, model.rules.encoder.columns
        self._restore_classes(model.rules.target, model.rules.classes, model.label_type)


class RankedRuleClassifier(RuleClassifier):
    """One whose first matching rule decides."""

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The deciding rule's smoothed precision. The other classes share the rest by size."""
        situations = self._situations(X)
        return probabilities.of_first_match(self.rules_, situations)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the training rows that the rules get right."""
        check_is_fitted(self)
        return importances.by_support(self.rules_)
