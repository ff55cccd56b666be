"""What the estimators share: reading X and y, predicting from rules, saving and loading."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from xcsfpga.bits import Integers
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.encoding.selection import choose_cuts, default_bits
from xcsfpga.errors import CapacityError, InputError
from xcsfpga.formats import MAX_INPUTS, Voting
from xcsfpga.io.column import Column, Values, as_written, show_value
from xcsfpga.io.identifiers import find_identifiers, warn_of_identifiers
from xcsfpga.io.labels import warn_of_odd_classes
from xcsfpga.io.reading import read_table
from xcsfpga.io.sheet import Sheet, as_frame
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.sample_weight import rows_to_fit, sorted_rows
from xcsfpga.rules import importances, probabilities
from xcsfpga.rules.lines import Explanation, Label
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples
from xcsfpga.state import Rule
from xcsfpga.storage.files import PathLike

Kind = TypeVar("Kind")


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def estimator(cls: type[Kind]) -> type[Kind]:
    """Give a class the constructor that scikit-learn asks for, from its and its bases' fields."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


def plain_predictions(actions: Integers, matched: NDArray[np.bool_]) -> Predictions:
    return Predictions(actions, matched, np.empty((len(actions), 0), np.int32))


def _plain_setting(value: Any) -> Any:
    """For what JSON cannot hold as it is. A date or a time becomes text, which reads back."""
    if isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64):
        span = isinstance(value, timedelta | np.timedelta64)
        seconds = pd.Timedelta(value).total_seconds() if span else 0  # type: ignore[arg-type]
        return None if pd.isna(value) else show_value("time", seconds) if span else str(value)
    if isinstance(value, np.generic):
        return as_written(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, np.ndarray | pd.Series | pd.Index | range | set):
        return list(value)
    raise TypeError


def _setting(saved: Any) -> Any:
    if isinstance(saved, dict):
        return dict(saved["pairs"])
    return tuple(saved) if isinstance(saved, list) else saved


class _FittedColumns:
    """What `fit` sets is declared apart from an estimator's fields, which are its parameters."""

    columns_: tuple[Column, ...]


class _FittedRules:
    rules_: RuleSet
    classes_: NDArray[Any]


