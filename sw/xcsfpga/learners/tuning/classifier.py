"""Rule sets from other learners, tuned by a GA."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.sampling import fair_sample
from xcsfpga.encoding.wording import describe
from xcsfpga.errors import InputError
from xcsfpga.learners import checks
from xcsfpga.learners.base import RankedRuleClassifier, plain_predictions
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.tuning import rule_evolution
from xcsfpga.learners.tuning.extraction import extract_rules, fit_source
from xcsfpga.learners.tuning.intervals import Attributes, IntervalRule
from xcsfpga.rules.ruleset import ranked_rule
from xcsfpga.storage import documents


@dataclass(frozen=True)
class Tuning:
    rules: tuple[IntervalRule, ...]  # the best first
    source_accuracy: dict[str, float]
    changes: tuple[tuple[str, IntervalRule, IntervalRule | None], ...]


@estimator
class RuleTuningClassifier(RankedRuleClassifier):
    """Takes rules from other classifiers, then evolves whole sets of them. See docs/tuned-rules.md.

    Parameters
    ----------
    estimators : a scikit-learn classifier or a list; by default a tree and a neural network.
    population_size, n_generations : the GA's budget.
    rule_price : what a rule must earn to stay, in training rows. It guards against overfitting.
    max_rules : the most rules that the sources may give.
    max_bits : the most distinct cuts.

    Attributes
    ----------
    source_accuracy_ : each source's accuracy on the training rows.
    changes_ : a data frame of each rule before and after.
    """

    algorithm = "tuned-rules"

    estimators: Any = field(default=None, kw_only=False)
    population_size: int = 20
    n_generations: int = 1000
    rule_price: float = 1.5
    max_rules: int = 999

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        size = checks.check_whole("population_size", self.population_size, 2, 10_000)
        generations = checks.check_whole("n_generations", self.n_generations, 0)
        price = checks.check_real("rule_price", self.rule_price, 0)
        most = checks.check_whole("max_rules", self.max_rules, 2, 30_000)
        seed = checks.seed_from(self.random_state) % 2**32
        estimators = self._estimators()
        table, encoder, samples = self._first_samples(X, y, sample_weight)
        attributes = Attributes(encoder)
        rows = fair_sample(samples.labels)
        levels, labels = attributes.levels(table)[rows], samples.labels[rows]

        accuracy, sources = {}, {}
        for number, given in enumerate(estimators, 1):
            name = f"{number}: {type(given).__name__}"
            source = fit_source(given, attributes, levels, labels, seed)
            accuracy[name] = float(np.mean(source.predict(attributes.to_bits(levels)) == labels))
            found = extract_rules(source, attributes, levels, seed)
            found.sort(key=lambda rule: -rule.fires(levels).sum())
            sources[name] = found[: max(most // len(estimators), 1)]
        index = rule_evolution.index_rows(levels, labels, attributes.tops)
        tuned = rule_evolution.evolve(index, list(sources.values()), size, generations, price, seed)

        def precision(rule: IntervalRule) -> float:
            firing = rule.fires(levels)
            return float((np.sum(labels[firing] == rule.label) + 1) / (firing.sum() + 2))

        kept = sorted(dict.fromkeys(filter(None, tuned)), key=lambda rule: -precision(rule))
        before = [(name, rule) for name, rules in sources.items() for rule in rules]
        changes = tuple((name, old, new) for (name, old), new in zip(before, tuned, strict=True))
        self.tuning_ = Tuning(tuple(kept), accuracy, changes)
        lowered = [
            ranked_rule(*attributes.ternary(rule), rule.label, precision(rule)) for rule in kept
        ]
        return self._adopt(encoder, lowered, samples)

    def _estimators(self) -> list[Any]:
        if self.estimators is None:
            return default_sources()
        given = self.estimators if isinstance(self.estimators, list | tuple) else [self.estimators]
        if not given or not all(
            hasattr(each, "fit") and not isinstance(each, type) and is_classifier(each)
            for each in given
        ):
            raise InputError(
                f"estimators must be scikit-learn classifiers, not {self.estimators!r}."
            )
        return list(given)

    def _predict_in_software(self, X: Any) -> Predictions:
        levels = Attributes(self.rules_.encoder).levels(self._table(X))
        actions = np.full(len(levels), self.rules_.fallback or 0, np.int32)
        matched = np.zeros(len(levels), bool)
        for rule in reversed(self.tuning_.rules):
            firing = rule.fires(levels)
            actions[firing], matched[firing] = rule.label, True
        return plain_predictions(actions, matched)

    @property
    def source_accuracy_(self) -> dict[str, float]:
        return self.tuning_.source_accuracy

    @property
    def changes_(self) -> pd.DataFrame:
        attributes = Attributes(self.rules_.encoder)

        def words(rule: IntervalRule | None) -> str:
            return describe(attributes.encoder, *attributes.ternary(rule)) if rule else "(dropped)"

        rows = [
            (name, self.classes_[old.label], words(old), words(new))
            for name, old, new in self.tuning_.changes
        ]
        return pd.DataFrame(rows, columns=["source", "class", "before", "after"])

    def summary(self, X: Any, y: Any) -> dict[str, float]:
        return {
            f"training accuracy of source {name}": share
            for name, share in self.source_accuracy_.items()
        }

    def to_model(self) -> Model:
        return self._model_of_rules(documents.to_plain(self.tuning_))

    def _restore(self, model: Model) -> None:
        super()._restore(model)
        self.tuning_ = documents.from_plain(Tuning, model.learned)


def default_sources() -> list[Any]:
    return [
        DecisionTreeClassifier(max_leaf_nodes=128),
        MLPClassifier((32,), solver="lbfgs", alpha=1, max_iter=100),
    ]
