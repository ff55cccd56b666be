"""XCS as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.encoding.cut_search import MOST_TREES
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.given_cuts import rows_that_show_kinds
from xcsfpga.encoding.selection import choose_cuts, default_bits
from xcsfpga.errors import InputError
from xcsfpga.io.column import Column
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.base import RuleClassifier
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.sample_weight import sorted_rows
from xcsfpga.learners.xcs import growth
from xcsfpga.learners.xcs.class_weight import check_class_weight, class_weights
from xcsfpga.learners.xcs.stream_run import REVIEW_ROWS
from xcsfpga.learners.xcs.streaming import StreamingEstimator
from xcsfpga.learners.xcs.weighting import ClassWeights, weighted_rows
from xcsfpga.rules.clause import Label
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples, TableSource
from xcsfpga.sources.streams import STREAM_CUTS

MOST_DEFAULT_BITS, CUTS_FOR_A_CLASS = 128, 2
# A stream settles its cuts once it has so many rows of each class.
FEWEST_OF_A_CLASS = 20


@estimator
class XCSClassifier(StreamingEstimator, RuleClassifier):
    """XCS on named cuts of a table. A parameter left at None is chosen to suit the data.

    Parameters
    ----------
    learning : "points", "supervised", or "reinforcement" for plain XCS.
    n_steps : learning steps in each `fit`, on rows drawn at random.
    population_size : N, the most micro-classifiers.
    max_bits : the most cuts. By default 32 to 128, as the table's size allows.
    cuts : {"column": [thresholds or categories]}, to use exactly these and no other column.
    compact : predict with a small choice of the population's rules.
    max_rules : compact to at most so many. By default 10 for each class, or 40 if that is more.
    class_weight : "auto" draws rare classes more often if that helps; or "balanced", None, a dict.
    warm_start : let `fit` go on from the last population, with the same cuts and classes.
    rehearsals : in a stream, the steps on recent rows that follow each new row. By default 15.
    window : the most recent rows that a stream keeps, as answers to the cuts. By default 1,024.
    initial_rules : start from another model's `rules_`, or its file, with its cuts and classes.
    device : "cpu", "sim", "sim:PRESET", "auto" or a serial port. It never changes the result.
    random_state : the seed.

    The others are XCS's own: see docs/algorithm.md.

    Attributes
    ----------
    rules_ : the `RuleSet` that predicts.
    choice_ : the settings that `fit` chose, and how each candidate did on held-out rows.
    population_ : every field of every rule, as a data frame.
    state_ : the whole learner.
    result_ : how the last `fit` ran: its device, seconds and cycle counts.
    """

    algorithm = "xcs"
    default_learning, default_target, most_stream_cuts = TableSource.learning, "class", STREAM_CUTS
    plain_only = ("beta",)

    class_weight: Any = "auto"

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows of a stream, in order. How rows are split into calls changes nothing.

        A new class is learned too, unless `classes` has been given, now or before.
        """
        listed = None if classes is None else checks.find_classes(np.asarray(classes))
        if not hasattr(self, "fit_state_"):
            self._begin_stream(X, y, listed)
        if listed is not None:
            self._list_classes(listed)
        self._learn_stream(X, y, sample_weight)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Calibrated on rows that the rules had not learned. The likeliest is the prediction."""
        return self._state().probabilities(self._run(X, with_payoffs=True))

    def _check_y(self, y: Any, rows: int) -> NDArray[Any]:
        return checks.check_labels(y, rows)

    def _targets(self, y: NDArray[Any] | Sequence[Label]) -> NDArray[Any]:
        labels = y if isinstance(y, np.ndarray) else checks.like_labels(y, self.classes_)
        return checks.number_labels(labels, self.classes_)

    def _choose_schema(self, table: Table, targets: NDArray[Any]) -> Schema:
        check_class_weight(self.class_weight, self.classes_.tolist())
        if self.cuts is not None:
            return Schema(self._given_cuts(table, stream=False), self.target_, self._class_labels())
        most = default_bits(table.columns, table.rows, MOST_DEFAULT_BITS)
        # However few the columns, every class must be parted from its neighbours.
        most = max(most, min(CUTS_FOR_A_CLASS * len(self.classes_), MOST_DEFAULT_BITS))
        encoder = choose_cuts(table, targets, self.max_bits or most)
        return Schema(encoder, self.target_, self._class_labels())

    def _in_training_order(self, rows: Samples) -> Samples:
        # The same rows make the same job, whether the cuts are new or not.
        return rows.take(sorted_rows([*rows.situations.T], rows.labels))

    def _source(self, schema: Schema, rows: Samples, weights: ClassWeights) -> TableSource:
        counts = np.bincount(rows.labels, minlength=schema.actions).tolist()
        drawn = weighted_rows(weights.by_class(counts), rows.labels)
        return TableSource("the table", schema.inputs, schema.actions, rows.take(drawn))

    def _begin_stream(self, X: Any, y: Any, classes: NDArray[Any] | None = None) -> None:
        if classes is None:
            first = checks.check_labels(y, None)[:1]
            classes = checks.find_classes(first, fewest=1)
        self.classes_ = classes
        super()._begin_stream(X, y)

    def _list_classes(self, listed: NDArray[Any]) -> None:
        known, new = set(self.classes_), set(listed) - set(self.classes_)
        closed = self.fit_state_.stream.classes_listed or self.initial_rules is not None
        if not known <= set(listed) or (closed and new):
            origin = "the earlier calls" if self.initial_rules is None else "initial_rules"
            raise InputError(f"classes must be those of {origin}: {self.classes_.tolist()}.")
        for place, label in enumerate(listed):
            if label in new:
                self._add_class(listed[place : place + 1])
        check_class_weight(self.class_weight, self.classes_.tolist())
        self.fit_state_ = self.fit_state_.with_stream(classes_listed=True)

    def _schema_for_stream(self, encoder: Encoder, targets: NDArray[Any]) -> Schema:
        return Schema(encoder, self.target_, self._class_labels())

    def _choose_stream_cuts(self, table: Table, labels: NDArray[Any], most: int) -> Encoder:
        # Cuts from fewer rows are soon replaced, so they get a quick search.
        trees = MOST_TREES if table.rows >= REVIEW_ROWS else 1
        return choose_cuts(table, labels, most, most_trees=trees)

    def _cut_budget(self, columns: tuple[Column, ...]) -> int:
        for_classes = min(CUTS_FOR_A_CLASS * len(self.classes_), STREAM_CUTS)
        return self.max_bits or max(super()._cut_budget(columns), for_classes)

    def _has_enough_rows(self, table: Table, targets: NDArray[Any]) -> bool:
        # With cuts and classes given, a stream waits only until it shows what its columns hold.
        shown = self.cuts is not None and rows_that_show_kinds(table, self.cuts)
        if shown and self.fit_state_.stream.classes_listed:
            return True
        rarest = np.bincount(targets, minlength=self.fit_state_.schema.actions).min()
        return table.rows >= REVIEW_ROWS and bool(rarest >= FEWEST_OF_A_CLASS)

    def _rows_of_known_classes(self, y: NDArray[Any]) -> int:
        known = set(self.classes_.tolist() if y.dtype.kind not in "mM" else self.classes_)
        labels = y.tolist() if y.dtype.kind not in "mM" else y
        return next((row for row, label in enumerate(labels) if label not in known), len(y))

    def _add_class(self, y: NDArray[Any]) -> None:
        """The label of this one row."""
        alike = isinstance(y[0], str) == isinstance(self.classes_[0], str)
        if self.fit_state_.stream.classes_listed or not alike:
            checks.number_labels(y, self.classes_)
        self.classes_ = checks.find_classes(np.concatenate([self.classes_, y]))
        [place] = checks.number_labels(y, self.classes_).tolist()
        grown = growth.with_class(self.fit_state_, self._class_labels(), place)
        self.fit_state_ = grown.with_settings(self._state_settings()).refreshed()

    def _adapt_initial(self, rules: RuleSet, y: Any, rows: int) -> RuleSet:
        """With y's type of labels, and each action renumbered to suit."""
        if rules.scale:
            raise InputError("initial_rules predict a number. Give rules that predict classes.")
        classes = checks.like_labels(rules.classes, checks.check_labels(y, rows))
        self._first_targets(y, rows, classes)
        actions = checks.number_labels(classes, self.classes_).tolist()
        renumbered = tuple(rule._replace(action=actions[rule.action]) for rule in rules.rules)
        return replace(rules, target=self.target_, classes=self._class_labels(), rules=renumbered)

    def _class_weights(self) -> ClassWeights:
        return class_weights(self.class_weight, self.classes_.tolist())
