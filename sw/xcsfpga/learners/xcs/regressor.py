"""XCS as a scikit-learn regressor."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.encoding.selection import default_bits
from xcsfpga.encoding.target_cuts import choose_target_cuts
from xcsfpga.errors import CapacityError, DataWarning
from xcsfpga.io.reading import as_sheet
from xcsfpga.io.sheet import as_frame
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.base import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.sample_weight import rows_of_stream, rows_to_fit, sorted_rows
from xcsfpga.learners.xcs.base import XCSEstimator
from xcsfpga.learners.xcs.held_rows import HeldRows, rows_for_interim_cuts
from xcsfpga.learners.xcs.learned_values import LearnedValues, Rows
from xcsfpga.learners.xcs.live import LiveProgress
from xcsfpga.learners.xcs.noise import fitting_epsilon_0
from xcsfpga.rules import importances
from xcsfpga.rules.payoff_scale import Floats, PayoffScale
from xcsfpga.rules.value_compaction import USUAL_MAX_RULES
from xcsfpga.rules.value_rules import ValueRules, Values
from xcsfpga.sources import TargetSource
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Callback, Job

# With a payoff beside them, so many fill a row of the widest preset's table.
MOST_DEFAULT_BITS = 126
# A stream's cuts, scale and first ε0 come from so many rows. Later counts measure the noise again.
HELD_ROWS = 500
NOISE_ROWS = (1000, 2000, 4000, 8000, 16_000)
# Fewer rows may not show what a column holds.
FEWEST_TO_CHECK_CUTS = 20


@dataclass
class _Holding:
    rows: HeldRows
    table: Table
    interim: LearnedValues | None = None  # what predicts until the cuts are fixed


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
    device : "cpu", "sim", "sim:PRESET", "auto" or a serial port. It never changes the result.
    random_state : the seed.

    The others are XCS's own: see docs/algorithm.md.

    Attributes
    ----------
    rules_ : the `ValueRules` that predict, in the target's unit.
    population_ : every field of every rule, as a data frame. Its payoffs run from 0 to 1.
    state_ : the whole learner.
    result_ : how the last `fit` ran: its device, seconds and cycle counts.
    """

    algorithm = "xcs-regressor"

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callbacks: Sequence[Callback] = ()
    ) -> Self:
        """The `callbacks` follow the run: see `xcsfpga.training.Callback`."""
        self._check_xcs_settings(TargetSource.learning)
        table = self._first_table(X)
        targets = checks.check_targets(y, table.rows, "XCSClassifier")
        if sample_weight is not None or table.rows <= SAMPLE_ROWS:
            order = sorted_rows(table.values, targets)
            order = rows_to_fit(sample_weight, np.zeros(table.rows), order)
            table, targets = table.take(order), targets[order]
        learned, rows, job = self._plan(
            table, targets, checks.target_name(y, "y"), self.random_state, stream=False
        )
        if beyond := int(learned.scale.outside(targets).sum()):
            warnings.warn(
                f"{beyond:,} of the targets are very far from the rest, so they are clipped to the "
                f"range {learned.scale.low:g} to {learned.scale.high:g}. If they are real, learn "
                "the target's logarithm.",
                DataWarning,
                stacklevel=2,
            )
        self.result_ = self._train(job, self.device, callbacks)
        self.learned_: LearnedValues = learned.after(LiveProgress(self.result_.progress), rows)
        self.held_: _Holding | None = None
        self.unspent_: dict[str, int] = {}
        _ = self.rules_
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one step on each row, in order. How rows are split into calls changes nothing."""
        self._check_xcs_settings(TargetSource.learning)
        target, self.unspent_ = checks.target_name(y, "y"), getattr(self, "unspent_", {})
        if sample_weight is not None:
            X = as_frame(X)
            targets = checks.check_targets(y, len(X), "XCSClassifier")
            chosen, self.unspent_ = rows_of_stream(sample_weight, np.zeros(len(X)), self.unspent_)
            if not len(chosen):
                return self
            X, y = X.iloc[chosen], targets[chosen]
        if self.__sklearn_is_fitted__() and not self.held_:
            self.learned_ = self._step_through(self.learned_, self._rows(X, y), self.device)
        else:
            self._hold(X, y, target)
        return self

    def predict(self, X: Any) -> Floats:
        return self._run(X, self.device).values

    def unmatched(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that no rule matches."""
        return ~self._run(X, self.device).matched

    def report(self, X: Any, device: str) -> tuple[dict[str, NDArray[Any]], int]:
        """The columns that `xcsfpga predict` prints, and the number of unmatched rows."""
        values, matched = self._run(X, device)
        return {"prediction": values}, int((~matched).sum())

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the squared change in predictions when one is shuffled."""
        rules, rows = self.rules_, self._learned().kept.situations
        return importances.by_shuffling_values(rules.encoder, rows, lambda x: rules.run(x).values)

    @property
    def rules_(self) -> ValueRules:
        return self._learned().rules

    def with_board_state(self, state: LearnerState) -> Self:
        """A copy, with the population that a board has made of `board_state`."""
        pulled = copy.copy(self)
        pulled.learned_, pulled.held_ = self._learned().from_board(state), None
        return pulled

    def _column_names(self) -> list[str]:
        return list(self.held_.rows.names) if self.held_ else super()._column_names()

    def _encoder(self) -> Encoder:
        return self._learned().encoder

    def _learned(self) -> LearnedValues:
        check_is_fitted(self)
        if self.held_ is None:
            return self.learned_
        if self.held_.interim is None:
            count = self.held_.table.rows
            self.held_.interim = self._learn_held(
                self.held_, rows_for_interim_cuts(count), count, "cpu"
            )
        return self.held_.interim

    def _run(self, X: Any, device: str) -> Values:
        situations = self._situations(X)
        if str(device).lower() == "cpu":
            return self._learned().predict(situations)
        try:
            return self.rules_.run(situations, device)
        except CapacityError as error:
            raise self._with_fix(error) from None

    def _plan(
        self, table: Table, targets: Floats, target: str, random_state: Any, stream: bool
    ) -> tuple[LearnedValues, Rows, Job]:
        scale = PayoffScale.of(targets)
        if self.cuts is None:
            count = SAMPLE_ROWS if stream else table.rows
            most = self.max_bits or default_bits(table.columns, count, MOST_DEFAULT_BITS)
            encoder = choose_target_cuts(table, scale.payoffs(targets), most)
        else:
            encoder = self._given_cuts(table, stream)
        rows = Rows(encoder.encode(table.values), targets)
        source = TargetSource(len(encoder.cuts), rows.samples(scale))
        usual = source.usual_settings()[0]
        if self.epsilon_0 is None:
            usual = usual.updated({"epsilon_0": fitting_epsilon_0(source.rows, source.inputs)})
        job = self._new_job(source, usual, random_state)
        learned = LearnedValues.nothing(encoder, target, scale, job.progress)
        return self._configured(learned), rows, job

    def _configured(self, learned: LearnedValues) -> LearnedValues:
        return replace(learned, max_rules=self.max_rules or USUAL_MAX_RULES * self.compact or None)

    def _rows(self, X: Any, y: Any) -> Rows:
        situations = self._situations(X)
        return Rows(situations, checks.check_targets(y, len(situations), "XCSClassifier"))

    def _step_through(self, learned: LearnedValues, rows: Rows, device: str) -> LearnedValues:
        """In stretches, which end where the scale must widen or the noise be measured again."""
        learned = self._configured(learned)
        while count := len(rows.targets):
            if learned.scale.outside(rows.targets[:1])[0]:
                learned = learned.widened(float(rows.targets[0]))
            beyond = np.flatnonzero(learned.scale.outside(rows.targets[1:]))[:1] + 1
            due = [each - learned.row_count for each in NOISE_ROWS if each > learned.row_count]
            end = min([count, *beyond.tolist(), *due])
            stretch, rows = rows.take(slice(end)), rows.take(slice(end, None))
            live = self._step_on_each(learned.live, stretch.samples(learned.scale), device)
            learned = learned.after(live, stretch)
            if learned.row_count in NOISE_ROWS and self.epsilon_0 is None:
                learned = learned.following_noise()
        return learned

    def _hold(self, X: Any, y: Any, target: str) -> None:
        """Add to the rows that are held back. Once there are enough, fix the cuts and learn."""
        earlier = self.held_ if self.__sklearn_is_fitted__() else None
        self._check_columns(X, reset=not earlier)
        sheet = as_sheet(X)
        targets = checks.check_targets(y, len(sheet.row_numbers), "XCSClassifier")
        rows = earlier.rows if earlier else self._no_rows(sheet, target)
        before = len(rows.labels)
        rows = rows.plus(sheet, tuple(targets[:HELD_ROWS].tolist()), HELD_ROWS)
        self.held_ = held = _Holding(rows, rows.table())
        if self.cuts is not None and len(rows.labels) >= FEWEST_TO_CHECK_CUTS:
            # A bad cut is refused now, and not once the rows are no longer held back.
            self._given_cuts(held.table, stream=True)
        if len(rows.labels) == HELD_ROWS:
            self._warn_of_identifiers(held.table)
            self.learned_, self.held_ = self._learn_held(held, HELD_ROWS, before, self.device), None
            self.learned_ = self._step_through(self.learned_, self._rows(X, y), self.device)

    def _learn_held(self, held: _Holding, for_cuts: int, count: int, device: str) -> LearnedValues:
        """With the cuts and the scale that the first rows give, a step on each of `count` rows."""
        first, targets = slice(for_cuts), np.array(held.rows.labels, float)
        learned, _, _ = self._plan(
            held.table.take(first), targets[first], held.rows.target, held.rows.seed, stream=True
        )
        rows = Rows(learned.encoder.encode(held.table.values), targets)
        return self._step_through(learned, rows.take(slice(count)), device)

    def to_model(self) -> Model:
        learned = self._held_as_plain(self.held_.rows) if self.held_ else self.learned_.to_plain()
        return self._model("", None, learned | {"unspent": self.unspent_})

    def _restore(self, model: Model) -> None:
        learned = dict(model.learned)
        self.unspent_ = {name: int(parts) for name, parts in dict(learned.pop("unspent")).items()}
        if "held" in learned:
            rows = documents.from_plain(HeldRows, learned["held"])
            self.held_ = _Holding(rows, rows.table())
        else:
            self.learned_, self.held_ = LearnedValues.from_plain(learned), None
            self.learned_.max_rules = self._configured(self.learned_).max_rules
