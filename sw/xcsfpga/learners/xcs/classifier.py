"""XCS as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.encoding.given_cuts import rows_that_show_kinds
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.encoding.selection import choose_cuts, default_bits
from xcsfpga.errors import InputError
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.base import RuleClassifier
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.sample_weight import sorted_rows
from xcsfpga.learners.xcs.base import XCSEstimator
from xcsfpga.learners.xcs.class_weight import check_class_weight
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.learners.xcs.warm_up import ENOUGH_ROWS, Buffer, WarmUp, rows_for_final_cuts
from xcsfpga.learners.xcs.weighting import ClassWeights, weighted_rows
from xcsfpga.rules.clause import Label
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples, TableSource

MOST_DEFAULT_BITS, CUTS_FOR_A_CLASS = 128, 2


@estimator
class XCSClassifier(XCSEstimator, RuleClassifier):
    """XCS on named cuts of a table. A parameter left at None is chosen to suit the data.

    Parameters
    ----------
    learning : "supervised", or "reinforcement" for plain XCS.
    n_steps : learning steps in each `fit`, on rows drawn at random.
    population_size : N, the most micro-classifiers.
    max_bits : the most cuts. By default 32 to 128, as the table's size allows.
    cuts : {"column": [thresholds or categories]}, to use exactly these and no other column.
    compact : predict with a small choice of the population's rules.
    max_rules : compact to at most so many. By default 10 for each class, or 40 if that is more.
    class_weight : "auto" draws rare classes more often; or "balanced", None, or a dict.
    warm_start : let `fit` go on from the last population, with the same cuts and classes.
    initial_rules : start from another model's `rules_`, or its file, with its cuts and classes.
    device : "cpu", "sim", "sim:PRESET", "auto" or a serial port. It never changes the result.
    random_state : the seed.

    The others are XCS's own: see docs/algorithm.md.

    Attributes
    ----------
    rules_ : the `RuleSet` that predicts.
    population_ : every field of every rule, as a data frame.
    state_ : the whole learner.
    result_ : how the last `fit` ran: its device, seconds and cycle counts.
    """

    algorithm = "xcs"
    default_learning, default_target, most_held_rows = (
        TableSource.learning,
        "class",
        ENOUGH_ROWS[-1],
    )

    class_weight: Any = "auto"
    learning: str | None = None
    max_tests: int | None = None
    additions: float | None = None
    guidance: bool | None = None
    candidates: int | None = None

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on each row, in order. How rows are split into calls changes nothing."""
        self._begin_stream(X, y)
        state = self.fit_state_
        if classes is not None and isinstance(state, WarmUp) and not state.buffer.classes:
            self.classes_ = checks.find_classes(np.asarray(classes))
            listed = replace(state.buffer, classes=self._class_labels())
            self.fit_state_ = replace(state, buffer=listed)
        elif classes is not None and set(classes) != set(self.classes_):
            origin = "the first call" if self.initial_rules is None else "initial_rules"
            raise InputError(f"classes must be those of {origin}: {self.classes_.tolist()}.")
        return self._continue_stream(X, y, sample_weight)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The classes' scores, calibrated on the kept rows. The likeliest is the prediction."""
        return self._state().probabilities(self._run(X, with_payoffs=True))

    def _check_y(self, y: Any, rows: int) -> NDArray[Any]:
        return checks.check_labels(y, rows)

    def _targets(self, y: NDArray[Any] | Sequence[Label]) -> NDArray[Any]:
        labels = y if isinstance(y, np.ndarray) else checks.like_labels(y, self.classes_)
        return checks.number_labels(labels, self.classes_)

    def _choose_schema(self, table: Table, targets: NDArray[Any], stream: bool) -> Schema:
        checks.find_classes(self.classes_)
        if self.cuts is not None:
            return Schema(self._given_cuts(table, stream), self.target_, self._class_labels())
        most = default_bits(table.columns, SAMPLE_ROWS if stream else table.rows, MOST_DEFAULT_BITS)
        # However few the columns, every class must be parted from its neighbours.
        most = max(most, min(CUTS_FOR_A_CLASS * len(self.classes_), MOST_DEFAULT_BITS))
        encoder = choose_cuts(table, targets, self.max_bits or most)
        return Schema(encoder, self.target_, self._class_labels())

    def _in_training_order(self, rows: Samples) -> Samples:
        # The same rows make the same job, whether the cuts are new or not.
        return rows.take(sorted_rows([*rows.situations.T], rows.labels))

    def _source(self, schema: Schema, rows: Samples) -> TableSource:
        counts = np.bincount(rows.labels, minlength=schema.actions).tolist()
        drawn = weighted_rows(self._weights().by_class(counts), rows.labels)
        return TableSource("the table", schema.inputs, schema.actions, rows.take(drawn))

    def _learn_in_order(self, state: FitState, rows: Samples, device: str) -> FitState:
        steps, credit = state.weights.steps_in_order(rows.labels, state.window.counts, state.credit)
        repeated = rows.take(np.arange(len(steps)).repeat(steps))
        learner = self._step_on_each(state.learner, repeated, device)
        return replace(state, learner=learner, window=state.window.plus(rows), credit=credit)

    def _hold_targets(self, y: NDArray[Any], buffer: Buffer) -> tuple[Label, ...]:
        if not buffer.classes:
            so_far = np.concatenate([self.classes_, y]) if buffer.labels else y
            self.classes_ = checks.find_classes(so_far, fewest=1)
        self._targets(y)
        return checks.plain_labels(y[: self.most_held_rows])

    def _rows_for_final_cuts(self, warm_up: WarmUp) -> int | None:
        labels = self._targets(warm_up.buffer.labels)
        if len(labels) == self.most_held_rows:
            checks.find_classes(self.classes_)
        final = rows_for_final_cuts(labels, len(self.classes_))
        # With cuts and classes given, a stream waits only until it shows what its columns hold.
        if self.cuts is not None and (shown := rows_that_show_kinds(warm_up.table, self.cuts)):
            self._given_cuts(warm_up.table, stream=True)
            return min(shown, final or shown) if warm_up.buffer.classes else final
        return final

    def _adapt_initial(self, rules: RuleSet, y: Any, rows: int) -> RuleSet:
        """With y's type of labels, and each action renumbered to suit."""
        if rules.scale:
            raise InputError("initial_rules predict a number. Give rules that predict classes.")
        classes = checks.like_labels(rules.classes, checks.check_labels(y, rows))
        self._first_targets(y, rows, classes)
        actions = checks.number_labels(classes, self.classes_).tolist()
        renumbered = tuple(rule._replace(action=actions[rule.action]) for rule in rules.rules)
        return replace(rules, target=self.target_, classes=self._class_labels(), rules=renumbered)

    def _weights(self) -> ClassWeights:
        return check_class_weight(self.class_weight, self.classes_.tolist())

    def _state_settings(self) -> dict[str, Any]:
        return super()._state_settings() | {"weights": self._weights()}
