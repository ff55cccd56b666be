"""What the estimators share: reading X and y, predicting from rules, saving and loading."""

import json
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from xcsfpga.bits import Integers, Words
from xcsfpga.devices.base import Predictions
from xcsfpga.errors import CapacityError, InputError
from xcsfpga.formats import MAX_INPUTS, Voting
from xcsfpga.learners import checks
from xcsfpga.learners.model_file import Model
from xcsfpga.rules.ruleset import Explanation, Label, RuleSet
from xcsfpga.sources import Samples
from xcsfpga.state import Rule
from xcsfpga.storage.files import PathLike
from xcsfpga.tables.columns import as_frame, column_names, known_columns, split_columns
from xcsfpga.tables.encoder import Column, Encoder, Values, row_count
from xcsfpga.tables.selection import choose_cuts


def plain_predictions(actions: Integers, matched: NDArray[np.bool_]) -> Predictions:
    return Predictions(actions, matched, np.empty((len(actions), 0), np.int32))


def _setting(saved: Any) -> Any:
    if isinstance(saved, dict):
        return dict(saved["pairs"])
    return tuple(saved) if isinstance(saved, list) else saved


class Estimator(BaseEstimator):  # type: ignore[misc]
    algorithm: ClassVar[str]
    columns_: tuple[Column, ...]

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
                settings[name] = json.loads(json.dumps(pairs, default=np.generic.item))
            except TypeError:
                # A random generator or another estimator: what it led to is in `learned`.
                continue
        settings.pop("device", None)
        return Model(
            self.algorithm, settings, hasattr(self, "feature_names_in_"), label_type, rules, learned
        )

    @classmethod
    def from_model(cls, model: Model) -> Self:
        estimator = cls(**{n: _setting(v) for n, v in model.settings.items()})
        estimator._restore(model)
        estimator.n_features_in_ = len(estimator.columns_)
        if model.named_columns:
            estimator.feature_names_in_ = np.array(
                [column.name for column in estimator.columns_], object
            )
        return estimator

    def _restore(self, model: Model) -> None:
        raise NotImplementedError

    def _first_table(self, X: Any) -> tuple[list[str], list[Values]]:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        frame = as_frame(X)
        validate_data(self, frame, skip_check_array=True)
        return column_names(frame), split_columns(frame)

    def _table(self, X: Any) -> list[Values]:
        check_is_fitted(self)
        frame = as_frame(X)
        if frame.shape[1] != self.n_features_in_ and not isinstance(frame.columns[0], str):
            validate_data(self, frame, skip_check_array=True, reset=False)
        return known_columns(frame, self.columns_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class RuleClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A classifier whose `rules_` run on `device`."""

    device: str
    max_bits: int | None
    rules_: RuleSet
    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        actions = self._run(X).actions
        return self.classes_[actions]

    def unmatched(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that no rule matches, and that so gets the fallback."""
        return ~self._run(X).matched

    def explain(self, row: Any) -> Explanation:
        check_is_fitted(self)
        return self.rules_.explain(row)

    def used_columns(self) -> list[int]:
        check_is_fitted(self)
        return self.rules_.encoder.used_columns

    def report(self, X: Any, device: str) -> tuple[dict[str, NDArray[Any]], int]:
        """The columns that `xcsfpga predict` prints, and the number of unmatched rows."""
        actions, matched, _ = self._run(X, device=device)
        return {"prediction": self.classes_[actions]}, int((~matched).sum())

    def summary(self, X: Any, y: Any) -> dict[str, float]:
        """Further figures that `xcsfpga train` reports."""
        check_is_fitted(self)
        return {}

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
            return self.rules_.run(self.rules_.encoder.encode(table), device, with_payoffs)
        except CapacityError as error:
            raise self._with_mend(error) from None

    def _situations(self, X: Any) -> Words:
        table = self._table(X)
        return self.rules_.encoder.encode(table)

    def _with_mend(self, error: CapacityError) -> CapacityError:
        """The error, with the settings that would make the model fit that device."""
        needs, room = error.needs, error.capacity
        fixes = [f"max_bits={room.inputs}"] * (needs.inputs > room.inputs)
        fixes += [self._rule_limit(room.rules)] * (needs.rules > room.rules)
        if needs.actions > room.actions:
            return error
        return CapacityError(
            f"{error} Or fit it to this device with {' and '.join(fixes)}.", needs, room
        )

    def _rule_limit(self, rules: int) -> str:
        return f"max_rules={rules - 1}"

    def _first_labels(self, y: Any, rows: int, classes: Any = None) -> Integers:
        labels = checks.check_labels(y, rows)
        self.classes_ = checks.find_classes(labels if classes is None else np.asarray(classes))
        self.target_ = name if isinstance(name := getattr(y, "name", None), str) else "class"
        return checks.number_labels(labels, self.classes_)

    def _first_samples(
        self, X: Any, y: Any, classes: Any = None
    ) -> tuple[list[Values], Encoder, Samples]:
        if self.max_bits is not None:
            checks.check_whole("max_bits", self.max_bits, 1, MAX_INPUTS)
        names, table = self._first_table(X)
        labels = self._first_labels(y, row_count(table[0]), classes)
        encoder = choose_cuts(names, table, labels, self.max_bits)
        return table, encoder, Samples(encoder.encode(table), labels)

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
        plain = (
            each.item() if isinstance(each, np.number | np.bool_) else each
            for each in self.classes_
        )
        return tuple(each if type(each) in (bool, int, float) else str(each) for each in plain)

    def _model_of_rules(self, learned: Any = None) -> Model:
        if not np.array_equal(np.array(self._class_labels(), self.classes_.dtype), self.classes_):
            raise InputError(
                "Only labels that are numbers, text or dates can be saved. Use pickle."
            )
        return self._model(
            self.classes_.dtype.str,
            self.rules_ if isinstance(self.rules_, RuleSet) else None,
            learned,
        )

    def _restore(self, model: Model) -> None:
        assert model.rules is not None
        self.rules_, self.target_ = model.rules, model.rules.target
        self.classes_ = np.array(model.rules.classes, model.label_type)
        self.columns_ = model.rules.encoder.columns
