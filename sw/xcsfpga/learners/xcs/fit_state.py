"""All that XCS has learned from a table or a stream, and the rules that follow from it.

It imports neither pandas nor scikit-learn, so that a built-in problem starts fast.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words
from xcsfpga.devices.base import Predictions
from xcsfpga.errors import InputError
from xcsfpga.learners.xcs.choice import Choice
from xcsfpga.learners.xcs.online import OnlineLearner
from xcsfpga.learners.xcs.weighting import ClassWeights
from xcsfpga.learners.xcs.window import Window
from xcsfpga.rules import importances
from xcsfpga.rules.compaction import compact
from xcsfpga.rules.counting import counted
from xcsfpga.rules.population import best_first, population_rules
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.probabilities import Calibration
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Progress

# Rules from a file that kept no rows stand until at least this many new rows can judge them.
FEWEST_TO_JUDGE = 200


@dataclass(frozen=True)
class _Saved:
    progress: Progress
    window: dict[str, Any] | None = None  # format 1 kept no rows
    credit: tuple[int, ...] = ()
    last_table: str = ""
    inherited: RuleSet | None = None
    remainder: dict[str, int] = field(default_factory=dict)
    calibration: Calibration | None = None
    choice: Choice | None = None


@dataclass(eq=False)
class FitState:
    schema: Schema
    learner: OnlineLearner
    window: Window
    credit: tuple[int, ...]  # each class's unspent part of a step
    remainder: dict[str, int] = field(default_factory=dict)  # and of a `sample_weight`
    compacting: bool = False
    max_rules: int | None = None
    weights: ClassWeights = field(default_factory=ClassWeights)
    last_table: str = ""  # the digest of `fit`'s rows, which a warm start must not count again
    inherited: RuleSet | None = None  # rules that were counted on rows which were not kept
    calibration: Calibration | None = None  # from held-out rows; without it, the kept ones serve
    choice: Choice | None = None
    _rules: RuleSet | None = field(default=None, init=False)
    _calibration: Calibration | None = field(default=None, init=False)

    @classmethod
    def empty(cls, schema: Schema, progress: Progress) -> Self:
        return cls(schema, OnlineLearner(progress), Window.empty(schema), (0,) * schema.actions)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_calibration": None}

    @property
    def progress(self) -> Progress:
        return self.learner.progress

    @property
    def kept(self) -> Samples:
        situations, targets = self.window.samples
        return Samples(situations, self.schema.labels(targets))

    @property
    def rules(self) -> RuleSet:
        """Worked out when first needed, so that a stream of small batches does not pay for it."""
        if self._rules is None:
            self._rules = self._choose_rules(self.kept, self.window.counts)
            if self._inherits():
                self._rules = self._with_inherited_counts(self._rules)
        return self._rules

    def predict(self, situations: Words) -> Predictions:
        """What `rules` give on `cpu`. Between a stream's calls, it seldom has to work them out."""
        if self.learner.stepped and not self.compacting:
            predictions = self.learner.predict(situations)
            if predictions.matched.all():
                return predictions
        return predict(self.rules, situations)

    def probabilities(self, predictions: Predictions) -> NDArray[np.float64]:
        rules, calibration = self.rules, self.calibration or self._calibration
        if calibration is None:
            judged = any(self.window.counts) and not self._inherits()
            calibration = Calibration.on(rules, self.kept) if judged else Calibration()
            self._calibration = calibration
        scores = rules.aggregation.scores(predictions.payoffs)
        shares = calibration.probabilities(scores, rules.class_counts)
        shares[~predictions.matched] = calibration.of_unmatched(rules)
        return shares

    def importances(self) -> NDArray[np.float64]:
        if self._inherits():
            return importances.by_support(self.rules)
        return importances.by_shuffling(self.rules, self.window.samples.situations)

    def fitted(self, progress: Progress, rows: Samples, digest: str) -> Self:
        """After a run on these rows. If they are all that it has seen, its counts are exact."""
        window = self.window if digest == self.last_table else self.window.plus(rows)
        fitted = replace(
            self, learner=OnlineLearner(progress), window=window, last_table=digest, inherited=None
        )
        if sum(window.counts) == len(rows.labels):
            samples = Samples(rows.situations, self.schema.labels(rows.labels))
            fitted._rules = fitted._choose_rules(samples, window.counts)
        return fitted

    def board_state(self) -> LearnerState:
        """The whole population, with the fallback that goes with it."""
        state, rules = self.progress.state, self.rules
        if self.schema.scale:
            return state
        if len(rules) != len(state.rules) and any(self.window.counts):
            rules = self._population(self.kept, self.window.counts)
        return replace(state, fallback=rules.fallback or 0)

    def from_board(self, state: LearnerState) -> Self:
        """With a population that has learned from rows which we have not seen."""
        pulled = replace(self, learner=OnlineLearner(replace(self.progress, state=state)))
        rules, situations = pulled._population(self.kept, self.window.counts), self.kept.situations
        pulled._rules = rules = rules if rules.scale else replace(rules, fallback=state.fallback)
        if self.compacting and not len(situations):
            raise InputError(
                "This compact model is of format 1, which kept no rows to compact on. "
                "Fit it again, or give it rows with partial_fit, and push that."
            )
        if self.compacting:
            # The target may have drifted since, so the population labels the kept rows anew.
            actions, _, payoffs = predict(rules, situations)
            samples = Samples(situations, payoffs[:, 0] if rules.scale else actions)
            pulled._rules = counted(pulled._compacted(samples), samples)
        return pulled

    def _inherits(self) -> bool:
        old = self.inherited
        return old is not None and sum(self.window.counts) < max(FEWEST_TO_JUDGE, *old.support, 0)

    def _population(self, samples: Samples, counts: tuple[int, ...]) -> RuleSet:
        rules = population_rules(self.schema, self.progress.state)
        if rules.scale and not rules.rules:
            rules = replace(rules, fallback=round(samples.labels.mean()))
        return best_first(counted(rules, samples, counts))

    def _choose_rules(self, samples: Samples, counts: tuple[int, ...]) -> RuleSet:
        if not self.compacting:
            return self._population(samples, counts)
        if self.inherited is not None and self._inherits():
            return counted(self.inherited, samples, counts)
        weights = self.weights.by_class(counts) * self.window.rows_each_stands_for
        kept = self.kept
        rules = self._compacted(kept, weights[self.schema.class_of(kept.labels)])
        return counted(rules, samples, counts)

    def _compacted(self, samples: Samples, weights: NDArray[np.float64] | None = None) -> RuleSet:
        state = self.progress.state
        population = population_rules(self.schema, state)
        return compact(population, samples, self.max_rules, state.parameters.max_tests, weights)

    def _with_inherited_counts(self, rules: RuleSet) -> RuleSet:
        old = self.inherited
        assert old is not None
        records = zip(old.rules, old.support, old.correct, strict=False)
        before = {rule[:3]: (support, right) for rule, support, right in records}
        earlier = np.array([before.get(each[:3], (0, 0)) for each in rules.rules], int).reshape(
            -1, 2
        )
        return replace(
            rules,
            fallback=old.fallback,
            support=tuple((earlier[:, 0] + rules.support).astype(int).tolist()),
            correct=tuple((earlier[:, 1] + rules.correct).astype(int).tolist()),
            unmatched=(),
            class_counts=(),
        )

    def to_plain(self) -> Any:
        inherited, window = self.inherited if self._inherits() else None, self.window.to_plain()
        saved = _Saved(
            self.progress, window, self.credit, self.last_table, inherited, self.remainder
        )
        return documents.to_plain(replace(saved, calibration=self.calibration, choice=self.choice))

    @classmethod
    def from_plain(cls, plain: Any, rules: RuleSet, **settings: Any) -> Self:
        saved = documents.from_plain(_Saved, plain)
        state = saved.progress.state
        if (rules.inputs, rules.actions) != (state.inputs, state.actions):
            raise InputError("The population disagrees with the cuts or the classes.")
        found = replace(cls.empty(rules.schema, saved.progress), **settings)
        found.inherited, found._rules, found.remainder = rules, rules, saved.remainder
        found.calibration, found.choice = saved.calibration, saved.choice
        if saved.window is not None:
            found.window, found.inherited = Window.from_plain(saved.window, rules), saved.inherited
            found.credit, found.last_table = saved.credit, saved.last_table
        return found
