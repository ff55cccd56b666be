"""The one form that every learner's rules take."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Words, to_words
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Predictions
from xcsfpga.errors import InputError
from xcsfpga.formats import EARLY_EXIT_SCORE, FITNESS_MAX, PAYOFF_MAX, Voting
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import Needs
from xcsfpga.rules.listing import first_lines
from xcsfpga.rules.wording import describe
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, Rule
from xcsfpga.storage import spreadsheet
from xcsfpga.storage.files import PathLike
from xcsfpga.tables.encoder import Encoder

if TYPE_CHECKING:
    import pandas as pd

Label = bool | int | float | str


class Decision(enum.IntEnum):
    ACCEPT = 1
    DEFER = 2
    REJECT = 3


class Line(NamedTuple):
    """A rule as people read it."""

    condition: str
    conclusion: str
    support: int  # training rows that it matches
    precision: float  # the share of them for which it is right
    payoff: float  # what it predicts for its class, from 0 to 1
    weight: float  # its say among the matching rules for that class

    def __str__(self) -> str:
        record = f"support {self.support:,}" + (
            f", precision {self.precision:.1%}" if self.support else ""
        )
        return f"IF {self.condition} THEN {self.conclusion}  ({record})"


@dataclass(frozen=True)
class Explanation:
    prediction: Label
    payoffs: dict[Label, float]
    rules: tuple[Line, ...]

    def __str__(self) -> str:
        if not self.rules:
            return f"No rule matches, so the prediction is the fallback, {self.prediction}."
        payoffs = ", ".join(f"{label} {payoff:.2f}" for label, payoff in self.payoffs.items())
        return "\n".join(
            [f"Predicts {self.prediction} (payoffs: {payoffs}) from:", *map(str, self.rules)]
        )


@dataclass(frozen=True, repr=False)
class RuleSet:
    """Ternary rules over an encoder's cuts. These are the very rules that predict."""

    encoder: Encoder
    target: str
    classes: tuple[Label, ...]
    rules: tuple[Rule, ...]
    voting: Voting = Voting.MEAN
    fallback: int = 0  # the class of a row that no rule matches
    support: tuple[int, ...] = ()
    of_its_class: tuple[int, ...] = ()  # how many of its matching rows have the rule's class
    three_way: bool = False  # each rule's vote is a `Decision`

    def __post_init__(self) -> None:
        counted = {len(self.support), len(self.of_its_class)}
        if counted not in ({0}, {len(self.rules)}) or not 0 <= self.fallback < len(self.classes):
            raise InputError("The rules disagree with their counts or their classes.")

    def counted_on(self, samples: Samples) -> Self:
        """With each rule's record on these rows, and the commonest class of the unmatched ones."""
        covered = np.zeros(len(samples.labels), bool)
        support, of_its_class = [], []
        for rule in self.rules:
            matching = self.matches(rule, samples.situations)
            if self.voting == Voting.BEST:
                # An earlier rule has already decided those rows.
                matching &= ~covered
            covered |= matching
            support.append(int(np.count_nonzero(matching)))
            of_its_class.append(int(np.count_nonzero(matching & (samples.labels == rule.action))))
        fallback = int(
            np.bincount(samples.labels if covered.all() else samples.labels[~covered]).argmax()
        )
        return replace(
            self, fallback=fallback, support=tuple(support), of_its_class=tuple(of_its_class)
        )

    def matches(self, rule: Rule, situations: Words) -> NDArray[np.bool_]:
        care, value = (to_words(part, len(self.encoder.cuts)) for part in (rule.care, rule.value))
        wrong = (situations & care) ^ value
        matching: NDArray[np.bool_] = ~np.asarray(wrong.any(axis=1))
        if self.voting == Voting.NEAREST:
            matching = np.bitwise_count(wrong).sum(axis=1) <= rule.score - EARLY_EXIT_SCORE
        return matching

    def to_state(self, parameters: Parameters | None = None, seed: int = 0) -> LearnerState:
        """The rules as a population that any device can load."""
        rules = self.rules
        if self.voting == Voting.BEST:
            rules += (Rule.voting(0, 0, self.fallback, 0, Decision.DEFER),)
        micro_slots = tuple(slot for slot, rule in enumerate(rules) for _ in range(rule.numerosity))
        if len(micro_slots) > formats.MAX_POPULATION:
            raise InputError(
                f"There are {len(micro_slots):,} rules, and no device holds over "
                f"{formats.MAX_POPULATION:,}."
            )
        parameters = parameters or Parameters(
            population_size=max(len(micro_slots), formats.MIN_POPULATION)
        )
        empty = LearnerState.empty(len(self.encoder.cuts), len(self.classes), parameters, seed)
        unused = (
            rule._replace(set_size=1 << formats.SET_SIZE_FRACTION, time_stamp=0) for rule in rules
        )
        return replace(
            empty, rules=dict(enumerate(unused)), micro_slots=micro_slots, voting=self.voting
        )

    def run(
        self, situations: Words, device: str = "cpu", with_payoffs: bool = False
    ) -> Predictions:
        state = self.to_state()
        with open_device(device, Needs(state.needs, self.voting)) as opened:
            predictions = opened.predict(state, situations, with_payoffs)
        if self.voting == Voting.MEAN:
            predictions.actions[~predictions.matched] = self.fallback
        return predictions

    def encode(self, X: Any) -> Words:
        from xcsfpga.tables.columns import as_frame, known_columns

        return self.encoder.encode(known_columns(as_frame(X), self.encoder.columns))

    def explain(self, row: Any) -> Explanation:
        """The rules behind the prediction for one row: a dict, a Series, or a list of values."""
        from xcsfpga.tables.columns import one_row

        situation = self.encode(one_row(row))
        actions, _, payoffs = self.run(situation, with_payoffs=True)
        firing = [i for i, rule in enumerate(self.rules) if self.matches(rule, situation)[0]]
        firing.sort(key=lambda index: self.rules[index].action != actions[0])
        whole = PAYOFF_MAX if self.voting == Voting.MEAN else payoffs.sum()
        shares = dict(zip(self.classes, (payoffs[0] / whole).tolist(), strict=True))
        return Explanation(self.classes[actions[0]], shares, tuple(map(self.__getitem__, firing)))

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> Line:
        rule = self.rules[index]
        support, agreeing = (
            (self.support[index], self.of_its_class[index]) if self.support else (0, 0)
        )
        condition = describe(self.encoder, rule.care, rule.value)
        denies = self.voting == Voting.MEAN and is_denial(rule)
        conclusion = f"{self.target} {'!=' if denies else '='} {self.classes[rule.action]}"
        payoff, weight = (
            rule.prediction / PAYOFF_MAX,
            min(rule.fitness * rule.numerosity / FITNESS_MAX, 1),
        )
        if self.voting == Voting.BEST:
            payoff, weight = (
                (rule.score - EARLY_EXIT_SCORE) / (PAYOFF_MAX - EARLY_EXIT_SCORE),
                1,
            )
            conclusion += f" ({Decision(rule.vote).name.lower()})" if self.three_way else ""
        elif self.voting == Voting.NEAREST:
            condition = f"within {rule.score - EARLY_EXIT_SCORE} cuts of ({condition})"
            conclusion += f" (member {rule.voter})" if rule.voter else ""
            payoff, weight = 1, rule.vote
        right = support - agreeing if denies else agreeing
        return Line(
            condition,
            conclusion,
            support,
            right / support if support else float("nan"),
            payoff,
            weight,
        )

    def __iter__(self) -> Iterator[Line]:
        return map(self.__getitem__, range(len(self)))

    def text(self, top: int | None = None) -> str:
        shown = len(self) if top is None else min(top, len(self))
        lines = first_lines([str(self[index]) for index in range(shown)], len(self))
        if self.voting == Voting.NEAREST:
            return "\n".join([*lines, "OTHERWISE the nearest rule of each member votes"])
        if self.voting == Voting.BEST and self.rules and not self.rules[-1].care:
            return "\n".join(lines)
        otherwise = f"OTHERWISE {self.target} = {self.classes[self.fallback]}"
        return "\n".join([*lines, otherwise + " (defer)" * self.three_way])

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text(top=20)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self), columns=list(Line._fields))

    def to_csv(self, path: PathLike, *, force: bool = False) -> None:
        spreadsheet.write_csv(path, Line._fields, self, force)


def ranked_rule(
    care: int, value: int, action: int, rank: float, vote: int = Decision.ACCEPT
) -> Rule:
    """Of the matching ones, the first with the highest rank, from 0 to 1, decides."""
    return Rule.voting(
        care, value, action, EARLY_EXIT_SCORE + round(rank * (PAYOFF_MAX - EARLY_EXIT_SCORE)), vote
    )


def is_denial(rule: Rule) -> bool:
    """XCS also learns where a class is wrong: such a rule predicts a low payoff."""
    return 2 * rule.prediction < PAYOFF_MAX


def best_first(rules: Sequence[Rule]) -> tuple[Rule, ...]:
    """An XCS population in the order in which it is worth reading."""
    return tuple(
        sorted(
            rules, key=lambda r: (is_denial(r), -r.fitness * r.numerosity * min(r.experience, 100))
        )
    )
