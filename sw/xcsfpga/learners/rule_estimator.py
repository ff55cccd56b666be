"""Estimators whose rules test cuts, and predict on any device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from xcsfpga.bits import Words
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.plain_row import encode_plain_row
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.errors import CapacityError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import Estimator, estimator
from xcsfpga.learners.sample_weight import rows_to_fit, sorted_rows
from xcsfpga.rules.clause import Label
from xcsfpga.rules.lines import Explanation
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema


class _FittedRules:
    rules_: RuleSet
    target_: str


@estimator
class RuleEstimator(_FittedRules, Estimator):
    max_bits: int | None = None
    device: str = "cpu"

    def predict(self, X: Any) -> NDArray[Any]:
        return self._answers(self._run(X))

    def unmatched(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that no rule matches, and that so gets the fallback."""
        return ~self._run(X).matched

    def explain(self, row: Any) -> Explanation:
        """The rules behind the prediction for one row: a dict, a Series, or a list of values."""
        check_is_fitted(self)
        return self.rules_.explain(row)

    def report(self, X: Any, device: str) -> tuple[dict[str, NDArray[Any]], int]:
        """The columns that `xcsfpga predict` prints, and the number of unmatched rows."""
        found = self._run(X, device=device)
        return {"prediction": self._answers(found)}, int((~found.matched).sum())

    def used_columns(self) -> list[int]:
        return self._schema().encoder.used_columns

    def _schema(self) -> Schema:
        check_is_fitted(self)
        return self.rules_

    def _answers(self, found: Predictions) -> NDArray[Any]:
        """Classes or numbers, as `y` gave them."""
        raise NotImplementedError

    def _first_targets(self, y: Any, rows: int) -> NDArray[Any]:
        """Check the `y` of a first `fit`. Give its numbers, or the number of each row's class."""
        raise NotImplementedError

    def _label_type(self) -> str:
        """The NumPy type of the classes, if there are any."""
        return ""

    def _restore_classes(self, target: str, classes: Sequence[Label], label_type: str) -> None:
        self.target_ = target

    def _first_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, NDArray[Any]]:
        """The training rows, repeated by their weights."""
        if self.max_bits is not None:
            checks.check_whole("max_bits", self.max_bits, 1, MAX_INPUTS)
        table = self._first_table(X, y)
        targets = self._first_targets(y, table.rows)
        if sample_weight is None and table.rows > SAMPLE_ROWS:
            return table, targets
        rows = rows_to_fit(sample_weight, targets, sorted_rows(table.values, targets))
        return table.take(rows), targets[rows]

    def _situations(self, X: Any) -> Words:
        encoder = self._schema().encoder
        situations = encode_plain_row(encoder, X)
        return encoder.encode(self._table(X)) if situations is None else situations

    def _run(self, X: Any, with_payoffs: bool = False, device: str = "") -> Predictions:
        # scikit-learn's own check takes as long as a prediction.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        device = str(device or self.device)
        if device.lower() == "cpu":
            return self._predict_in_software(X)
        with self._advising_on_size():
            return self._predict_on(device, self._situations(X), with_payoffs)

    def _predict_on(self, device: str, situations: Words, with_payoffs: bool) -> Predictions:
        return predict(self.rules_, situations, device, with_payoffs)

    def _predict_in_software(self, X: Any) -> Predictions:
        """A learner with a form of its own predicts from that, and not from `rules_`."""
        return predict(self.rules_, self._situations(X))

    @contextmanager
    def _advising_on_size(self, most_rules: int = 0) -> Iterator[None]:
        """If the model does not fit a device, name the settings with which it would.

        With other settings, the defaults might bring as many as `most_rules`.
        """
        try:
            yield
        except CapacityError as error:
            needs, room = error.needs, error.capacity
            if needs.actions > room.actions:
                raise
            fixes = ["learning=reinforcement"] if error.unsupervised else []
            if needs.inputs > room.inputs:
                fixes.append(self._input_limit(room.inputs))
            if max(needs.rules, most_rules) > room.rules:
                fixes.append(self._rule_limit(min(needs.rules, room.rules)))
            message = f"{error} Or fit it to this device with {' and '.join(fixes)}."
            raise CapacityError(message, needs, room, error.unsupervised) from None

    def _input_limit(self, inputs: int) -> str:
        return f"max_bits={inputs}"

    def _rule_limit(self, rules: int) -> str:
        return f"max_rules={rules - 1}"
