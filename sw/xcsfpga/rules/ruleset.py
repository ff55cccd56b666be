"""A model's ternary rules, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Words, to_words
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.rules import formatting
from xcsfpga.rules.aggregation import Aggregation, FirstMatch, MeanPayoff, SumOfPoints
from xcsfpga.rules.clause import TOP_RANK, Clause, Decision
from xcsfpga.rules.lines import Explanation, Line, ValueLine
from xcsfpga.rules.schema import Schema
from xcsfpga.state import LearnerState
from xcsfpga.storage.files import PathLike

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class RuleSet(Schema):
    """The very rules that predict, with their record on the training rows."""

    rules: tuple[Clause, ...] = ()
    aggregation: Aggregation = field(default_factory=MeanPayoff)
    # The label of a row that no rule matches. With None, a number comes from the nearest rules.
    # A number's points are added to it, and only the sum is kept within the payoffs' range.
    fallback: int | None = 0
    support: tuple[int, ...] = ()  # for each rule, the rows that it matches
    correct: tuple[int, ...] = ()  # for classes: how many of those have the rule's class
    # For a number: its mean absolute error on them, as a payoff. With points, it is the sum's.
    errors: tuple[float, ...] = ()
    unmatched: tuple[int, ...] = ()  # for each class, the rows that no rule matches
    class_counts: tuple[int, ...] = ()  # and all its rows

    def __post_init__(self) -> None:
        counted = {len(self.support), len(self.errors if self.scale else self.correct)}
        by_class = {len(self.unmatched), len(self.class_counts)}
        labels = range(formats.PAYOFF_MAX + 1 if self.scale else len(self.classes))
        if self.scale and self.adds_points:
            reach = formats.PAYOFF_MAX * (len(self) + 1)
            answers = self.fallback is not None and abs(self.fallback) <= reach
        else:
            answers = (
                bool(self.scale and self.rules)
                if self.fallback is None
                else self.fallback in labels
            )
        if any(abs(rule.points) > formats.PAYOFF_MAX for rule in self.rules):
            raise InputError("A rule has more points than there are payoffs.")
        if not (answers and counted in ({0}, {len(self)}) and by_class in ({0}, {self.actions})):
            raise InputError("The rules disagree with their counts, classes or fallback.")

    @classmethod
    def of(cls, schema: Schema, rules: Sequence[Clause], aggregation: Aggregation) -> Self:
        return cls(**_schema_fields(schema), rules=tuple(rules), aggregation=aggregation)

    @property
    def schema(self) -> Schema:
        return Schema(**_schema_fields(self))

    @property
    def adds_points(self) -> bool:
        return isinstance(self.aggregation, SumOfPoints)

    def label_at(self, points: int) -> int:
        """The label of a row whose rules have so many points. With none, it is the fallback."""
        return min(max((self.fallback or 0) + points, 0), formats.PAYOFF_MAX)

    def in_order(self, order: Sequence[int]) -> Self:
        """These of the rules, with their counts."""
        lists = {name: getattr(self, name) for name in ("rules", "support", "correct", "errors")}
        moved: dict[str, Any] = {
            name: each and tuple(each[index] for index in order) for name, each in lists.items()
        }
        return replace(self, **moved)

    def matches(self, rule: Clause, situations: Words) -> NDArray[np.bool_]:
        care, value = (to_words(part, self.inputs) for part in rule[:2])
        return np.asarray(np.bitwise_count((situations & care) ^ value).sum(axis=1) <= rule.radius)

    def to_state(self, parameters: Parameters | None = None) -> LearnerState:
        """The rules as a population that any device can load."""
        rules, fallback = self.rules, 0 if self.scale else self.fallback or 0
        if isinstance(self.aggregation, FirstMatch):
            # The fallback ranks so low that a row which gets it counts as unmatched.
            last = -formats.EARLY_EXIT_SCORE
            rules += (Clause(0, 0, fallback, rank=last, decision=Decision.DEFER),)
        if self.scale and self.adds_points:
            # A device's sum starts from the middle payoff.
            base = Clause(0, 0, points=(self.fallback or 0) - formats.MIDDLE_PAYOFF)
            rules = tuple(part for rule in (*rules, base) for part in _in_parts(rule))
        if len(rules) > formats.MAX_POPULATION:
            raise InputError(
                f"There are {len(rules):,} rules, and no device holds over "
                f"{formats.MAX_POPULATION:,}."
            )
        parameters = parameters or Parameters(
            population_size=max(len(rules), formats.MIN_POPULATION),
            learning=self.aggregation.learning,
        )
        alone, stored = 1 << formats.SET_SIZE_FRACTION, map(self.aggregation.on_device, rules)
        return replace(
            LearnerState.empty(self.inputs, self.actions, parameters, 0),
            rules={slot: rule._replace(set_size=alone) for slot, rule in enumerate(stored)},
            micro_slots=tuple(range(len(rules))),
            voting=self.aggregation.voting,
            fallback=fallback,
        )

    def population_sha256(self) -> str:
        """That of the population which a device holds when it runs these rules."""
        return self.to_state().population_sha256()

    def explain(self, row: Any) -> Explanation:
        """The rules behind the prediction for one row: a dict, a Series, or a list of values."""
        from xcsfpga.rules.explaining import explain

        return explain(self, row)

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> Line | ValueLine:
        return formatting.line(self, index)

    def __iter__(self) -> Iterator[Line | ValueLine]:
        return map(self.__getitem__, range(len(self)))

    def text(self, top: int | None = None) -> str:
        return formatting.text(self, top)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text(top=20)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each rule. Its `attrs` say how they are combined, and what else a row gets."""
        return formatting.to_frame(self)

    def to_csv(self, path: PathLike, *, force: bool = False) -> None:
        """A row for each rule, and a last one for the rows that match none."""
        formatting.to_csv(self, path, force)


def ranked_rule(
    care: int, value: int, action: int, rank: float, decision: int = Decision.ACCEPT
) -> Clause:
    """Of the matching ones, the first with the highest rank, from 0 to 1, decides."""
    return Clause(care, value, action, rank=round(rank * TOP_RANK), decision=int(decision))


def _in_parts(rule: Clause) -> Iterator[Clause]:
    """Twins that share its points, since a device's rule holds only half of a number's range."""
    parts = -(-abs(rule.points) // formats.POINTS_MAX)
    return (rule._replace(points=(rule.points + part) // parts) for part in range(parts))


def _schema_fields(schema: Schema) -> dict[str, Any]:
    return {each.name: getattr(schema, each.name) for each in fields(Schema)}
