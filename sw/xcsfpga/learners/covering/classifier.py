"""The covering classifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from xcsfpga.bits import Integers, Words, from_words, pack_rows, unpack_rows
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.selection import choose_cuts, default_bits
from xcsfpga.encoding.wording import quoted
from xcsfpga.errors import InputError
from xcsfpga.io.column import Values, show_number
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.base import RuleClassifier, plain_predictions
from xcsfpga.learners.covering import covers
from xcsfpga.learners.covering.covers import Cover, Member, Points
from xcsfpga.learners.covering.sphere import Sphere
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.rules.aggregation import NearestBall
from xcsfpga.rules.clause import Clause, Label
from xcsfpga.rules.lines import Explanation
from xcsfpga.rules.listing import Listing
from xcsfpga.rules.probabilities import led_by
from xcsfpga.storage import documents


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    sphere: Sphere | None  # None for Hamming balls
    target: str
    classes: tuple[Label, ...]


@estimator
class CoveringClassifier(RuleClassifier):
    """Covers each class with balls. See docs/covering.md.

    Parameters
    ----------
    encoding : "sphere", the published method, in software; or "binary", Hamming balls on the cuts.
    scale : map each number to 0..1 first. For "sphere".
    shift : move a centre to the mean of its points while that covers more.
    max_bits : the most cuts. For "binary".
    """

    algorithm = "covering"

    encoding: str = "sphere"
    scale: bool = True
    shift: bool = True

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        checks.check_choice("encoding", self.encoding, ("sphere", "binary"))
        for name in "scale", "shift":
            checks.check_choice(name, getattr(self, name), (True, False))
        random = np.random.RandomState(checks.seed_from(self.random_state) % 2**32)
        if self.encoding == "sphere":
            _refuse_device(self.device)
            table, labels = self._first_rows(X, y, sample_weight)
            sphere = Sphere.around(table, self.scale)
            members = self._members(sphere.lift(table.values), labels, random)
            self._show(Ensemble(members, sphere, self.target_, self._class_labels()))
            return self
        _, encoder, samples = self._first_samples(X, y, sample_weight)
        members = self._members(
            _signs(samples.situations, len(encoder.cuts)), samples.labels, random
        )
        self.ensemble_ = Ensemble(members, None, self.target_, self._class_labels())
        lowered = [
            _ball(cover, voter, member.vote)
            for voter, member in enumerate(members)
            for cover in member.covers
        ]
        return self._adopt(encoder, lowered, samples, NearestBall())

    def _choose_cuts(self, table: Table, labels: Integers) -> Encoder:
        # Every cut counts in a distance, so one on a column of noise blurs every ball.
        most = self.max_bits or default_bits(table.columns, table.rows)
        return choose_cuts(table, labels, most, spread=False)

    def _members(
        self, points: Points, labels: Integers, random: np.random.RandomState
    ) -> tuple[Member, ...]:
        return (covers.first_member(points, labels, self.encoding == "binary", self.shift, random),)

    @property
    def covers_(self) -> tuple[Cover, ...]:
        """The covers that decide a point inside them. A label is an index into `classes_`."""
        check_is_fitted(self)
        return self.ensemble_.members[0].covers

    def rejected(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that lies in no cover."""
        return self.unmatched(X)

    def explain(self, row: Any) -> Explanation:
        check_is_fitted(self)
        if self.ensemble_.sphere:
            raise InputError(
                'explain needs encoding="binary". For a sphere, see rules_ and rejected.'
            )
        return super().explain(row)

    def used_columns(self) -> list[int]:
        check_is_fitted(self)
        sphere = self.ensemble_.sphere
        return sphere.used_columns if sphere else super().used_columns()

    def _predict_in_software(self, X: Any) -> Predictions:
        points = self._points(self._table(X))
        return plain_predictions(*covers.decide(self.ensemble_.members, points, len(self.classes_)))

    def _points(self, table: Sequence[Values]) -> Points:
        if sphere := self.ensemble_.sphere:
            return sphere.lift(table)
        return _signs(self.rules_.encoder.encode(table), len(self.rules_.encoder.cuts))

    def _run(self, X: Any, with_payoffs: bool = False, device: str = "") -> Predictions:
        check_is_fitted(self)
        if self.ensemble_.sphere:
            _refuse_device(device or self.device)
        return super()._run(X, with_payoffs, device)

    def _rule_limit(self, rules: int) -> str:
        return "fewer training rows or a smaller max_bits, either of which gives fewer covers"

    def _show(self, ensemble: Ensemble) -> None:
        assert ensemble.sphere
        sphere, voting = ensemble.sphere, len(ensemble.members) > 1
        lines = [
            f"IF {sphere.product(cover.centre)} > {show_number(cover.threshold)} THEN "
            f"{quoted(ensemble.target)} = {quoted(ensemble.classes[cover.label])}"
            + f" (member {number})"
            * voting
            for number, member in enumerate(ensemble.members)
            for cover in member.covers
        ]
        self.ensemble_, self.columns_ = ensemble, sphere.encoder.columns
        preamble = (*sphere.definitions(), *_decision(ensemble))
        self.rules_ = Listing(tuple(lines), preamble)  # type: ignore[assignment]

    def to_model(self) -> Model:
        check_is_fitted(self)
        return self._model_of_rules(documents.to_plain(self.ensemble_))

    def _restore(self, model: Model) -> None:
        self.ensemble_ = ensemble = documents.from_plain(Ensemble, model.learned)
        if ensemble.sphere:
            self._restore_classes(ensemble.target, ensemble.classes, model.label_type)
            self._show(ensemble)
        else:
            super()._restore(model)


