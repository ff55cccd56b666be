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

    def __str__(self) -> str:
        record = [
            f"support {self.support:,}",
            *[f"precision {self.precision:.1%}"] * bool(self.support),
        ]
        return f"IF {self.condition} THEN {self.conclusion}  ({', '.join(record + self._vote())})"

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
    error: float  # its mean absolute error on them, in the target's unit
    value: float
    weight: float  # its say among the matching rules

    def __str__(self) -> str:
        record = [f"support {self.support:,}"]
        if self.support:
            record.append(f"mean error {float(f'{self.error:.3g}'):g}")
        if self.weight != 1:
            record.append(f"weight {show_share(self.weight)}")
        return f"IF {self.condition} THEN {self.conclusion}  ({', '.join(record)})"


def show_share(share: float) -> str:
    """With enough digits to tell which step of 1/32767 it is."""
    return f"{share:.5f}".rstrip("0").removesuffix(".")


@dataclass(frozen=True)
class Explanation:
    prediction: Label
    payoffs: dict[Label, float]  # each class's score; empty for a number
    rules: tuple[Line | ValueLine, ...]  # those that decided, the strongest first
    others: int = 0  # further rules that match

    def __str__(self) -> str:
        prediction = quoted(self.prediction) if self.payoffs else f"{self.prediction:g}"
        if not self.rules:
            return f"No rule matches, so the prediction is the fallback, {prediction}."
        leading = sorted(self.payoffs.items(), key=lambda pair: -pair[1])[:SHOWN_CLASSES]
        payoffs = ", ".join(f"{quoted(label)} {payoff:.2f}" for label, payoff in leading)
        scores = f" (payoffs: {payoffs})" if payoffs else ""
        lines = [f"Predicts {prediction}{scores} from:", *map(str, self.rules)]
        return "\n".join(lines + [f"... and {self.others:,} more that match"] * bool(self.others))
