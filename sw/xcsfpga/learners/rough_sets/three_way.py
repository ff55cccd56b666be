"""Three-way decisions with decision-theoretic rough sets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, from_rows, unpack_rows
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.sampling import fair_sample
from xcsfpga.learners import checks
from xcsfpga.learners.base import RankedRuleClassifier
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.rough_sets import reducts
from xcsfpga.learners.rough_sets.thresholds import OPTIMIZERS, Losses, Thresholds, ThresholdSearch
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.clause import Decision
from xcsfpga.rules.probabilities import fallback_shares, led_by
from xcsfpga.rules.ruleset import ranked_rule
from xcsfpga.sources import Samples
from xcsfpga.storage import documents

WORDS = np.array(["", *(decision.name.lower() for decision in Decision)])
# In rows: a cut must gain more than noise would.
CUT_PRICE = 0.5


@dataclass(frozen=True)
class RoughSets:
    thresholds: Thresholds
    losses: Losses
    counts: dict[int, tuple[int, ...]]  # each equivalence class's rows, by label


@estimator
class ThreeWayClassifier(RankedRuleClassifier):
    """Accepts, defers or rejects each row, by the training rows that look the same.

    With two classes the decision is about `classes_[1]`, and with more about the likeliest class.
    See docs/three-way.md.

    Parameters
    ----------
    losses : (PP, BP, NP, PN, BN, NN). Without them α and β are learned.
    miss_cost : without `losses`, the cost of a wrong rejection; a wrong acceptance costs 1.
    defer_cost : without `losses`, the least price of deferring, as a share of the cheaper mistake.
    optimizer : "annealing", "plain-annealing" or "alcofa", for the thresholds.
    max_bits : the most cuts, of which a reduct is kept. Each of its columns may add one.
    n_jobs : threads for the annealing chains. They never change the result.
    """

    algorithm = "three-way"

    losses: Any = None
    miss_cost: float = 1.0
    defer_cost: float = 0.25
    optimizer: str = "annealing"
    n_jobs: int | None = None

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        losses = None if self.losses is None else Losses.checked(self.losses)
        gamma = 1 / (1 + checks.check_real("miss_cost", self.miss_cost, 0.001, 1000))
        checks.check_real("defer_cost", self.defer_cost, 0.001, 1)
        checks.check_choice("optimizer", self.optimizer, OPTIMIZERS)
        seed, jobs = checks.seed_from(self.random_state), checks.check_jobs(self.n_jobs)
        table, encoder, (situations, labels) = self._first_samples(X, y, sample_weight)

        rows = fair_sample(labels)
        bits = unpack_rows(situations[rows], len(encoder.cuts)).T.astype(np.int32)
        reduction = reducts.ReductSearch(bits, labels[rows], reducts.held_out_cost, CUT_PRICE)
        reduct = reduction.solve("annealing", seed, jobs)
        encoder = _guarded(encoder, [encoder.cuts[bit] for bit in reduct])
        samples = Samples(encoder.encode(table), labels)
        keys, group = _equivalence_classes(samples.situations)
        counts = np.zeros((len(keys), len(self.classes_)), int)
        np.add.at(counts, (group, labels), 1)

        if losses:
            thresholds = losses.thresholds()
        else:
            search = ThresholdSearch(_probabilities(counts)[group], gamma, self._floor())
            thresholds = search.solve(self.optimizer, seed, jobs)
        known = dict(zip(keys, map(tuple, counts.tolist()), strict=True))
        self.sets_ = RoughSets(thresholds, losses or Losses.implied_by(thresholds), known)
        actions, decisions = self._verdicts(counts)
        care, sizes = (1 << len(encoder.cuts)) - 1, counts.sum(axis=1)
        precisions = counts[np.arange(len(keys)), actions] / sizes
        lowered = [
            ranked_rule(care, keys[i], int(actions[i]), precisions[i], decisions[i])
            for i in np.argsort(-sizes, kind="stable")
        ]
        return self._adopt(encoder, lowered, samples, FirstMatch(three_way=True))

    @property
    def thresholds_(self) -> Thresholds:
        return self.sets_.thresholds

    def decide(self, X: Any) -> NDArray[np.str_]:
        """Say accept, defer or reject for each row. One like no training row is deferred."""
        return WORDS[self._run(X, with_payoffs=True).payoffs.max(axis=1)]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The smoothed class shares of the training rows that look the same.

        Where mistakes differ in cost, `predict` gives the cheaper class, not always the likelier.
        """
        counts, group = self._look_up(X)
        classes = len(self.classes_)
        shares = (counts + 1 / classes) / (counts.sum(axis=1, keepdims=True) + 1)
        shares[~counts.any(axis=1)] = fallback_shares(self.rules_)
        if classes == 2 and not np.isclose(self.thresholds_.gamma, 0.5):
            return np.asarray(shares[group])
        return led_by(self._predict_in_software(X).actions, shares[group])

    def summary(self, X: Any, y: Any) -> dict[str, float]:
        """Accuracy, the share deferred and the mean loss on these rows. They belong together."""
        actions, _, votes = self._run(X, with_payoffs=True)
        labels = checks.number_labels(checks.check_labels(y, len(actions)), self.classes_)
        decisions, right = votes.max(axis=1), actions == labels
        decided = decisions != Decision.DEFER
        positive = labels == 1 if len(self.classes_) == 2 else right
        agreeing = (decisions == Decision.ACCEPT) == positive
        floor = self._floor() if self.losses is None else 0
        risks = self.sets_.losses.risks(positive.astype(float), floor)
        return {
            "accuracy when forced": float(right.mean()),
            "accuracy of decisions": float(agreeing[decided].sum() / max(decided.sum(), 1)),
            "share deferred": float(1 - decided.mean()),
            "cost a row": float(np.choose(decisions - 1, risks).mean()),
        }

    def report(self, X: Any, device: str) -> tuple[dict[str, NDArray[Any]], int]:
        actions, matched, votes = self._run(X, True, device)
        columns = {"prediction": self.classes_[actions], "decision": WORDS[votes.max(axis=1)]}
        return columns, int((~matched).sum())

    def _floor(self) -> float:
        return self.defer_cost * min(self.miss_cost, 1)

    def _verdicts(self, counts: NDArray[np.int_]) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
        p = _probabilities(counts)
        binary = counts.shape[1] == 2
        actions = (p >= self.thresholds_.gamma).astype(int) if binary else counts.argmax(axis=1)
        return actions, self.thresholds_.decide(p)

    def _look_up(self, X: Any) -> tuple[NDArray[np.int_], NDArray[np.intp]]:
        """Group the rows that look the same. Give each group's counts, and each row's group."""
        keys, group = _equivalence_classes(self._situations(X))
        unseen = (0,) * len(self.classes_)
        return np.array([self.sets_.counts.get(key, unseen) for key in keys]), group

    def _predict_in_software(self, X: Any) -> Predictions:
        counts, group = self._look_up(X)
        seen, (actions, decisions) = counts.sum(axis=1) > 0, self._verdicts(counts)
        chosen = np.where(seen, actions, self.rules_.fallback or 0).astype(np.int32)
        votes = np.where(seen, decisions, Decision.DEFER).astype(np.int32)
        return Predictions(chosen[group], seen[group], votes[group, None])

    def _input_limit(self, inputs: int) -> str:
        return super()._input_limit(inputs // 2)

    def _rule_limit(self, rules: int) -> str:
        return f"max_bits={(rules - 1).bit_length() - 1}"

    def to_model(self) -> Model:
        return self._model_of_rules(documents.to_plain(self.sets_))

    def _restore(self, model: Model) -> None:
        super()._restore(model)
        self.sets_ = documents.from_plain(RoughSets, model.learned)


def _guarded(encoder: Encoder, cuts: list[Cut]) -> Encoder:
    """Add a cut to each tested column, which spots values of a kind that training never had.

    Otherwise an unseen category or a missing value would look like any value that fails the cuts.
    """
    guards = [
        Cut(index, "unlisted" if column.kind == "category" else "missing")
        for index, column in enumerate(encoder.columns)
        if any(cut.column == index for cut in cuts)
        and (column.kind == "category" or not (column.has_gaps or column.required))
    ]
    return Encoder.testing(encoder.columns, [*dict.fromkeys([*cuts, *guards])])


def _equivalence_classes(situations: Words) -> tuple[list[int], NDArray[np.intp]]:
    distinct, group = np.unique(situations, axis=0, return_inverse=True)
    return from_rows(distinct), group.ravel()


def _probabilities(counts: NDArray[np.int_]) -> NDArray[np.float64]:
    """Smoothed by one row, so that a lone row is not taken for certain."""
    leading = counts[:, 1] if counts.shape[1] == 2 else counts.max(axis=1)
    smoothed: NDArray[np.float64] = (leading + 1 / counts.shape[1]) / (counts.sum(axis=1) + 1)
    return smoothed