@estimator
class BoostedCoveringClassifier(CoveringClassifier):
    """Covering, with a boosted ensemble whose weighted vote decides the rejected points.

    Parameters
    ----------
    n_estimators : the ensemble's members.
    max_rules : with "binary", no member joins that would bring the covers above this.

    The others are those of `CoveringClassifier`.
    """

    algorithm = "boosted-covering"

    n_estimators: int = 15
    max_rules: int = 5000

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the members' votes, smoothed by one member's."""
        points, classes = self._points(self._table(X)), len(self.classes_)
        members = self.ensemble_.members
        votes = covers.count_votes(members, points, classes)
        smoothed = votes + np.mean([member.vote for member in members]) / classes
        return led_by(covers.decide(members, points, classes)[0], smoothed)

    def _members(
        self, points: Points, labels: Integers, random: np.random.RandomState
    ) -> tuple[Member, ...]:
        # 100 votes of the greatest weight still fit the chip's vote totals.
        count = checks.check_whole("n_estimators", self.n_estimators, 1, 100)
        most, binary = checks.check_whole("max_rules", self.max_rules, 1), self.encoding == "binary"
        members = super()._members(points, labels, random)
        for member in islice(
            covers.further_members(points, labels, binary, self.shift, random), count
        ):
            if binary and sum(len(each.covers) for each in (*members, member)) > most:
                break
            members += (member,)
        return members

    def _rule_limit(self, rules: int) -> str:
        return f"max_rules={rules}" if len(self.covers_) <= rules else super()._rule_limit(rules)


def _decision(ensemble: Ensemble) -> Iterator[str]:
    """`covers.decide` in words."""
    tie = show_number(ensemble.members[0].tie)
    yield "A cover's depth is its left side minus its right."
    yield f"The deepest cover is the first whose depth is within {tie} of the greatest."
    if len(ensemble.members) == 1:
        yield f"It decides, even for a rejected row: one with no depth above {tie}."
        return
    votes = ", ".join(str(member.vote) for member in ensemble.members)
    classes = ", ".join(quoted(label) for label in ensemble.classes)
    yield f"Member 0's deepest decides, unless the row is rejected: it has no depth above {tie}."
    yield f"Then each member's deepest gets that member's votes, from member 0 on: {votes}."
    yield f"The class with most votes wins, and of equals the first among: {classes}."


def _signs(situations: Words, inputs: int) -> Points:
    return 2.0 * unpack_rows(situations, inputs) - 1


def _ball(cover: Cover, voter: int, vote: int) -> Clause:
    inputs = len(cover.centre)
    radius = int((inputs - cover.threshold) // 2)
    centre = from_words(pack_rows([np.array(cover.centre) > 0])[0])
    return Clause((1 << inputs) - 1, centre, cover.label, radius=radius, votes=vote, member=voter)


def _refuse_device(device: str) -> None:
    if str(device).lower() != "cpu":
        raise InputError(
            f"Covers on a sphere are real-valued, so {device} cannot run them. "
            'Fit with encoding="binary".'
        )
