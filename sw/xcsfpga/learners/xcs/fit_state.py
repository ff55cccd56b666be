"""All that XCS has learned from a table or a stream, and the rules that follow from it.

It imports neither pandas nor scikit-learn, so that a built-in problem starts fast.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, word_count
from xcsfpga.devices.base import Predictions, Residence
from xcsfpga.errors import InputError
from xcsfpga.formats import MIDDLE_PAYOFF
from xcsfpga.learners.xcs.choice import Choice
from xcsfpga.learners.xcs.online import OnlineLearner
from xcsfpga.learners.xcs.weighting import AUTO, ClassWeights
from xcsfpga.rules import importances
from xcsfpga.rules.compaction import compact
from xcsfpga.rules.counting import counted
from xcsfpga.rules.population import aggregation_of, best_first, population_rules
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.probabilities import Calibration, class_shares
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples
from xcsfpga.sources.streams import for_a_stream
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Progress
from xcsfpga.training.deferred import Deferred, resolved

# A stream's probabilities are calibrated on so many of its latest rows.
CALIBRATING_ROWS = 256
# Rules are not chosen on fewer rows than this, if older ones can stand in.
FEWEST_TO_COMPACT = 50


@dataclass(frozen=True)
class Settings:
    """What the estimator's parameters ask of a fitted model."""

    compacting: bool = False
    max_rules: int | None = None
    weights: ClassWeights = field(default_factory=ClassWeights)
    given: dict[str, Any] = field(default_factory=dict)  # of XCS's own, and of the stream's
    applied: bool = True  # whether the learner is known to follow them


@dataclass(frozen=True)
class Stream:
    """How far `partial_fit` has come, since `fit` or from nothing."""

    rows: int = 0
    seed: int = 0
    young: bool = False  # its cuts are not settled, so it starts again from time to time
    cut_rows: int = 0  # the rows from which a young stream's cuts came
    described: bool = False  # its first rows came with their columns described
    classes_listed: bool = False  # so no other class can join
    remainder: dict[str, int] = field(default_factory=dict)  # each class's unspent `sample_weight`
    baseline: tuple[float, ...] = ()  # the share of rows that passed each cut when it was new
    waiting: tuple[int, ...] = ()  # the columns that have not varied yet
    own_scale: bool = False  # the stream, and not `fit`, set the target's range


@dataclass(frozen=True)
class _Saved:
    progress: Progress
    calibration: Calibration | None = None
    choice: Choice | None = None
    stream: Stream = field(default_factory=Stream)
    table_rules: RuleSet | None = None
    compacting: bool = False
    kept: dict[str, list[int]] | None = None  # the training rows that format 2 held
    evened: bool = True


