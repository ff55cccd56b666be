"""XCS as a scikit-learn regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.encoding.selection import default_bits
from xcsfpga.encoding.target_cuts import choose_target_cuts
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.xcs.base import XCSEstimator
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.learners.xcs.noise import allowed_epsilon_0, fitting_epsilon_0
from xcsfpga.learners.xcs.online import OnlineLearner
from xcsfpga.learners.xcs.warm_up import Buffer, WarmUp
from xcsfpga.parameters import Parameters
from xcsfpga.rules.clause import Label
from xcsfpga.rules.payoff_scale import Floats, PayoffScale
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples, TableSource, TargetSource
from xcsfpga.state import Rule

# With a payoff beside them, so many fill a row of the widest preset's table.
MOST_DEFAULT_BITS = 126
# A stream's cuts, scale and first ε0 come from so many rows. Later counts measure the noise again.
HELD_ROWS = 500
NOISE_ROWS = (1000, 2000, 4000, 8000, 16_000)


@estimator
class XCSRegressor(RegressorMixin, XCSEstimator):  # type: ignore[misc]
    """XCS with the target as its payoff. A parameter left at None is chosen to suit the data.

    Parameters
    ----------
    n_steps : learning steps in each `fit`, on rows drawn at random.
    population_size : N, the most micro-classifiers.
    max_bits : the most cuts. By default 32 to 126, as the table's size allows.
    cuts : {"column": [thresholds or categories]}, to use exactly these and no other column.
    compact : predict with a small choice of the population's rules.
    max_rules : compact to at most so many. By default 40.
    epsilon_0 : ε0, as a share of the target's range. By default it follows the noise.
    warm_start : let `fit` go on from the last population, with the same cuts.
    initial_rules : start from another regressor's `rules_`, or its file, with its cuts.
    device : "cpu", "sim", "sim:PRESET", "auto" or a serial port. It never changes the result.
    random_state : the seed.

    The others are XCS's own: see docs/algorithm.md.

    Attributes
    ----------
    rules_ : the `RuleSet` that predicts, in the target's unit.
    population_ : every field of every rule, as a data frame. Its payoffs run from 0 to 1.
    state_ : the whole learner.
    result_ : how the last `fit` ran: its device, seconds and cycle counts.
    """

    algorithm = "xcs-regressor"
    default_learning, default_target, most_held_rows = TargetSource.learning, "y", HELD_ROWS

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one step on each row, in order. How rows are split into calls changes nothing."""
        self._begin_stream(X, y)
        return self._continue_stream(X, y, sample_weight)

    def _answers(self, found: Predictions) -> Floats:
        return _scale(self._schema()).values(found.payoffs[:, 0])

    def _check_y(self, y: Any, rows: int) -> Floats:
        return checks.check_targets(y, rows, "XCSClassifier")

    def _targets(self, y: NDArray[Any] | Sequence[Label]) -> Floats:
        return np.asarray(y, float)

    def _first_targets(self, y: Any, rows: int) -> Floats:
        self.target_ = checks.target_name(y, self.default_target)
        return self._check_y(y, rows)

    def _choose_schema(self, table: Table, targets: Floats, stream: bool) -> Schema:
        scale = PayoffScale.of(targets)
        if not stream and (beyond := int(scale.outside(targets).sum())):
            warnings.warn(
                f"{beyond:,} of the targets are very far from the rest, so they are clipped to the "
                f"range {scale.low:g} to {scale.high:g}. If they are real, learn the target's "
                "logarithm.",
                DataWarning,
                stacklevel=2,
            )
        if self.cuts is not None:
            return Schema(self._given_cuts(table, stream), self.target_, scale=scale)
        most = default_bits(table.columns, SAMPLE_ROWS if stream else table.rows, MOST_DEFAULT_BITS)
        encoder = choose_target_cuts(table, scale.payoffs(targets), self.max_bits or most)
        return Schema(encoder, self.target_, scale=scale)

    def _source(self, schema: Schema, rows: Samples) -> TableSource:
        return TargetSource(schema.inputs, Samples(rows.situations, schema.labels(rows.labels)))

    def _defaults(self, source: TableSource) -> Parameters:
        epsilon_0 = self.epsilon_0 or fitting_epsilon_0(source.rows, source.inputs)
        return super()._defaults(source).updated({"epsilon_0": epsilon_0})

    def _with_room_for(self, state: FitState, targets: Floats) -> FitState:
        wanted = PayoffScale.of(targets)
        for end in wanted.low, wanted.high:
            while _scale(state.schema).outside(np.array(end)):
                state = _widened(state, end)
        return state

    def _learn_in_order(self, state: FitState, rows: Samples, device: str) -> FitState:
        """In stretches, which end where the scale must widen or the noise be measured again."""
        while count := len(targets := rows.labels.astype(float)):
            if _scale(state.schema).outside(targets[0]):
                state = _widened(state, float(targets[0]))
            beyond = np.flatnonzero(_scale(state.schema).outside(targets[1:]))[:1] + 1
            [seen] = state.window.counts
            end = min([count, *beyond.tolist(), *(n - seen for n in NOISE_ROWS if n > seen)])
            stretch, rows = rows.take(slice(end)), rows.take(slice(end, None))
            samples = Samples(stretch.situations, state.schema.labels(stretch.labels))
            learner = self._step_on_each(state.learner, samples, device)
            state = replace(state, learner=learner, window=state.window.plus(stretch))
            if seen + end in NOISE_ROWS and self.epsilon_0 is None:
                state = _with_epsilon_0(state, fitting_epsilon_0(state.kept, state.schema.inputs))
        return state

    def _hold_targets(self, y: Floats, buffer: Buffer) -> tuple[Label, ...]:
        return tuple(y[:HELD_ROWS].tolist())

    def _rows_for_final_cuts(self, warm_up: WarmUp) -> int | None:
        return HELD_ROWS if len(warm_up.buffer.labels) == HELD_ROWS else None

    def _adapt_initial(self, rules: RuleSet, y: Any, rows: int) -> RuleSet:
        if not rules.scale:
            raise InputError("initial_rules predict classes. Give rules that predict a number.")
        self._first_targets(y, rows)
        return replace(rules, target=self.target_)


def _scale(schema: Schema) -> PayoffScale:
    assert schema.scale
    return schema.scale


def _widened(fit: FitState, target: float) -> FitState:
    """With more room on this target's side. Every rule keeps its value and its error."""
    old, state = _scale(fit.schema), fit.progress.state
    scale = old.widened(target)
    shrink = old.span / scale.span

    def moved(rule: Rule) -> Rule:
        prediction = int(scale.payoffs(old.values(rule.prediction)))
        return rule._replace(prediction=prediction, error=round(rule.error * shrink))

    state = replace(
        state,
        rules={slot: moved(rule) for slot, rule in state.rules.items()},
        pending=tuple(each._replace(rule=each.rule and moved(each.rule)) for each in state.pending),
    )
    learner = OnlineLearner(replace(fit.progress, state=state))
    fit = replace(fit, schema=replace(fit.schema, scale=scale), learner=learner)
    return _with_epsilon_0(fit, allowed_epsilon_0(state.parameters.epsilon_0 * shrink))


def _with_epsilon_0(fit: FitState, epsilon_0: float) -> FitState:
    parameters = fit.learner.parameters.updated({"epsilon_0": epsilon_0})
    return replace(fit, learner=fit.learner.with_parameters(parameters))