@estimator
class Estimator(_FittedColumns, BaseEstimator):  # type: ignore[misc]
    algorithm: ClassVar[str]  # its name in the registry, and in model files

    random_state: Any = None

    def used_columns(self) -> list[int]:
        """The positions of the columns that predicting needs."""
        raise NotImplementedError

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a JSON file that `xcsfpga.load` reads. Only `force` lets it replace a non-model."""
        check_is_fitted(self)
        self.to_model().save(path, force=force)

    def to_model(self) -> Model:
        raise NotImplementedError

    def _model(self, label_type: str, rules: RuleSet | None, learned: Any) -> Model:
        settings = {}
        for name, value in self.get_params(deep=False).items():
            pairs = {"pairs": list(value.items())} if isinstance(value, dict) else value
            try:
                settings[name] = json.loads(json.dumps(pairs, default=_plain_setting))
            except TypeError:
                # A random generator or another estimator: what it led to is in `learned`.
                continue
        settings.pop("device", None)
        return Model(
            self.algorithm, settings, hasattr(self, "feature_names_in_"), label_type, rules, learned
        )

    @classmethod
    def from_model(cls, model: Model) -> Self:
        restored = cls(**{n: _setting(v) for n, v in model.settings.items()})
        restored._restore(model)
        names = restored._column_names()
        restored.n_features_in_ = len(names)
        if model.named_columns:
            restored.feature_names_in_ = np.array(names, object)
        return restored

    def _restore(self, model: Model) -> None:
        raise NotImplementedError

    def _column_names(self) -> list[str]:
        return [column.name for column in self.columns_]

    def _check_columns(self, X: Any, reset: bool) -> Any:
        """scikit-learn's record of X's names and width, or its check of an array against it."""
        if isinstance(X, Table):
            frame = pd.DataFrame(columns=[column.name for column in X.columns])
        elif isinstance(X, Sheet):
            return X
        else:
            X = frame = as_frame(X)
        unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
        if reset or (unnamed and frame.shape[1] != self.n_features_in_):
            validate_data(self, frame, skip_check_array=True, reset=reset)
        return X

    def _first_table(self, X: Any) -> Table:
        table = read_table(self._check_columns(X, reset=True))
        # A file's reader has already dealt with its identifiers.
        if table is not X:
            self._warn_of_identifiers(table)
        return table

    def _warn_of_identifiers(self, table: Table) -> None:
        warn_of_identifiers(table, find_identifiers(table), "leave it out")

    def _table(self, X: Any) -> tuple[Values, ...]:
        used = self.used_columns()
        return read_table(self._check_columns(X, reset=False), self.columns_, used).values

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@estimator
class RuleEstimator(Estimator):
    """One whose rules test cuts, and run on `device`."""

    max_bits: int | None = None
    device: str = "cpu"

    def used_columns(self) -> list[int]:
        check_is_fitted(self)
        return self._encoder().used_columns

    def _encoder(self) -> Encoder:
        raise NotImplementedError

    def _with_fix(self, error: CapacityError) -> CapacityError:
        """The error, with the settings that would make the model fit that device."""
        needs, room = error.needs, error.capacity
        fixes = ["learning=reinforcement"] * error.unsupervised
        fixes += [self._input_limit(room.inputs)] * (needs.inputs > room.inputs)
        # The other kind of learning has a usual size of its own.
        if needs.rules > room.rules or error.unsupervised:
            fixes.append(self._rule_limit(min(needs.rules, room.rules)))
        if needs.actions > room.actions:
            return error
        message = f"{error} Or fit it to this device with {' and '.join(fixes)}."
        return CapacityError(message, needs, room, error.unsupervised)

    def _input_limit(self, inputs: int) -> str:
        return f"max_bits={inputs}"

    def _rule_limit(self, rules: int) -> str:
        return f"max_rules={rules - 1}"

    def _check_max_bits(self) -> None:
        if self.max_bits is not None:
            checks.check_whole("max_bits", self.max_bits, 1, MAX_INPUTS)


@estimator
class RuleClassifier(_FittedRules, ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    """A classifier that ends in a `RuleSet`."""

    def predict(self, X: Any) -> NDArray[Any]:
        actions = self._run(X).actions
        return self.classes_[actions]

    def unmatched(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that no rule matches, and that so gets the fallback."""
        return ~self._run(X).matched

    def explain(self, row: Any) -> Explanation:
        check_is_fitted(self)
        return self.rules_.explain(row)

    def report(self, X: Any, device: str) -> tuple[dict[str, NDArray[Any]], int]:
        """The columns that `xcsfpga predict` prints, and the number of unmatched rows."""
        actions, matched, _ = self._run(X, device=device)
        return {"prediction": self.classes_[actions]}, int((~matched).sum())

    def summary(self, X: Any, y: Any) -> dict[str, float]:
        """Further figures that `xcsfpga train` reports."""
        check_is_fitted(self)
        return {}

    def _encoder(self) -> Encoder:
        return self.rules_.encoder

    def _run(self, X: Any, with_payoffs: bool = False, device: str = "") -> Predictions:
        table, device = self._table(X), str(device or self.device)
        if device.lower() == "cpu":
            return self._predict_in_software(table)
        return self._predict_on(device, table, with_payoffs)

    def _predict_in_software(self, table: Sequence[Values]) -> Predictions:
        """A learner with a form of its own predicts from that, and not from `rules_`."""
        return self._predict_on("cpu", table, with_payoffs=True)

    def _predict_on(self, device: str, table: Sequence[Values], with_payoffs: bool) -> Predictions:
        try:
            return self.rules_.run(self._encoder().encode(table), device, with_payoffs)
        except CapacityError as error:
            raise self._with_fix(error) from None

    def _first_labels(self, y: Any, rows: int, classes: NDArray[Any] | None = None) -> Integers:
        labels = checks.check_labels(y, rows)
        self.classes_ = checks.find_classes(labels if classes is None else classes)
        self.target_ = checks.target_name(y)
        numbered = checks.number_labels(labels, self.classes_)
        counts = np.bincount(numbered, minlength=len(self.classes_))
        warn_of_odd_classes(self._class_labels(), counts.tolist())
        return numbered

    def _first_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Integers]:
        """The training rows, repeated by their weights. A class with no weight is no class."""
        table = self._first_table(X)
        labels = self._first_labels(y, table.rows)
        if sample_weight is None and table.rows > SAMPLE_ROWS:
            return table, labels
        rows = rows_to_fit(sample_weight, labels, sorted_rows(table.values, labels))
        present, renumbered = np.unique(labels[rows], return_inverse=True)
        self.classes_ = checks.find_classes(self.classes_[present])
        return table.take(rows), renumbered.astype(np.int32)

    def _first_samples(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> tuple[tuple[Values, ...], Encoder, Samples]:
        self._check_max_bits()
        table, labels = self._first_rows(X, y, sample_weight)
        encoder = self._choose_cuts(table, labels)
        return table.values, encoder, Samples(encoder.encode(table.values), labels)

    def _choose_cuts(self, table: Table, labels: Integers) -> Encoder:
        return choose_cuts(table, labels, self.max_bits or default_bits(table.columns, table.rows))

    def _adopt(
        self,
        encoder: Encoder,
        rules: Sequence[Rule],
        samples: Samples,
        voting: Voting = Voting.BEST,
    ) -> Self:
        """End `fit` with these as `rules_`."""
        self.rules_ = RuleSet(
            encoder, self.target_, self._class_labels(), tuple(rules), voting
        ).counted_on(samples)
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
        table = self._table(X)
        return probabilities.of_first_match(self.rules_, self._encoder().encode(table))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the training rows that the rules get right."""
        check_is_fitted(self)
        return importances.by_support(self.rules_)
