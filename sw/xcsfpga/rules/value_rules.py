"""Rules that predict a number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words, to_words, word_count
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.wording import describe, quoted
from xcsfpga.errors import InputError
from xcsfpga.formats import FITNESS_MAX, PAYOFF_MAX
from xcsfpga.rules.importances import column_masks
from xcsfpga.rules.lines import show_share
from xcsfpga.rules.listing import first_lines
from xcsfpga.rules.payoff_scale import Floats, PayoffScale
from xcsfpga.rules.ruleset import RuleSet, vote_weight
from xcsfpga.rules.value_counting import mean_of_nearest, sum_errors
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, Rule
from xcsfpga.storage import spreadsheet
from xcsfpga.storage.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

SEVERAL = "the mean of their values, by weight"
NEAREST = "the same mean, of the rules that the row fails in fewest columns"


class ValueLine(NamedTuple):
    """One rule."""

    condition: str
    conclusion: str
    support: int  # training rows that it matches
    error: float  # its mean absolute error on them, in the target's unit
    value: float
    weight: float  # its say among the matching rules

    def __str__(self) -> str:
        record = [f"support {self.support:,}"]
        record += [f"mean error {float(f'{self.error:.3g}'):g}"] * bool(self.support)
        record += [f"weight {show_share(self.weight)}"] * (self.weight != 1)
        return f"IF {self.condition} THEN {self.conclusion}  ({', '.join(record)})"


class Values(NamedTuple):
    values: Floats
    matched: NDArray[np.bool_]


@dataclass(frozen=True, repr=False)
class ValueRules:
    """Ternary rules with one action, whose payoff stands for the target."""

    encoder: Encoder
    target: str
    scale: PayoffScale
    rules: tuple[Rule, ...]
    fallback: int | None  # the payoff of a row that no rule matches; None asks the nearest rules
    support: tuple[int, ...] = ()
    errors: tuple[float, ...] = ()  # as payoffs

    def __post_init__(self) -> None:
        counted = {len(self.support), len(self.errors)} in ({0}, {len(self.rules)})
        answers = bool(self.rules) if self.fallback is None else 0 <= self.fallback <= PAYOFF_MAX
        if not (counted and answers):
            raise InputError("The rules disagree with their counts or their fallback.")

    def counted_on(self, samples: Samples, rows: int) -> Self:
        """With each rule's record on these samples, which stand for so many rows."""
        situations = np.require(samples.situations, np.uint64, ("C", "W"))
        matches, errors = sum_errors(*self._arrays(), situations, samples.labels).T
        support = np.rint(matches * rows / max(len(situations), 1)).astype(int)
        means = errors / np.maximum(matches, 1)
        return replace(self, support=tuple(support.tolist()), errors=tuple(means.tolist()))

    def best_first(self) -> Self:
        """Counted rules, by their support times their weight."""
        records = zip(self.rules, self.support, self.errors, strict=True)
        ranked = sorted(records, key=lambda each: -vote_weight(each[0]) * each[1])
        rules, support, errors = zip(*ranked, strict=True) if ranked else ((), (), ())
        return replace(self, rules=rules, support=support, errors=errors)

    def run(self, situations: Words, device: str = "cpu") -> Values:
        """The device averages the matching rules. The host fills in the rows that have none."""
        _, matched, payoffs = self._as_one_class().run(situations, device, with_payoffs=True)
        payoffs = payoffs[:, 0]
        if not matched.all():
            payoffs[~matched] = self._fill_in(situations[~matched])
        return Values(self.scale.values(payoffs), matched)

    def to_state(self) -> LearnerState:
        """The rules as a population that a device can load."""
        return self._as_one_class().to_state()

    def _as_one_class(self) -> RuleSet:
        return RuleSet(self.encoder, self.target, (0,), self.rules)

    def _fill_in(self, situations: Words) -> Integers | int:
        if self.fallback is not None:
            return self.fallback
        weights = np.array([round(vote_weight(r) * FITNESS_MAX) for r in self.rules], np.int32)
        return mean_of_nearest(*self._arrays(), weights, column_masks(self.encoder), situations)

    def _arrays(self) -> tuple[Words, Words, Integers]:
        inputs = len(self.encoder.cuts)
        care, value = np.zeros((2, len(self), word_count(inputs)), np.uint64)
        for index, rule in enumerate(self.rules):
            care[index], value[index] = to_words(rule.care, inputs), to_words(rule.value, inputs)
        return care, value, np.array([rule.prediction for rule in self.rules], np.int32)

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> ValueLine:
        rule, support = self.rules[index], self.support[index] if self.support else 0
        return ValueLine(
            describe(self.encoder, rule.care, rule.value),
            self._conclusion(rule.prediction),
            support,
            self.errors[index] * self.scale.step if support else float("nan"),
            float(self.scale.values(rule.prediction)),
            vote_weight(rule),
        )

    def __iter__(self) -> Iterator[ValueLine]:
        return map(self.__getitem__, range(len(self)))

    def _conclusion(self, payoff: int) -> str:
        return f"{quoted(self.target)} = {self.scale.show(float(self.scale.values(payoff)))}"

    def _otherwise(self) -> str:
        return NEAREST if self.fallback is None else self._conclusion(self.fallback)

    def text(self, top: int | None = None) -> str:
        lines = first_lines([str(self[index]) for index in range(len(self))[:top]], len(self))
        return "\n".join(
            [*lines, f"WHERE SEVERAL MATCH, {SEVERAL}", f"OTHERWISE {self._otherwise()}"]
        )

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text(top=20)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each rule. Its `attrs` say how they are combined, and what else a row gets."""
        import pandas as pd

        frame = pd.DataFrame(list(self), columns=list(ValueLine._fields))
        frame.attrs = {"where_several_match": SEVERAL, "otherwise": self._otherwise()}
        return frame

    def to_csv(self, path: PathLike, *, force: bool = False) -> None:
        """A row for each rule, and a last one for the rows that match none."""
        value = None if self.fallback is None else float(self.scale.values(self.fallback))
        last = "OTHERWISE", self._otherwise(), None, None, value, None, SEVERAL
        header = *ValueLine._fields, "where_several_match"
        spreadsheet.write_csv(path, header, [*((*line, None) for line in self), last], force)
