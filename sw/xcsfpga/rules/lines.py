"""Rules and predictions as people read them."""

from dataclasses import dataclass
from typing import NamedTuple

from xcsfpga.encoding.wording import quoted
from xcsfpga.rules.clause import Label

SHOWN_CLASSES = 3


class Line(NamedTuple):
    """One rule."""

    condition: str
    conclusion: str
    support: int  # training rows that it matches
    precision: float  # the share of them for which it is right
    payoff: float  # what it predicts for its class, from 0 to 1
    weight: float  # its say among the matching rules for that class
    points: int | None = None  # what it adds to its class's score, if rules add up

    def __str__(self) -> str:
        record = [
            f"support {self.support:,}",
            *[f"precision {self.precision:.1%}"] * bool(self.support),
        ]
        if self.points is None:
            return _sentence(self.condition, self.conclusion, record + self._vote())
        return _sentence(self.condition, f"{self.points:+} for {self.conclusion}", record)

    def _vote(self) -> list[str]:
        return [f"weight {show_share(self.weight)}"] * (self.weight != 1)


class WeighedLine(Line):
    """A rule whose payoff is averaged with others'."""

    def _vote(self) -> list[str]:
        return [f"payoff {show_share(self.payoff)}", *super()._vote()]


class ValueLine(NamedTuple):
    """One rule that predicts a number."""

    condition: str
    conclusion: str
    support: int  # training rows that it matches
    error: float  # its mean absolute error on them, or with points the sum's, in the target's unit
    value: float  # what it predicts if no other rule matches
    weight: float  # its say among the matching rules
    points: float | None = None  # what it adds, in the target's unit, if rules add up

    def __str__(self) -> str:
        record = [f"support {self.support:,}"]
        if self.support:
            record.append(f"mean error {float(f'{self.error:.3g}'):g}")
        if self.weight != 1:
            record.append(f"weight {show_share(self.weight)}")
        return _sentence(self.condition, self.conclusion, record)


def _sentence(condition: str, conclusion: str, record: list[str]) -> str:
    return f"IF {condition} THEN {conclusion}  ({', '.join(record)})"


def show_share(share: float) -> str:
    """With enough digits to tell which step of 1/32767 it is."""
    return f"{share:.5f}".rstrip("0").removesuffix(".")


@dataclass(frozen=True)
class Explanation:
    prediction: Label
    payoffs: dict[Label, float]  # each class's score, or its points; empty for a number
    rules: tuple[Line | ValueLine, ...]  # those that decided, the strongest first
    others: int = 0  # further rules that match
    sums: tuple[str, ...] = ()  # if rules add up, the working for the number or the leading classes

    def __str__(self) -> str:
        prediction = quoted(self.prediction) if self.payoffs else f"{self.prediction:g}"
        if not self.rules:
            return f"No rule matches, so the prediction is the fallback, {prediction}."
        leading = sorted(self.payoffs.items(), key=lambda pair: -pair[1])[:SHOWN_CLASSES]
        payoffs = ", ".join(f"{quoted(label)} {payoff:.2f}" for label, payoff in leading)
        scores = f" (payoffs: {payoffs})" if payoffs and not self.sums else ""
        lines = [f"Predicts {prediction}{scores} from:", *map(str, self.rules)]
        lines += [f"... and {self.others:,} more that match"] * bool(self.others)
        return "\n".join([*lines, *self.sums])
