"""The life cycle of both XCS estimators: fitting, saving, and syncing with a board.

`streaming.py` adds streams.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from xcsfpga import training
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.given_cuts import given_cuts
from xcsfpga.encoding.review import waiting_columns
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.io.column import Column
from xcsfpga.io.reading import as_sheet
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.rule_estimator import RuleEstimator
from xcsfpga.learners.sample_weight import rows_to_fit
from xcsfpga.learners.xcs import seeding
from xcsfpga.learners.xcs.fit_state import FitState, Settings
from xcsfpga.learners.xcs.weighting import ClassWeights
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.rules.clause import Label
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples, TableSource
from xcsfpga.state import LearnerState
from xcsfpga.training import Callback, Job, Progress

_STREAM_PARAMETERS = ("rehearsals", "window")
_PARAMETERS = tuple(name for name in Parameters.model_fields if name not in _STREAM_PARAMETERS)


class _Fitted:
    fit_state_: FitState


@estimator
class XCSEstimator(_Fitted, RuleEstimator):
    """Its *targets* are the numbers to predict, or the number of each row's class."""

    default_learning: ClassVar[Learning]
    default_target: ClassVar[str]

    n_steps: int | None = None
    population_size: int | None = None
    cuts: Any = None
    compact: bool = False
    max_rules: int | None = None
    warm_start: bool = False
    initial_rules: Any = None
    rehearsals: int | None = None
    window: int | None = None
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
        """For a checked `y`, or a stream's raw targets."""
        raise NotImplementedError

    def _choose_schema(self, table: Table, targets: NDArray[Any]) -> Schema:
        raise NotImplementedError

    def _source(self, schema: Schema, rows: Samples) -> TableSource:
        """What `fit` draws from."""
        raise NotImplementedError

    def _defaults(self, source: TableSource) -> Parameters:
        return source.usual_settings(self._given())[0]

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
        return state is not None and not (state.stream.young and not state.stream.rows)

    def _state(self) -> FitState:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.fit_state_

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
        samples = Samples(rows.situations, state.schema.labels(rows.labels))
        self.fit_state_ = state.fitted(self.result_.progress, samples)
        return self

    def plan(self, X: Any, y: Any) -> tuple[Job, Schema]:
        """The job that `fit` would run, and its cuts and classes."""
        state, _, job = self._plan(X, y)
        return job, state.schema

    def _plan(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[FitState, Samples, Job]:
        self._check_settings()
        earlier, initial = getattr(self, "fit_state_", None), None
        waiting = earlier.stream.waiting if earlier and self.warm_start else ()
        if self.warm_start and earlier and not earlier.stream.young:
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
            earlier, schema = None, self._choose_schema(table, targets)
            waiting = waiting_columns(table, schema.encoder)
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
        return (
            replace(state, settings=self._state_settings()).with_stream(waiting=waiting),
            rows,
            job,
        )

    def _in_training_order(self, rows: Samples) -> Samples:
        return rows

    def _with_room_for(self, state: FitState, targets: NDArray[Any]) -> FitState:
        return state

    def _job(self, source: TableSource, random_state: Any, earlier: FitState | None = None) -> Job:
        state = earlier.progress.state.without_window() if earlier else None
        defaults = state.parameters if state else self._defaults(source)
        steps = None if self.n_steps is None else int(self.n_steps)
        job = Job.new(
            source, defaults.updated(self._given()), steps, checks.seed_from(random_state)
        )
        if earlier is None or state is None:
            return job
        state = replace(state, parameters=job.state.parameters)
        resumed = job.resumed(Progress(state, earlier.progress.sample_rng))
        return replace(resumed, last_step=state.steps + job.last_step)

    def _rows(self, X: Any, y: Any) -> Samples:
        situations = self._situations(X)
        return Samples(situations, self._targets(self._check_y(y, len(situations))))

    def _given_cuts(self, table: Table, stream: bool) -> Encoder:
        # A stream's first row says nothing about which categories are to come.
        columns = [each.without_values() if stream else each for each in table.columns]
        return given_cuts(columns, self.cuts, self.max_bits)

    # Boards and files.

    def board_state(self) -> LearnerState:
        """The whole population, as `partial_fit` would go on from it."""
        return self._ready_state().board_state()

    def with_board_state(self, state: LearnerState) -> Self:
        """A copy, with the population that a board has made of `board_state`."""
        pulled = copy.copy(self)
        pulled.fit_state_ = self._ready_state().from_board(state)
        return pulled

    def _ready_state(self) -> FitState:
        fit, settings = self._state(), self._state_settings()
        return fit if settings == fit.settings else fit.with_settings(settings)

    def to_model(self) -> Model:
        return self._model(self._label_type(), self.rules_, self._state().to_plain())

    def _restore(self, model: Model) -> None:
        assert model.rules is not None
        self._restore_classes(model.rules.target, model.rules.classes, model.label_type)
        self.fit_state_ = FitState.from_plain(model.learned, model.rules, self._state_settings())

    # Settings.

    def _check_settings(self) -> None:
        for name in "compact", "warm_start":
            checks.check_choice(name, getattr(self, name), (True, False))
        for name, most in ("n_steps", np.inf), ("max_rules", np.inf), ("max_bits", MAX_INPUTS):
            if getattr(self, name) is not None:
                checks.check_whole(name, getattr(self, name), 1, most)
        if self.cuts is not None and self.initial_rules is not None:
            raise InputError("initial_rules bring their own cuts. Leave out either them or cuts.")
        given = self._given(_PARAMETERS + _STREAM_PARAMETERS)
        Parameters(**{"learning": self.default_learning, **given}).warn_of_unused(given)

    def _given(self, names: Sequence[str] = _PARAMETERS) -> dict[str, Any]:
        """The parameters that the user has set. By default, those that `fit` uses."""
        values = vars(self)
        return {name: values[name] for name in names if values.get(name) is not None}

    def _class_weights(self) -> ClassWeights:
        return ClassWeights()

    def _state_settings(self) -> Settings:
        compacting = bool(self.compact) or self.max_rules is not None
        given = self._given(_PARAMETERS + _STREAM_PARAMETERS)
        return Settings(compacting, self.max_rules, self._class_weights(), given)

    def _input_limit(self, inputs: int) -> str:
        return super()._input_limit(inputs) if self.cuts is None else f"at most {inputs} cuts"

    def _rule_limit(self, rules: int) -> str:
        return f"population_size={rules}"

    def _without_identifiers(self, table: Table, y: Any) -> Table:
        return super()._without_identifiers(table, y) if self.cuts is None else table
