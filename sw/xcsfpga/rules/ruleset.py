"""The one form that every learner's rules take."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Words, from_words, to_words, word_count
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.wording import describe, describe_each, quoted
from xcsfpga.errors import InputError
from xcsfpga.formats import EARLY_EXIT_SCORE, FITNESS_MAX, PAYOFF_MAX, Voting
from xcsfpga.parameters import Parameters
from xcsfpga.rules.lines import Explanation, Label, Line, WeighedLine
from xcsfpga.rules.listing import first_lines
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, Rule
from xcsfpga.storage import spreadsheet
from xcsfpga.storage.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

# What XCS expects of a class that none of the matching rules names.
UNNAMED_PAYOFF = formats.INITIAL_PREDICTION / PAYOFF_MAX
MOST_EXPLAINING = 5


class Decision(enum.IntEnum):
    ACCEPT = 1
    DEFER = 2
    REJECT = 3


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
    unmatched: tuple[int, ...] = ()  # by class, the training rows that no rule matches
    class_counts: tuple[int, ...] = ()  # and all of them
    supervised: bool = (
        False  # with MEAN: a payoff of 0 joins each class's mean, with a whole weight
    )
    graded: bool = False  # a right class may have a low payoff, so no rule denies its class

    def __post_init__(self) -> None:
        counted = {len(self.support), len(self.of_its_class)}
        by_class = {len(self.unmatched), len(self.class_counts)}
        whole = counted in ({0}, {len(self.rules)}) and by_class in ({0}, {len(self.classes)})
        if not whole or not 0 <= self.fallback < len(self.classes):
            raise InputError("The rules disagree with their counts or their classes.")

    def counted_on(self, samples: Samples, class_counts: Sequence[int] = ()) -> Self:
        """With each rule's record on these rows, and the commonest class of the unmatched ones.

        If the rows are a sample, `class_counts` says how many of each class they stand for.
        """
        from xcsfpga.rules.counting import count_matches

        inputs, classes = len(self.encoder.cuts), len(self.classes)
        care, value = np.zeros((2, len(self), word_count(inputs)), np.uint64)
        for index, rule in enumerate(self.rules):
            care[index], value[index] = to_words(rule.care, inputs), to_words(rule.value, inputs)
        counts = np.zeros((len(self) + 1, classes), np.int64)
        count_matches(
            care,
            value,
            np.array(list(map(self._radius, self.rules)), np.int32),
            self.voting == Voting.BEST,
            np.require(samples.situations, np.uint64, ("C", "W")),
            np.require(samples.labels, np.int32, ("C", "W")),
            counts,
        )
        sampled = np.bincount(samples.labels, minlength=classes)
        totals = np.array(class_counts) if len(class_counts) else sampled
        *matched, unmatched = (
            np.rint(counts * (totals / np.maximum(sampled, 1))).astype(int).tolist()
        )
        counted = replace(
            self,
            fallback=int(np.argmax(unmatched if any(unmatched) else totals)),
            support=tuple(map(sum, matched)),
            of_its_class=tuple(
                row[rule.action] for row, rule in zip(matched, self.rules, strict=True)
            ),
            unmatched=tuple(unmatched),
            class_counts=tuple(totals.tolist()),
        )
        return counted._by_record() if self.supervised else counted

    def _by_record(self) -> Self:
        """The classes in turn, each with its rules by weight times rows right less rows wrong.

        Weight alone is highest for rules of one row, which have a niche to themselves.
        """
        gains = (2 * np.array(self.of_its_class) - self.support) * [*map(vote_weight, self.rules)]
        ranked = np.argsort(-gains, kind="stable").tolist()
        turns = [count() for _ in self.classes]
        order = sorted(ranked, key=lambda index: next(turns[self.rules[index].action]))
        return replace(
            self,
            rules=tuple(self.rules[index] for index in order),
            support=tuple(self.support[index] for index in order),
            of_its_class=tuple(self.of_its_class[index] for index in order),
        )

    @property
    def fallback_shares(self) -> NDArray[np.float64]:
        """Each class's share of the training rows from which the fallback comes."""
        counts = np.array(self.unmatched if any(self.unmatched) else self.class_counts, float)
        # Format 1 kept no counts.
        counts = counts if counts.any() else np.eye(len(self.classes))[self.fallback]
        # A class with no such row is unlikely, but not impossible.
        shares: NDArray[np.float64] = np.maximum(counts, 1 / len(counts))
        return shares / float(shares.sum())

    def scores(self, payoffs: NDArray[np.integer]) -> NDArray[np.float64]:
        """A device's payoffs or votes, [row, class], on a scale from 0 to 1."""
        if self.voting == Voting.MEAN:
            return payoffs / PAYOFF_MAX
        return np.asarray(payoffs / np.maximum(payoffs.sum(axis=1, keepdims=True), 1))

    def _radius(self, rule: Rule) -> int:
        """How many of its tests a row may fail."""
        return rule.score - EARLY_EXIT_SCORE if self.voting == Voting.NEAREST else 0

    def matches(self, rule: Rule, situations: Words) -> NDArray[np.bool_]:
        care, value = (to_words(part, len(self.encoder.cuts)) for part in (rule.care, rule.value))
        wrong = (situations & care) ^ value
        matching: NDArray[np.bool_] = ~np.asarray(wrong.any(axis=1))
        if self.voting == Voting.NEAREST:
            matching = np.bitwise_count(wrong).sum(axis=1) <= self._radius(rule)
        return matching

    def to_state(self, parameters: Parameters | None = None, seed: int = 0) -> LearnerState:
        """The rules as a population that any device can load."""
        rules = self._population()
        micro_slots = tuple(slot for slot, rule in rules.items() for _ in range(rule.numerosity))
        if len(micro_slots) > formats.MAX_POPULATION:
            raise InputError(
                f"There are {len(micro_slots):,} rules, and no device holds over "
                f"{formats.MAX_POPULATION:,}."
            )
        parameters = parameters or Parameters(
            population_size=max(len(micro_slots), formats.MIN_POPULATION),
            learning="supervised" if self.supervised else "reinforcement",
        )
        empty = LearnerState.empty(len(self.encoder.cuts), len(self.classes), parameters, seed)
        return replace(
            empty, rules=rules, micro_slots=micro_slots, voting=self.voting, fallback=self.fallback
        )

    def _population(self) -> dict[int, Rule]:
        rules = self.rules
        if self.voting == Voting.BEST:
            rules += (Rule.voting(0, 0, self.fallback, 0, Decision.DEFER),)
        alone = 1 << formats.SET_SIZE_FRACTION
        return {
            slot: rule._replace(set_size=alone, time_stamp=0) for slot, rule in enumerate(rules)
        }

    def population_sha256(self) -> str:
        """That of the population which a device holds when it runs these rules."""
        return self.to_state().population_sha256()

    def run(
        self, situations: Words, device: str = "cpu", with_payoffs: bool = False
    ) -> Predictions:
        state = self.to_state()
        with open_device(device, state.device_needs()) as opened:
            return opened.predict(state, situations, with_payoffs)

    def encode(self, X: Any) -> Words:
        from xcsfpga.io.reading import read_table

        encoder = self.encoder
        return encoder.encode(read_table(X, encoder.columns, encoder.used_columns).values)

    def explain(self, row: Any) -> Explanation:
        """The rules behind the prediction for one row: a dict, a Series, or a list of values."""
        from xcsfpga.io.sheet import one_row

        situation = self.encode(one_row(row))
        actions, _, payoffs = self.run(situation, with_payoffs=True)
        firing = [i for i, rule in enumerate(self.rules) if self.matches(rule, situation)[0]]
        shown = self._deciding(firing, int(actions[0]), situation)
        scores = dict(zip(self.classes, self.scores(payoffs)[0].tolist(), strict=True))
        lines = tuple(map(self.__getitem__, shown))
        return Explanation(self.classes[actions[0]], scores, lines, len(firing) - len(shown))

    def _deciding(self, firing: list[int], action: int, situation: Words) -> list[int]:
        """Of the matching rules, the strongest for this class and then the strongest against it."""

        def strength(index: int) -> float:
            rule = self.rules[index]
            if self.voting in (Voting.BEST, Voting.NEAREST):
                return rule.score - (from_words(situation[0]) & rule.care ^ rule.value).bit_count()
            return vote_weight(rule) * rule.prediction

        ranked = sorted(firing, key=strength, reverse=True)
        if self.voting == Voting.BEST:
            return ranked[:1]
        agreeing = [index for index in ranked if self.rules[index].action == action]
        against = [index for index in ranked if self.rules[index].action != action]
        if len(ranked) <= MOST_EXPLAINING:
            return agreeing + against
        return [*agreeing[: MOST_EXPLAINING - 1], *against[:1]]

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> Line:
        rule = self.rules[index]
        support, agreeing = (
            (self.support[index], self.of_its_class[index]) if self.support else (0, 0)
        )
        denies = (
            self.voting == Voting.MEAN and not (self.supervised or self.graded) and is_denial(rule)
        )
        conclusion = self._conclusion(rule.action, denies)
        if self.voting == Voting.NEAREST:
            centre = describe_each(self.encoder, rule.care, rule.value)
            condition = f"within {self._radius(rule)} cuts of ({centre})"
            conclusion += f" (member {rule.voter})" if rule.voter else ""
            payoff, weight = 1.0, float(rule.vote)
        else:
            condition = describe(self.encoder, rule.care, rule.value)
            payoff, weight = rule.prediction / PAYOFF_MAX, vote_weight(rule)
        if self.voting == Voting.BEST:
            payoff, weight = (rule.score - EARLY_EXIT_SCORE) / (PAYOFF_MAX - EARLY_EXIT_SCORE), 1
            conclusion += f" ({Decision(rule.vote).name.lower()})" if self.three_way else ""
        right = support - agreeing if denies else agreeing
        line = WeighedLine if self.voting == Voting.MEAN else Line
        return line(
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
        lines += [f"WHERE SEVERAL MATCH, {self._ruling()}"] * bool(self._ruling())
        return "\n".join([*lines, *(f"OTHERWISE {each}" for each in self._otherwise())])

    def _conclusion(self, action: int, denies: bool = False) -> str:
        return f"{quoted(self.target)} {'!=' if denies else '='} {quoted(self.classes[action])}"

    def _ruling(self) -> str:
        """How the rules that match make one answer."""
        if self.voting == Voting.BEST:
            return "" if self.three_way or len(self) < 2 else "the first decides"
        if self.voting == Voting.NEAREST:
            return (
                "the one with most cuts to spare decides, or the first of equals; "
                "a rule that names a member only votes"
            )
        if self.supervised:
            return (
                "each class scores the sum of payoff times weight of those that name it, over 1 "
                f"plus their weights, rounded down to a step of 1/{PAYOFF_MAX}; the highest wins"
            ) + self._tie()
        return (
            mean_ruling("class", "payoff", f"{UNNAMED_PAYOFF:.5f}", f"1/{PAYOFF_MAX}") + self._tie()
        )

    def _tie(self) -> str:
        return f", and of equals the first of {', '.join(map(quoted, self.classes))}"

    def _otherwise(self) -> list[str]:
        """What a row that matches no rule gets, if there can be one."""
        if self.voting == Voting.NEAREST:
            return [
                "each member, and the rules that name none, give the weight of the first rule with "
                "fewest cuts too many to its class; the highest sum wins" + self._tie()
            ]
        if self.voting == Voting.BEST and self.rules and not self.rules[-1].care:
            return []
        return [self._conclusion(self.fallback) + " (defer)" * self.three_way]

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text(top=20)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each rule. Its `attrs` say how they are combined, and what else a row gets."""
        import pandas as pd

        frame = pd.DataFrame(list(self), columns=list(Line._fields))
        frame.attrs = {
            "where_several_match": self._ruling(),
            "otherwise": "".join(self._otherwise()),
        }
        return frame

    def to_csv(self, path: PathLike, *, force: bool = False) -> None:
        """A row for each rule, and a last one for the rows that match none."""
        rows = sum(self.unmatched) if self.unmatched else None
        voted = self.voting == Voting.NEAREST
        precision = self.unmatched[self.fallback] / rows if rows and not voted else None
        [otherwise] = self._otherwise() or [self._conclusion(self.fallback)]
        last = "OTHERWISE", otherwise, rows, precision, None, None, self._ruling()
        header = *Line._fields, "where_several_match"
        spreadsheet.write_csv(path, header, [*((*line, None) for line in self), last], force)


def vote_weight(rule: Rule) -> float:
    """An XCS rule's say in its action's mean payoff, from 0 to 1."""
    return (min(rule.fitness * rule.numerosity, FITNESS_MAX) | 1) / FITNESS_MAX


def mean_ruling(choice: str, payoff: str, unnamed: str, step: str) -> str:
    """XCS's prediction in words."""
    return (
        f"each {choice} scores the mean {payoff}, by weight, of those that name it, rounded down "
        f"to a step of {step}, or {unnamed} if none does; the highest wins"
    )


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
