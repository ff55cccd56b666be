"""XCS as a scikit-learn classifier."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from xcsfpga.bits import Integers
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.given_cuts import rows_that_show_kinds
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.encoding.selection import choose_cuts, default_bits
from xcsfpga.errors import InputError
from xcsfpga.io.column import Values
from xcsfpga.io.reading import as_sheet
from xcsfpga.io.sheet import as_frame
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.base import RuleClassifier, estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.registry import load
from xcsfpga.learners.sample_weight import rows_of_stream, rows_to_fit, sorted_rows
from xcsfpga.learners.xcs import held_rows, seeding
from xcsfpga.learners.xcs.base import XCSEstimator
from xcsfpga.learners.xcs.class_weight import check_class_weight
from xcsfpga.learners.xcs.held_rows import HeldRows, Holding
from xcsfpga.learners.xcs.learned import Learned
from xcsfpga.learners.xcs.weighting import ClassWeights, weighted_rows
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples, TableSource
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Callback, Job, Progress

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

    class_weight: Any = "auto"
    warm_start: bool = False
    initial_rules: Any = None
    learning: str | None = None
    max_tests: int | None = None
    additions: float | None = None
    guidance: bool | None = None
    candidates: int | None = None

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callbacks: Sequence[Callback] = ()
    ) -> Self:
        """The `callbacks` follow the run: see `xcsfpga.training.Callback`."""
        learned, samples, job = self._plan(X, y, sample_weight)
        self.result_ = self._train(job, self.device, callbacks)
        self.learned_: Learned = learned.fitted(
            self.result_.progress, samples, job.sampler.source.digest()
        )
        self.held_: Holding | None = None
        self.unspent_: dict[str, int] = {}
        _ = self.rules_
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on each row, in order. How rows are split into calls changes nothing."""
        self._check_settings()
        fitted = self.__sklearn_is_fitted__()
        settled = fitted and (not self.held_ or self.held_.rows.classes)
        if settled and classes is not None and set(classes) != set(self.classes_):
            raise InputError(f"classes must stay {self.classes_.tolist()}, as in the first call.")
        self.unspent_ = getattr(self, "unspent_", {})
        if sample_weight is not None:
            X = as_frame(X)
            labels = checks.check_labels(y, len(X))
            rows, self.unspent_ = rows_of_stream(sample_weight, labels, self.unspent_)
            if not len(rows):
                return self
            X, y = X.iloc[rows], y.iloc[rows] if isinstance(y, pd.Series) else labels[rows]
        if fitted and not self.held_:
            self.learned_ = self._step_through(self.learned_, self._samples(X, y), self.device)
        elif not fitted and self.initial_rules is not None:
            learned, samples, _ = self._plan(X, y)
            if classes is not None and set(classes) != set(self.classes_):
                raise InputError(
                    f"classes must be those of initial_rules: {self.classes_.tolist()}."
                )
            self.learned_, self.held_ = self._step_through(learned, samples, self.device), None
        else:
            self._hold(X, y, classes)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The classes' scores, calibrated on the kept rows. The likeliest is the prediction."""
        return self._learned().probabilities(self._run(X, with_payoffs=True))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the predictions that change when one column is shuffled."""
        return self._learned().importances()

    def _predict_in_software(self, table: Sequence[Values]) -> Predictions:
        return self._learned().predict(self._encoder().encode(table))

    def plan(self, X: Any, y: Any) -> tuple[Job, RuleSet]:
        """The job that `fit` would run, and a rule set with its cuts and classes but no rules."""
        learned, _, job = self._plan(X, y)
        return job, learned.vocabulary

    @property
    def rules_(self) -> RuleSet:  # type: ignore[override]
        return self._learned().rules

    def with_board_state(self, state: LearnerState) -> Self:
        """A copy, with the population that a board has made of `board_state`."""
        pulled = copy.copy(self)
        pulled.learned_ = self._configured(self._learned()).from_board(state)
        pulled.held_ = None
        return pulled

    def _column_names(self) -> list[str]:
        return list(self.held_.rows.names) if self.held_ else super()._column_names()

    def _encoder(self) -> Encoder:
        return self._learned().vocabulary.encoder

    def _learned(self) -> Learned:
        check_is_fitted(self)
        if self.held_ is None:
            return self.learned_
        if self.held_.interim is None:
            checks.find_classes(self.classes_)
            rows = held_rows.rows_for_interim_cuts(len(self.held_.labels))
            self.held_.interim = self._learn_held(self.held_, rows, len(self.held_.labels), "cpu")
        return self.held_.interim

    def _check_settings(self) -> None:
        checks.check_choice("warm_start", self.warm_start, (True, False))
        if self.cuts is not None and self.initial_rules is not None:
            raise InputError("initial_rules bring their own cuts. Leave out either them or cuts.")
        self._check_xcs_settings(TableSource.learning)

    def _choose_cuts(self, table: Table, labels: Integers, stream: bool = False) -> Encoder:
        if self.cuts is None:
            rows = SAMPLE_ROWS if stream else table.rows
            usual = default_bits(table.columns, rows, MOST_DEFAULT_BITS)
            # However few the columns, every class must be parted from its neighbours.
            usual = max(usual, min(CUTS_FOR_A_CLASS * len(self.classes_), MOST_DEFAULT_BITS))
            return choose_cuts(table, labels, self.max_bits or usual)
        return self._given_cuts(table, stream)

    def _plan(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Learned, Samples, Job]:
        self._check_settings()
        learned = initial = None
        if self.warm_start and self.__sklearn_is_fitted__() and not self.held_:
            learned, samples = self.learned_, self._samples(X, y)
            encoder = self._encoder()
        elif (initial := self._initial_rules()) is not None:
            initial, samples = self._refit_initial(initial, X, y)
            encoder = initial.encoder
        else:
            _, encoder, samples = self._first_samples(X, y, sample_weight)
        if learned is not None or initial is not None:
            order = np.arange(len(samples.labels))
            samples = samples.take(rows_to_fit(sample_weight, samples.labels, order))
        # The same rows make the same job, whether the cuts are new or not.
        samples = samples.take(sorted_rows([*samples.situations.T], samples.labels))
        counts = np.bincount(samples.labels, minlength=len(self.classes_)).tolist()
        rows = weighted_rows(self._weights().by_class(counts), samples.labels)
        job = self._job(encoder, samples.take(rows), learned, self.random_state)
        if initial is not None:
            job = replace(job, state=seeding.seeded(job.state, initial, samples))
        return self._configured(learned or self._nothing(encoder, job)), samples, job

    def _job(
        self, encoder: Encoder, rows: Samples, learned: Learned | None, random_state: Any
    ) -> Job:
        source = TableSource("the table", len(encoder.cuts), len(self.classes_), rows)
        usual = learned.live.parameters if learned else source.usual_settings(self._given())[0]
        job = self._new_job(source, usual, random_state)
        if learned is None:
            return job
        state = replace(learned.progress.state, parameters=job.state.parameters)
        resumed = job.resumed(Progress(state, learned.progress.sample_rng))
        return replace(resumed, last_step=state.steps + job.last_step)

    def _nothing(self, encoder: Encoder, job: Job) -> Learned:
        return Learned.nothing(
            RuleSet(encoder, self.target_, self._class_labels(), ()), job.progress
        )

    def _configured(self, learned: Learned) -> Learned:
        compacting = bool(self.compact) or self.max_rules is not None
        return replace(
            learned, compacting=compacting, max_rules=self.max_rules, weights=self._weights()
        )

    def _step_through(self, learned: Learned, samples: Samples, device: str) -> Learned:
        learned = self._configured(learned)
        steps, credit = learned.weights.steps_in_order(
            samples.labels, learned.seen.counts, learned.credit
        )
        rows = samples.take(np.arange(len(steps)).repeat(steps))
        live = self._step_on_each(learned.live, rows, device)
        return replace(learned, live=live, seen=learned.seen.plus(samples), credit=credit)

    def _samples(self, X: Any, y: Any) -> Samples:
        situations = self._situations(X)
        labels = checks.number_labels(checks.check_labels(y, len(situations)), self.classes_)
        return Samples(situations, labels)

    def _hold(self, X: Any, y: Any, classes: Any) -> None:
        """Add to the rows that are held back. Once there are enough, fix the cuts and learn."""
        earlier = self.held_ if self.__sklearn_is_fitted__() else None
        self._check_columns(X, reset=not earlier)
        sheet = as_sheet(X)
        labels = checks.check_labels(y, len(sheet.row_numbers))
        rows = earlier.rows if earlier else self._no_rows(sheet, checks.target_name(y))
        if classes is not None:
            self.classes_ = checks.find_classes(np.asarray(classes))
            rows = replace(rows, classes=self._class_labels())
        elif not rows.classes:
            so_far = np.concatenate([self.classes_, labels]) if earlier else labels
            self.classes_ = checks.find_classes(so_far, fewest=1)
        checks.number_labels(labels, self.classes_)
        rows = rows.plus(sheet, checks.plain_labels(labels[: held_rows.ENOUGH_ROWS[-1]]))
        self.target_, self.held_ = rows.target, Holding(rows, self.classes_, earlier)
        final = held_rows.rows_for_final_cuts(self.held_.labels, len(self.classes_))
        if self.cuts is not None:
            final = self._rows_for_given_cuts(self.held_, final)
        if final is None and len(rows.labels) == held_rows.ENOUGH_ROWS[-1]:
            checks.find_classes(self.classes_)
        if final is not None:
            self._warn_of_identifiers(self.held_.table)
            before = len(earlier.labels) if earlier else 0
            self.learned_, self.held_ = (
                self._learn_held(self.held_, final, before, self.device),
                None,
            )
            self.learned_ = self._step_through(self.learned_, self._samples(X, y), self.device)

    def _rows_for_given_cuts(self, held: Holding, usual: int | None) -> int | None:
        """With the classes listed, a stream waits only until it shows what its columns hold."""
        shown = rows_that_show_kinds(held.table, self.cuts)
        if shown or len(held.labels) >= held_rows.FEWEST_OF_A_CLASS:
            # A bad cut is refused now, and not once the rows are no longer held back.
            self._choose_cuts(held.table, held.labels, stream=True)
        return min(shown, usual or shown) if shown and held.rows.classes else usual

    def _learn_held(self, held: Holding, for_cuts: int, count: int, device: str) -> Learned:
        """With cuts that the first rows give, a step on each of `count` held rows."""
        choose = partial(self._choose_cuts, stream=True)
        encoder = held.encoder(for_cuts, choose, (self.max_bits, repr(self.cuts)))
        samples = Samples(encoder.encode(held.table.values), held.labels).take(slice(count))
        learned = self._nothing(encoder, self._job(encoder, samples, None, held.rows.seed))
        return self._step_through(learned, samples, device) if count else learned

    def _weights(self) -> ClassWeights:
        return check_class_weight(self.class_weight, self.classes_.tolist())

    def _initial_rules(self) -> RuleSet | None:
        rules = self.initial_rules
        if isinstance(rules, str | os.PathLike):
            rules = getattr(load(rules), "rules_", "none")
        if not isinstance(rules, RuleSet | None):
            raise InputError(
                "initial_rules must be the rules_ of a model with ternary rules, or its path."
            )
        return rules

    def _refit_initial(self, rules: RuleSet, X: Any, y: Any) -> tuple[RuleSet, Samples]:
        """The rules in X's order of columns and y's type of labels, and the rows that they see."""
        self._check_columns(X, reset=True)
        sheet = as_sheet(X)
        situations = rules.encode(sheet)
        classes = checks.like_labels(rules.classes, checks.check_labels(y, len(situations)))
        labels = self._first_labels(y, len(situations), classes)
        actions = checks.number_labels(classes, self.classes_).tolist()
        moved = seeding.for_table(rules, sheet, self._class_labels(), actions)
        return moved, Samples(situations, labels)

    def to_model(self) -> Model:
        unspent = {"unspent": self.unspent_} if self.unspent_ else {}
        if self.held_ is None:
            return self._model_of_rules(self.learned_.to_plain() | unspent)
        return self._model(self._label_type(), None, self._held_as_plain(self.held_.rows) | unspent)

    def _restore(self, model: Model) -> None:
        learned = dict(model.learned)
        self.unspent_ = {
            name: int(parts) for name, parts in dict(learned.pop("unspent", {})).items()
        }
        if model.rules is None:
            rows = documents.from_plain(HeldRows, learned["held"])
            labels = np.array(rows.classes or rows.labels, model.label_type)
            self.target_, self.classes_ = rows.target, checks.find_classes(labels, fewest=1)
            self.held_ = Holding(rows, self.classes_)
        else:
            self._restore_classes(model.rules.target, model.rules.classes, model.label_type)
            self.learned_, self.held_ = Learned.from_plain(learned, model.rules), None
