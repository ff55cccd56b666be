"""XCS as a scikit-learn regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from xcsfpga.bits import unpack_rows
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.selection import default_bits, magnitude
from xcsfpga.encoding.target_cuts import choose_target_cuts
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.xcs import growth, target_range
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.learners.xcs.noise import fitting_epsilon_0
from xcsfpga.learners.xcs.stream_run import FEWEST_FOR_CUTS, REVIEW_ROWS
from xcsfpga.learners.xcs.streaming import StreamingEstimator
from xcsfpga.learners.xcs.weighting import ClassWeights
from xcsfpga.learners.xcs.wild_targets import explained
from xcsfpga.parameters import Learning
from xcsfpga.rules.clause import Label
from xcsfpga.rules.payoff_scale import Floats, PayoffScale
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples, TableSource, TargetSource
from xcsfpga.sources.streams import STREAM_TARGET_CUTS

# With a payoff beside them, so many fill a row of the widest preset's table.
MOST_DEFAULT_BITS = 126


@estimator
class XCSRegressor(RegressorMixin, StreamingEstimator):  # type: ignore[misc]
    """XCS with the target as its payoff. A parameter left at None is chosen to suit the data.

    Parameters
    ----------
    learning : "points", or "reinforcement" for plain XCS.
    n_steps : learning steps in each `fit`, on rows drawn at random.
    population_size : N, the most micro-classifiers.
    max_bits : the most cuts. By default 32 to 126, as the table's size allows.
    cuts : {"column": [thresholds or categories]}, to use exactly these and no other column.
    compact : predict with a small choice of the population's rules.
    max_rules : compact to at most so many. By default 40.
    epsilon_0 : plain XCS's ε0, as a share of the target's range. By default it follows the noise.
    warm_start : let `fit` go on from the last population, with the same cuts.
    rehearsals : in a stream, the steps on recent rows that follow each new row. By default 15.
    window : the most recent rows that a stream keeps, as answers to the cuts. By default 1,024.
    initial_rules : start from another regressor's `rules_`, or its file, with its cuts.
    device : "cpu", "sim", "sim:PRESET", "auto" or a serial port. It never changes the result.
    random_state : the seed.

    The others are XCS's own: see docs/algorithm.md.

    Attributes
    ----------
    rules_ : the `RuleSet` that predicts, in the target's unit.
    choice_ : the settings that `fit` chose, and how each candidate did on held-out rows.
    population_ : every field of every rule, as a data frame. Its payoffs run from 0 to 1.
    state_ : the whole learner.
    result_ : how the last `fit` ran: its device, seconds and cycle counts.
    """

    algorithm = "xcs-regressor"
    default_learning, default_target = TargetSource.learning, "y"
    most_stream_cuts = STREAM_TARGET_CUTS
    plain_only = ("beta", "mu")

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn these rows of a stream, in order. How rows are split into calls changes nothing."""
        self._learn_stream(X, y, sample_weight)
        return self

    def _answers(self, found: Predictions) -> Floats:
        return _scale(self._schema()).values(found.payoffs[:, 0])

    def _check_y(self, y: Any, rows: int) -> Floats:
        return checks.check_targets(y, rows, "XCSClassifier")

    def _targets(self, y: NDArray[Any] | Sequence[Label]) -> Floats:
        return np.asarray(y, float)

    def _first_targets(self, y: Any, rows: int) -> Floats:
        self.target_ = checks.target_name(y, self.default_target)
        return self._check_y(y, rows)

    def _choose_schema(self, table: Table, targets: Floats) -> Schema:
        scale = PayoffScale.of(targets, explained(table.values, targets))
        scale = scale.centred(targets) if self._learning() == "points" else scale
        if beyond := int(scale.outside(targets).sum()):
            warnings.warn(
                f"{beyond:,} of the targets are very far from the rest, so they are clipped to the "
                f"range {scale.low:g} to {scale.high:g}. No column explains them. If they are "
                "real, learn the target's logarithm.",
                DataWarning,
                stacklevel=2,
            )
        if self.cuts is not None:
            return Schema(self._given_cuts(table, stream=False), self.target_, scale=scale)
        most = default_bits(table.columns, table.rows, MOST_DEFAULT_BITS)
        encoder = choose_target_cuts(table, scale.payoffs(targets), self.max_bits or most)
        return Schema(encoder, self.target_, scale=scale)

    def _source(self, schema: Schema, rows: Samples, weights: ClassWeights) -> TableSource:
        return TargetSource(schema.inputs, Samples(rows.situations, schema.labels(rows.labels)))

    def _changes(self, source: TableSource, learning: Learning) -> dict[str, Any]:
        changes = super()._changes(source, learning)
        if learning == "reinforcement" and self.epsilon_0 is None:
            changes["epsilon_0"] = fitting_epsilon_0(source.rows, source.inputs)
        return changes

    def _learnings(self) -> list[Learning]:
        if self.learning == "supervised":
            raise InputError("A regressor's learning must be points or reinforcement.")
        return super()._learnings()

    def _with_room_for(self, state: FitState, rows: Samples) -> FitState:
        bits = unpack_rows(rows.situations, state.schema.inputs).T
        targets = rows.labels.astype(float)
        wanted = PayoffScale.of(targets, explained(bits, targets))
        if not _scale(state.schema).span:
            return replace(state, schema=replace(state.schema, scale=wanted))
        while _scale(state.schema).outside(np.array([wanted.low, wanted.high])).any():
            state = growth.widened(state)
        return state

    def _schema_for_stream(self, encoder: Encoder, targets: Floats) -> Schema:
        scale = PayoffScale(-magnitude(targets), magnitude(targets))
        if len(targets) >= FEWEST_FOR_CUTS:
            scale = target_range.stream_scale(targets)
        return Schema(encoder, self.target_, scale=scale)

    def _choose_stream_cuts(self, table: Table, labels: NDArray[Any], most: int) -> Encoder:
        return choose_target_cuts(table, labels, most)

    def _has_enough_rows(self, table: Table, targets: Floats) -> bool:
        return table.rows >= REVIEW_ROWS

    def _adapt_initial(self, rules: RuleSet, y: Any, rows: int) -> RuleSet:
        if not rules.scale:
            raise InputError("initial_rules predict classes. Give rules that predict a number.")
        self._first_targets(y, rows)
        return replace(rules, target=self.target_)


def _scale(schema: Schema) -> PayoffScale:
    assert schema.scale
    return schema.scale
