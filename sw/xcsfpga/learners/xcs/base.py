"""The life cycle of both XCS estimators: fitting, saving, and syncing with a board.

`streaming.py` adds streams.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from xcsfpga import training
from xcsfpga.bits import Words
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.given_cuts import given_cuts
from xcsfpga.encoding.review import waiting_columns
from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_INPUTS
from xcsfpga.io.column import Column
from xcsfpga.io.reading import as_sheet, read_table
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.rule_estimator import RuleEstimator
from xcsfpga.learners.sample_weight import rows_to_fit
from xcsfpga.learners.xcs import seeding
from xcsfpga.learners.xcs.candidates import (
    FEWEST_STEPS_TO_CHOOSE,
    Candidate,
    candidates_for,
    suitable_learnings,
)
from xcsfpga.learners.xcs.choice import Choice
from xcsfpga.learners.xcs.choosing import choose
from xcsfpga.learners.xcs.fit_state import FitState, Settings
from xcsfpga.learners.xcs.online import OnlineLearner
from xcsfpga.learners.xcs.trials import Start, Trial, Trials
from xcsfpga.learners.xcs.weighting import AUTO, ClassWeights
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.rules.clause import Label
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples, TableSource
from xcsfpga.sources.table import WIDE_RULES
from xcsfpga.state import LearnerState
from xcsfpga.training import Callback, Job, Progress
from xcsfpga.training.head_start import HeadStart

_STREAM_PARAMETERS = ("rehearsals", "window")
_PARAMETERS = tuple(name for name in Parameters.model_fields if name not in _STREAM_PARAMETERS)

# It is told the likeliest job before the trials begin.
Guess = Callable[[Job], None]


class _Fitted:
    fit_state_: FitState


@estimator
class XCSEstimator(_Fitted, RuleEstimator):
    """Its *targets* are the numbers to predict, or the number of each row's class."""

    default_learning: ClassVar[Learning]  # the one beside points
    plain_only: ClassVar[tuple[str, ...]]  # the parameters that ask for it, though points take them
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
    learning: str | None = None
    max_tests: int | None = None
    additions: float | None = None
    guidance: bool | None = None
    candidates: int | None = None
    margin: int | None = None
    breeding: float | None = None

    # What a classifier and a regressor do differently.

    def _check_y(self, y: Any, rows: int) -> NDArray[Any]:
        raise NotImplementedError

    def _targets(self, y: NDArray[Any] | Sequence[Label]) -> NDArray[Any]:
        """For a checked `y`, or a stream's raw targets."""
        raise NotImplementedError

    def _choose_schema(self, table: Table, targets: NDArray[Any]) -> Schema:
        raise NotImplementedError

    def _source(self, schema: Schema, rows: Samples, weights: ClassWeights) -> TableSource:
        """What `fit` draws from."""
        raise NotImplementedError

    def _changes(self, source: TableSource, learning: Learning) -> dict[str, Any]:
        """To the source's defaults for this learning."""
        return self._given() | {"learning": learning}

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
    def choice_(self) -> Choice | None:
        """How `fit` chose its settings. It is None if there was nothing to choose."""
        return self._state().choice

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

    def _predict_on(self, device: str, situations: Words, with_payoffs: bool) -> Predictions:
        return self._state().predict_on(device, situations, with_payoffs)

    # Fitting.

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callbacks: Sequence[Callback] = ()
    ) -> Self:
        """The `callbacks` follow the run: see `xcsfpga.training.Callback`."""
        with HeadStart(self.device) as device:
            # Callbacks must not see a wrong guess, and must hear if reading the result fails.
            guess = None if callbacks else device.guess
            state, rows, job = self._plan(X, y, sample_weight, trying=True, guess=guess)
            with self._advising_on_size(0 if self.population_size else WIDE_RULES):
                result = training.run(job, self.device, callbacks) if callbacks else device.run(job)
        self.result_ = result
        samples = Samples(rows.situations, state.schema.labels(rows.labels))
        self.fit_state_ = state.fitted(lambda: result.progress, samples, result.residence)
        return self

    def plan(self, X: Any, y: Any) -> tuple[Job, Schema]:
        """The job that `fit` would run, and its cuts and classes."""
        state, _, job = self._plan(X, y, trying=True)
        return job, state.schema

    def _plan(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        trying: bool = False,
        guess: Guess | None = None,
    ) -> tuple[FitState, Samples, Job]:
        """Only if it is `trying` are settings chosen, and probabilities calibrated, by trials."""
        self._check_settings()
        earlier, initial = getattr(self, "fit_state_", None), None
        waiting = earlier.stream.waiting if earlier and self.warm_start else ()
        earlier = earlier if self.warm_start and earlier and not earlier.stream.young else None
        if earlier:
            schema, table = earlier.schema, Table(self.columns_, self._table(X))
            targets = self._targets(self._check_y(y, table.rows))
        elif self.initial_rules is not None:
            sheet = as_sheet(self._check_columns(X, reset=True))
            initial = seeding.for_table(seeding.find_rules(self.initial_rules), sheet)
            table = read_table(sheet, initial.encoder.columns, initial.encoder.used_columns)
            initial = self._adapt_initial(initial, y, table.rows)
            schema, targets = initial.schema, self._targets(self._check_y(y, table.rows))
        else:
            table, targets = self._first_rows(X, y, sample_weight)
            schema, sample_weight = self._choose_schema(table, targets), None
            waiting = waiting_columns(table, schema.encoder)
        drawn = rows_to_fit(sample_weight, targets, np.arange(table.rows))

        @cache
        def rows_for(encoder: Encoder) -> Samples:
            rows = Samples(encoder.encode(table.values), targets)
            return self._in_training_order(rows.take(drawn))

        seed, trials = checks.seed_from(self.random_state), None
        start = partial(self._start, seed, initial)
        if trying:
            own_cuts = not earlier and initial is None and self.cuts is None
            trials = Trials(schema, table, targets, drawn, self._class_weights(), own_cuts, start)
            trials = trials if trials.folds else None
        guess = guess or (lambda _: None)
        if earlier:
            rows = rows_for(schema.encoder)
            state, job = self._plan_warm_start(earlier, rows, seed, trials, guess)
        else:
            state, job = self._plan_afresh(schema, rows_for, initial, start, trials, guess)
        return state.with_stream(waiting=waiting), rows_for(state.schema.encoder), job

    def _plan_afresh(
        self,
        schema: Schema,
        rows_for: Callable[[Encoder], Samples],
        initial: RuleSet | None,
        start: Start,
        trials: Trials | None,
        guess: Guess,
    ) -> tuple[FitState, Job]:
        def source_on(encoder: Encoder) -> TableSource:
            cut = replace(schema, encoder=encoder)
            return self._source(cut, rows_for(encoder), self._class_weights())

        def candidates_on(encoder: Encoder) -> list[Candidate]:
            return candidates_for(source_on(encoder), self._learnings(), self._given())

        def in_full(candidate: Candidate) -> tuple[Candidate, FitState, Job]:
            full = replace(candidate, steps=int(self.n_steps or candidate.steps))
            encoder = full.encoder or schema.encoder
            return full, *start(full, replace(schema, encoder=encoder), rows_for(encoder))

        trial: Trial | None = None
        choice: Choice | None = None
        choosing = trials is not None and initial is None and self._chooses()
        if len(candidates := candidates_on(schema.encoder) if choosing else []) < 2:
            source, learning = source_on(schema.encoder), self._learning(initial)
            usual = source.usual_settings(self._changes(source, learning))
            candidates = [Candidate(learning, *usual)]
        candidate, state, job = in_full(candidates[0])
        guess(job)
        if trials and len(candidates) > 1:
            trial, choice = choose(trials, candidates, candidates_on if trials.own_cuts else None)
            if trial.candidate is not candidates[0]:
                candidate, state, job = in_full(trial.candidate)
            settings = job.state.parameters.in_use() | {"n_steps": job.last_step}
            settings |= {} if state.evened else {"class_weight": None}
            choice = replace(choice, settings=settings)
        calibration = trials.calibration(candidate, trial) if trials else None
        return replace(state, calibration=calibration, choice=choice), job

    def _start(
        self,
        seed: int,
        initial: RuleSet | None,
        candidate: Candidate,
        schema: Schema,
        rows: Samples,
    ) -> tuple[FitState, Job]:
        """A candidate's job on these rows, and the state that the job will fill."""
        settings, weights = self._state_settings(), self._class_weights()
        # General rules that meet a rare class more often than is true would claim too much for it.
        evened = not (
            candidate.general
            and weights == AUTO
            and AUTO.by_class(np.bincount(rows.labels).tolist()).max() > 1
        )
        weights = weights if evened else ClassWeights()
        source = self._source(schema, self._in_training_order(rows), weights)
        job = Job.new(source, candidate.parameters, candidate.steps, seed)
        if initial is not None:
            samples = Samples(rows.situations, schema.labels(rows.labels))
            job = replace(job, state=seeding.seeded(job.state, initial, samples))
        return replace(FitState.empty(schema, job.progress), settings=settings, evened=evened), job

    def _plan_warm_start(
        self, earlier: FitState, rows: Samples, seed: int, trials: Trials | None, guess: Guess
    ) -> tuple[FitState, Job]:
        fit = replace(self._with_room_for(earlier, rows), settings=self._state_settings())
        state = fit.progress.state.without_window()
        state = state.with_parameters(self._continued(state.parameters))
        steps = None if self.n_steps is None else int(self.n_steps)
        job = Job.new(self._source(fit.schema, rows, fit.weights), state.parameters, steps, seed)
        steps = job.last_step
        job = job.resumed(Progress(state, fit.progress.sample_rng))
        job = replace(job, last_step=state.steps + steps)
        guess(job)
        # The population may know these rows by heart, so the trials start afresh. A series of short
        # fits pays for them only each time that its steps double.
        doubles = job.last_step.bit_length() > state.steps.bit_length()
        if trials and (doubles or steps >= trials.most_steps):
            same = Candidate("the same", state.parameters, job.last_step, general=not fit.evened)
            fit = replace(fit, calibration=trials.calibration(same))
        return replace(fit, learner=OnlineLearner(job.progress)), job

    def _in_training_order(self, rows: Samples) -> Samples:
        return rows

    def _with_room_for(self, state: FitState, rows: Samples) -> FitState:
        return state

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
        if settings == fit.settings:
            return fit
        self._continued(fit.learner.parameters)
        return fit.with_settings(settings)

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
        Parameters(**{"learning": self._learnings()[-1], **given}).warn_of_unused(given)

    def _continued(self, parameters: Parameters) -> Parameters:
        """A fitted population's parameters, with the user's changes."""
        changed = parameters.updated(given := self._given())
        if changed.points != parameters.points:
            raise InputError(
                f"This population has learning={parameters.learning}, and cannot go on with "
                f"learning={changed.learning}. Start afresh, with its rules_ as initial_rules."
            )
        if changed.learning not in self._learnings():
            changed.warn_of_unused(given)
        return changed

    def _learnings(self) -> list[Learning]:
        """Those that the given settings leave open."""
        return suitable_learnings(("points", self.default_learning), self._given(), self.plain_only)

    def _chooses(self) -> bool:
        return self.n_steps is None or self.n_steps >= FEWEST_STEPS_TO_CHOOSE

    def _learning(self, initial: RuleSet | None = None) -> Learning:
        """The one for a `fit` that does not choose. Initial rules keep theirs, if they may."""
        by_points = self._chooses() if initial is None else initial.adds_points
        return self._learnings()[0 if by_points else -1]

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
