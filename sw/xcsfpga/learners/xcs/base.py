"""The life cycle of both XCS estimators: fitting, streaming, saving, and syncing with a board."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from xcsfpga import training
from xcsfpga.devices.base import Predictions, Sampler
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.given_cuts import given_cuts
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.io.column import Column
from xcsfpga.io.reading import as_sheet
from xcsfpga.io.sheet import as_frame
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.rule_estimator import RuleEstimator
from xcsfpga.learners.sample_weight import rows_of_stream, rows_to_fit
from xcsfpga.learners.xcs import seeding
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.learners.xcs.online import OnlineLearner
from xcsfpga.learners.xcs.warm_up import FEWEST_TO_CHECK_CUTS, Buffer, WarmUp, rows_for_interim_cuts
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.rules.clause import Label
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import RowsInOrder, Samples, TableSource
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Callback, Job, Progress


class _Fitted:
    fit_state_: FitState | WarmUp


@estimator
class XCSEstimator(_Fitted, RuleEstimator):
    """Its *targets* are the numbers to predict, or the number of each row's class."""

    default_learning: ClassVar[Learning]
    default_target: ClassVar[str]
    most_held_rows: ClassVar[int]

    n_steps: int | None = None
    population_size: int | None = None
    cuts: Any = None
    compact: bool = False
    max_rules: int | None = None
    warm_start: bool = False
    initial_rules: Any = None
    beta: float | None = None
    alpha: float | None = None
    epsilon_0: float | None = None
    nu: int | None = None
    theta_ga: int | None = None
    chi: float | None = None
    mu: float | None = None
    p_hash: float | None = None
    tau: float | None = None
    selection: str | None = None
    theta_del: int | None = None
    delta: float | None = None
    theta_sub: int | None = None

    # What a classifier and a regressor do differently.

    def _check_y(self, y: Any, rows: int) -> NDArray[Any]:
        raise NotImplementedError

    def _targets(self, y: NDArray[Any] | Sequence[Label]) -> NDArray[Any]:
        """For a checked `y`, or one that has been held."""
        raise NotImplementedError

    def _choose_schema(self, table: Table, targets: NDArray[Any], stream: bool) -> Schema:
        raise NotImplementedError

    def _source(self, schema: Schema, rows: Samples) -> TableSource:
        """What `fit` draws from."""
        raise NotImplementedError

    def _defaults(self, source: TableSource) -> Parameters:
        return source.usual_settings(self._given())[0]

    def _learn_in_order(self, state: FitState, rows: Samples, device: str) -> FitState:
        raise NotImplementedError

    def _hold_targets(self, y: NDArray[Any], buffer: Buffer) -> tuple[Label, ...]:
        raise NotImplementedError

    def _rows_for_final_cuts(self, warm_up: WarmUp) -> int | None:
        """How many of the held rows the cuts come from, or None if more are needed."""
        raise NotImplementedError

    def _adapt_initial(self, rules: RuleSet, y: Any, rows: int) -> RuleSet:
        raise NotImplementedError

    # The fitted model.

    @property
    def rules_(self) -> RuleSet:  # type: ignore[override]
        return self._state().rules

    @property
    def state_(self) -> LearnerState:
        return self._state().progress.state

    @property
    def columns_(self) -> tuple[Column, ...]:  # type: ignore[override]
        return self._schema().encoder.columns

    @property
    def population_(self) -> pd.DataFrame:
        """Every field of every rule, whether or not the model is compact."""
        return population_frame(self.state_)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the change in predictions when one column is shuffled."""
        return self._state().importances()

    def __sklearn_is_fitted__(self) -> bool:
        state = getattr(self, "fit_state_", None)
        return bool(state.buffer.labels if isinstance(state, WarmUp) else state)

    def _state(self) -> FitState:
        if isinstance(state := getattr(self, "fit_state_", None), FitState):
            return state
        check_is_fitted(self)
        assert state
        if state.interim is None:
            held = len(state.buffer.labels)
            state.interim = self._learn_held(state, rows_for_interim_cuts(held), held, "cpu")
        interim: FitState = state.interim
        return interim

    def _schema(self) -> Schema:
        return self._state().schema

    def _predict_in_software(self, X: Any) -> Predictions:
        return self._state().predict(self._situations(X))

    # Fitting.

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callbacks: Sequence[Callback] = ()
    ) -> Self:
        """The `callbacks` follow the run: see `xcsfpga.training.Callback`."""
        state, rows, job = self._plan(X, y, sample_weight)
        with self._advising_on_size():
            self.result_ = training.run(job, self.device, callbacks)
        self.fit_state_ = state.fitted(self.result_.progress, rows, job.sampler.source.digest())
        _ = self.rules_
        return self

    def plan(self, X: Any, y: Any) -> tuple[Job, Schema]:
        """The job that `fit` would run, and its cuts and classes."""
        state, _, job = self._plan(X, y)
        return job, state.schema

    def _plan(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[FitState, Samples, Job]:
        self._check_settings()
        earlier, initial = getattr(self, "fit_state_", None), None
        if self.warm_start and isinstance(earlier, FitState):
            schema, rows = earlier.schema, self._rows(X, y)
        elif self.initial_rules is not None:
            earlier, sheet = None, as_sheet(self._check_columns(X, reset=True))
            initial = seeding.for_table(seeding.find_rules(self.initial_rules), sheet)
            situations = initial.encode(sheet)
            initial = self._adapt_initial(initial, y, len(situations))
            schema = initial.schema
            rows = Samples(situations, self._targets(self._check_y(y, len(situations))))
        else:
            table, targets = self._first_rows(X, y, sample_weight)
            earlier, schema = None, self._choose_schema(table, targets, stream=False)
            rows, sample_weight = Samples(schema.encoder.encode(table.values), targets), None
        rows = rows.take(rows_to_fit(sample_weight, rows.labels, np.arange(len(rows.labels))))
        rows = self._in_training_order(rows)
        if earlier:
            earlier = self._with_room_for(earlier, rows.labels)
            schema = earlier.schema
        job = self._job(self._source(schema, rows), self.random_state, earlier)
        if initial is not None:
            samples = Samples(rows.situations, schema.labels(rows.labels))
            job = replace(job, state=seeding.seeded(job.state, initial, samples))
        state = earlier or FitState.empty(schema, job.progress)
        return replace(state, remainder={}, **self._state_settings()), rows, job

    def _in_training_order(self, rows: Samples) -> Samples:
        return rows

    def _with_room_for(self, state: FitState, targets: NDArray[Any]) -> FitState:
        return state

    def _job(self, source: TableSource, random_state: Any, earlier: FitState | None = None) -> Job:
        defaults = earlier.learner.parameters if earlier else self._defaults(source)
        steps = None if self.n_steps is None else int(self.n_steps)
        job = Job.new(
            source, defaults.updated(self._given()), steps, checks.seed_from(random_state)
        )
        if earlier is None:
            return job
        state = replace(earlier.progress.state, parameters=job.state.parameters)
        resumed = job.resumed(Progress(state, earlier.progress.sample_rng))
        return replace(resumed, last_step=state.steps + job.last_step)

    def _rows(self, X: Any, y: Any) -> Samples:
        situations = self._situations(X)
        return Samples(situations, self._targets(self._check_y(y, len(situations))))

    def _given_cuts(self, table: Table, stream: bool) -> Encoder:
        # A stream's first row says nothing about which categories are to come.
        columns = [each.without_values() if stream else each for each in table.columns]
        return given_cuts(columns, self.cuts, self.max_bits)

    # Streaming.

    def _begin_stream(self, X: Any, y: Any) -> None:
        self._check_settings()
        if hasattr(self, "fit_state_"):
            return
        if self.initial_rules is not None:
            self.fit_state_ = self._plan(X, y)[0]
            return
        sheet, seed = as_sheet(self._check_columns(X, reset=True)), self.random_state
        self.target_ = checks.target_name(y, self.default_target)
        buffer = Buffer(tuple(sheet.names), sheet.named, checks.seed_from(seed), self.target_)
        self.fit_state_ = WarmUp(buffer)

    def _continue_stream(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if sample_weight is not None:
            X = as_frame(X)
            y = self._check_y(y, len(X))
            classes = y if is_classifier(self) else np.zeros(len(y))
            rows, remainder = rows_of_stream(sample_weight, classes, self.fit_state_.remainder)
            self.fit_state_ = replace(self.fit_state_, remainder=remainder)
            if not len(rows):
                return self
            X, y = X.iloc[rows], y[rows]
        if isinstance(self.fit_state_, WarmUp):
            self.fit_state_ = self._hold(self.fit_state_, X, y)
        if isinstance(self.fit_state_, FitState):
            state = replace(self.fit_state_, **self._state_settings())
            self.fit_state_ = self._learn_in_order(state, self._rows(X, y), self.device)
        return self

    def _hold(self, earlier: WarmUp, X: Any, y: Any) -> WarmUp | FitState:
        """Hold these rows too. Once there are enough, fix the cuts and learn the earlier ones."""
        sheet = as_sheet(self._check_columns(X, reset=False))
        labels = self._hold_targets(self._check_y(y, len(sheet.row_numbers)), earlier.buffer)
        warm_up = replace(earlier, buffer=earlier.buffer.plus(sheet, labels, self.most_held_rows))
        table = warm_up.table
        if self.cuts is not None and table.rows >= FEWEST_TO_CHECK_CUTS:
            # A bad cut is refused now, and not once the rows are no longer held back.
            self._given_cuts(table, stream=True)
        if (final := self._rows_for_final_cuts(warm_up)) is None:
            return warm_up
        self._warn_of_identifiers(table)
        return self._learn_held(warm_up, final, len(earlier.buffer.labels), self.device)

    def _learn_held(self, warm_up: WarmUp, for_cuts: int, count: int, device: str) -> FitState:
        """With the cuts that the first rows give, learn `count` of the held rows."""
        targets, first = self._targets(warm_up.buffer.labels), warm_up.table.take(slice(for_cuts))
        question = first.columns, targets[:for_cuts].tobytes(), repr(self.get_params())
        question += (tuple(getattr(self, "classes_", ())),)  # type: ignore[assignment]
        if warm_up.latest_start is None or warm_up.latest_start[0] != question:
            schema = self._choose_schema(first, targets[:for_cuts], stream=True)
            rows = Samples(schema.encoder.encode(first.values), targets[:for_cuts])
            job = self._job(self._source(schema, rows), warm_up.buffer.seed)
            warm_up.latest_start = question, FitState.empty(schema, job.progress)
        state = warm_up.latest_start[1]
        state = replace(state, remainder=warm_up.remainder, **self._state_settings())
        rows = Samples(state.schema.encoder.encode(warm_up.table.values), targets)
        return self._learn_in_order(state, rows.take(slice(count)), device) if count else state

    def _step_on_each(self, learner: OnlineLearner, rows: Samples, device: str) -> OnlineLearner:
        learner = learner.with_parameters(learner.parameters.updated(self._given()))
        if str(device).lower() == "cpu":
            return learner.after(rows)
        state = learner.progress.state
        source = RowsInOrder("the rows", state.inputs, state.actions, rows)
        job = Job(state, Sampler(source, 0), state.steps + len(rows.labels))
        with self._advising_on_size():
            reached = training.run(job, device).progress.state
        return OnlineLearner(replace(learner.progress, state=reached))

    # Boards and files.

    def board_state(self) -> LearnerState:
        """The whole population, with any fallback that goes with it."""
        return self._state().board_state()

    def with_board_state(self, state: LearnerState) -> Self:
        """A copy, with the population that a board has made of `board_state`."""
        pulled = copy.copy(self)
        pulled.fit_state_ = replace(self._state(), **self._state_settings()).from_board(state)
        return pulled

    def to_model(self) -> Model:
        state = self.fit_state_
        if isinstance(state, FitState):
            return self._model(self._label_type(), state.rules, state.to_plain())
        warnings.warn(
            f"The cuts are not yet fixed, so the file holds all {state.table.rows:,} rows.",
            DataWarning,
            stacklevel=3,
        )
        held = {"held": documents.to_plain(state.buffer), "remainder": state.remainder}
        return self._model(self._label_type(), None, held)

    def _restore(self, model: Model) -> None:
        if (rules := model.rules) is not None:
            self._restore_classes(rules.target, rules.classes, model.label_type)
            self.fit_state_ = FitState.from_plain(model.learned, rules, **self._state_settings())
            return
        buffer = documents.from_plain(Buffer, model.learned["held"])
        classes = buffer.classes or sorted(set(buffer.labels))
        self._restore_classes(buffer.target, classes, model.label_type)
        self.fit_state_ = WarmUp(buffer, dict(model.learned["remainder"]))

    def _column_names(self) -> list[str]:
        state = self.fit_state_
        return list(state.buffer.names) if isinstance(state, WarmUp) else super()._column_names()

    # Settings.

    def _check_settings(self) -> None:
        for name in "compact", "warm_start":
            checks.check_choice(name, getattr(self, name), (True, False))
        for name, most in ("n_steps", np.inf), ("max_rules", np.inf), ("max_bits", MAX_INPUTS):
            if getattr(self, name) is not None:
                checks.check_whole(name, getattr(self, name), 1, most)
        if self.cuts is not None and self.initial_rules is not None:
            raise InputError("initial_rules bring their own cuts. Leave out either them or cuts.")
        given = self._given()
        Parameters(**{"learning": self.default_learning, **given}).warn_of_unused(given)

    def _given(self) -> dict[str, Any]:
        values = {name: getattr(self, name, None) for name in Parameters.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def _state_settings(self) -> dict[str, Any]:
        compacting = bool(self.compact) or self.max_rules is not None
        return {"compacting": compacting, "max_rules": self.max_rules}

    def _input_limit(self, inputs: int) -> str:
        return super()._input_limit(inputs) if self.cuts is None else f"at most {inputs} cuts"

    def _rule_limit(self, rules: int) -> str:
        return f"population_size={rules}"

    def _warn_of_identifiers(self, table: Table) -> None:
        if self.cuts is None:
            super()._warn_of_identifiers(table)