@dataclass(eq=False)
class FitState:
    schema: Schema
    learner: OnlineLearner
    settings: Settings = field(default_factory=Settings)
    compact_rules: RuleSet | None = None
    # The compact rules of a table that is longer than the window. They stand while they do well.
    table_rules: RuleSet | None = None
    calibration: Calibration | Deferred[Calibration | None] | None = None
    choice: Choice | None = None
    stream: Stream = field(default_factory=Stream)
    raw: Any = None  # the stream's `RawRows`
    evened: bool = True  # False if `fit` chose settings under which "auto" weights do nothing
    _whole_rules: RuleSet | Deferred[RuleSet] | None = field(default=None, init=False)
    _training_counts: Sequence[int] = field(default=(), init=False)  # of the classes, after `fit`

    @classmethod
    def empty(cls, schema: Schema, progress: Progress) -> Self:
        return cls(schema, OnlineLearner(progress))

    @property
    def progress(self) -> Progress:
        return self.learner.progress

    @property
    def weights(self) -> ClassWeights:
        weights = self.settings.weights
        return ClassWeights() if weights == AUTO and not self.evened else weights

    @property
    def window(self) -> Samples:
        """A stream's recent rows. After `fit`, a sample of the training rows."""
        return self.learner.cpu.window_rows()

    @property
    def rules(self) -> RuleSet:
        """A whole population's are worked out only when asked for."""
        if self.compact_rules is not None:
            return self.compact_rules
        if self._whole_rules is None:
            rules = self._population(window := self.window)
            if not rules.scale:
                rules = replace(rules, fallback=int(np.argmax(self._class_counts(window))))
            self._whole_rules = rules
        return resolved(self._whole_rules)

    @property
    def _is_live(self) -> bool:
        """Whether the window stands in for the training rows of a whole population."""
        return self.compact_rules is None and self.stream.rows > 0

    def predict(self, situations: Words) -> Predictions:
        """What `rules` give on `cpu`."""
        if self.compact_rules is not None:
            return predict(self.compact_rules, situations)
        return self._with_fallback(self.learner.predict(situations), situations)

    def predict_on(self, device: str, situations: Words, with_payoffs: bool) -> Predictions:
        """The same on a board, which is borrowed unless it holds the whole population already."""
        if self.compact_rules is None:
            wanted = with_payoffs or bool(self.schema.scale)
            if found := self.learner.predict_where_it_was_left(situations, device, wanted):
                return self._with_fallback(found, situations)
        return predict(self.rules, situations, device, with_payoffs)

    def _with_fallback(self, found: Predictions, situations: Words) -> Predictions:
        """From the population's predictions."""
        if found.matched.all() or (self.schema.scale and self.learner.shape.parameters.points):
            return found
        if self.schema.scale:
            return predict(self.rules, situations)
        live = self._is_live
        fallback = np.argmax(self._class_counts(self.window)) if live else self.rules.fallback
        found.actions[~found.matched] = fallback or 0
        return found

    def scores(self, found: Predictions) -> NDArray[np.float64]:
        if self.compact_rules is not None:
            return self.compact_rules.aggregation.scores(found.payoffs)
        return aggregation_of(self.learner.shape.parameters).scores(found.payoffs)

    def probabilities(self, found: Predictions) -> NDArray[np.float64]:
        calibration = resolved(self.calibration) or Calibration()
        counts: Sequence[int]
        if self._is_live:
            counts = self._class_counts(self.window) if calibration.prior else []
        else:
            counts = self._training_counts or self.rules.class_counts
        shares = calibration.probabilities(self.scores(found), counts)
        if not found.matched.all() and self._is_live:
            shares[~found.matched] = class_shares(self._class_counts(self.window))
        elif not found.matched.all():
            shares[~found.matched] = calibration.of_unmatched(self.rules)
        return shares if len(self.schema.classes) > 1 else np.ones((len(shares), 1))

    def importances(self) -> NDArray[np.float64]:
        if len(situations := self.window.situations):
            return importances.by_shuffling(self.rules, situations)
        return importances.by_support(self.rules)

    def fitted(
        self, progress: Callable[[], Progress], samples: Samples, residence: Residence | None = None
    ) -> Self:
        """After a run on these rows. The rules are counted on them all."""
        window = for_a_stream(self.learner.parameters, self.settings.given).window
        origin = Deferred(lambda: self._with_window(progress(), samples))
        learner = OnlineLearner(origin, residence=residence, shape=self.learner.shape)
        stream = Stream(waiting=self.stream.waiting)
        whole = replace(
            self, learner=learner, stream=stream, raw=None, compact_rules=None, table_rules=None
        )
        if self.settings.compacting:
            rules, long = whole._compacted(samples), len(samples.labels) > window
            return replace(whole, compact_rules=rules, table_rules=rules if long else None)
        fitted = replace(whole)
        fitted._whole_rules = Deferred(partial(whole._population, samples))
        fitted._training_counts = self._class_counts(samples)
        return fitted

    def with_stream(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed.stream = replace(self.stream, **changes)
        return changed

    def with_settings(self, settings: Settings) -> Self:
        """Ready to learn from a stream as these say."""
        state = self.progress.state
        changed = state.with_parameters(for_a_stream(state.parameters, settings.given))
        weights = replace(self, settings=settings).weights
        changed = changed.with_class_weights(weights.fixed, weights.imbalance)
        learner = self.learner if changed == state else self.learner.with_state(changed)
        ready = replace(self, learner=learner, settings=settings)
        if settings.compacting != (self.compact_rules is not None):
            return replace(ready, table_rules=None).refreshed()
        return ready

    def refreshed(self, window: Samples | None = None) -> Self:
        """With the compact rules and the calibration that the recent rows give."""
        window = self.window if window is None else window
        rules = self._compacted(window) if self.settings.compacting else None
        if rules is not None and self.table_rules is not None:
            # New rules have seen these rows, so they must win by a row for each of their tests.
            tests = sum(rule.care.bit_count() for rule in rules.rules)
            loss, old_loss = _loss(rules, window), _loss(self.table_rules, window)
            if old_loss <= loss + tests * (2 * loss / len(window.labels) if rules.scale else 1):
                rules = counted(self.table_rules, window)
        fresh = replace(self, compact_rules=rules)
        if not self.schema.scale and len(window.labels):
            now = replace(fresh, calibration=None, raw=None)
            fresh.calibration = Deferred(partial(now._recent_calibration, window))
        return fresh

    def board_state(self) -> LearnerState:
        """The whole population, with the fallback that goes with it."""
        if self.schema.scale:
            return self.progress.state
        own = self.compact_rules is None or not len(self.window.labels)
        fallback = self.rules.fallback if own else np.argmax(self._class_counts(self.window))
        return replace(self.progress.state, fallback=int(fallback or 0))

    def from_board(self, state: LearnerState) -> Self:
        """With a population that has learned from rows of which only its window tells."""
        if not state.parameters.rehearsing:
            state = state.with_window_rows(*self.window.take(slice(0)))
        stream = replace(self.stream, young=False, rows=max(self.stream.rows, 1))
        pulled = replace(self, learner=self.learner.with_state(state), stream=stream, raw=None)
        if len(pulled.window.labels) >= FEWEST_TO_COMPACT or not self.settings.compacting:
            return pulled.refreshed()
        if not len(situations := self.window.situations):
            raise InputError(
                "Neither this compact model nor the board holds rows to choose rules on. Give the "
                "model some with partial_fit, and push that."
            )
        # The target may have drifted, so the population labels the older rows anew.
        actions, _, payoffs = pulled.learner.predict(situations)
        return pulled.refreshed(
            Samples(situations, payoffs[:, 0] if self.schema.scale else actions)
        )

    def _with_window(self, progress: Progress, samples: Samples) -> Progress:
        state, weights = progress.state, self.weights
        state = replace(state, parameters=for_a_stream(state.parameters, self.settings.given))
        rows = np.random.RandomState(0).permutation(len(samples.labels))
        state = state.with_window_rows(*samples.take(rows[: state.parameters.window]))
        counts = self._class_counts(samples)
        state = state.with_class_weights(weights.fixed, weights.imbalance, counts)
        return replace(progress, state=state)

    def _class_counts(self, samples: Samples) -> list[int]:
        classes = self.schema.class_of(samples.labels)
        counts: list[int] = np.bincount(classes, minlength=self.schema.actions).tolist()
        return counts

    def _population(self, samples: Samples) -> RuleSet:
        rules = population_rules(self.schema, self.progress.state)
        if rules.scale and not rules.rules and not rules.adds_points:
            mean = round(samples.labels.mean()) if len(samples.labels) else MIDDLE_PAYOFF
            rules = replace(rules, fallback=mean)
        return best_first(counted(rules, samples))

    def _compacted(self, samples: Samples) -> RuleSet:
        if not len(samples.labels):
            return self._population(samples)
        state, by_class = self.progress.state, self.weights.by_class
        weights = by_class(self._class_counts(samples))[self.schema.class_of(samples.labels)]
        limits = self.settings.max_rules, state.parameters.max_tests
        rules = compact(population_rules(self.schema, state), samples, *limits, weights)
        return counted(rules, samples)

    def _recent_calibration(self, window: Samples) -> Calibration:
        """As sure, on average, as the predictions that were made before their rows were learned."""
        situations, labels = window.take(slice(-CALIBRATING_ROWS, None))
        rules = self.compact_rules
        found = self.learner.predict(situations) if rules is None else predict(rules, situations)
        right = (np.count_nonzero(found.actions == labels) + 1) / (len(labels) + 2)
        unseen = 1 - (self.learner.cpu.loss or 0)
        return Calibration.for_accuracy(self.scores(found), float(min(right, unseen)))

    def to_plain(self) -> Any:
        saved = _Saved(
            self.progress, resolved(self.calibration), self.choice, self.stream, self.table_rules
        )
        compacting = self.compact_rules is not None
        return documents.to_plain(replace(saved, compacting=compacting, evened=self.evened))

    @classmethod
    def from_plain(cls, plain: Any, rules: RuleSet, settings: Settings) -> Self:
        saved = documents.from_plain(_Saved, plain)
        state = saved.progress.state
        if (rules.inputs, rules.actions) != (state.inputs, state.actions):
            raise InputError("The population disagrees with the cuts or the classes.")
        found = cls(rules.schema, OnlineLearner(saved.progress), settings, stream=saved.stream)
        found.calibration, found.choice, found.evened = (
            saved.calibration,
            saved.choice,
            saved.evened,
        )
        found.settings = replace(settings, compacting=saved.compacting)
        if saved.compacting:
            found.compact_rules, found.table_rules = rules, saved.table_rules
        else:
            found._whole_rules = rules
        if not state.parameters.window:
            found._upgrade(rules, saved.kept or {"bits": [], "labels": []})
        # The parameters may have been changed before saving, so they are applied before learning.
        found.settings = replace(found.settings, applied=False)
        return found

    def _upgrade(self, rules: RuleSet, kept: dict[str, list[int]]) -> None:
        """Older formats had no window and no calibration, but format 2 kept rows that give both."""
        bits = np.array(kept["bits"], np.uint64).reshape(-1, word_count(rules.inputs))
        samples = Samples(bits, np.array(kept["labels"], np.int32))
        self.learner = OnlineLearner(self._with_window(self.progress, samples))
        self.table_rules = self.compact_rules
        if len(samples.labels) and not rules.scale and not self.calibration:
            self.calibration = Calibration.on(rules, samples)


def _loss(rules: RuleSet, samples: Samples) -> float:
    """The rows that they get wrong, or for a number their squared error."""
    actions, _, payoffs = predict(rules, samples.situations)
    if rules.scale:
        return float(np.sum((payoffs[:, 0] - samples.labels).astype(float) ** 2))
    return float(np.sum(actions != samples.labels))
