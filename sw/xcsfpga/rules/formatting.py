"""A rule set in words, as text, as a data frame and as a CSV file."""

from typing import TYPE_CHECKING

from xcsfpga.encoding.wording import describe, describe_each, missing_values, quoted
from xcsfpga.formats import FITNESS_MAX, INITIAL_PREDICTION, PAYOFF_MAX
from xcsfpga.rules.aggregation import FirstMatch, MeanPayoff, NearestBall, ShrunkMean, SumOfPoints
from xcsfpga.rules.clause import TOP_RANK, Decision
from xcsfpga.rules.lines import Line, ValueLine, WeighedLine
from xcsfpga.rules.listing import first_lines
from xcsfpga.storage import spreadsheet
from xcsfpga.storage.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from xcsfpga.rules.ruleset import RuleSet

NAN = float("nan")


def line(rules: "RuleSet", index: int) -> Line | ValueLine:
    rule, way = rules.rules[index], rules.aggregation
    support = rules.support[index] if rules.support else 0
    if isinstance(way, NearestBall):
        condition = f"within {rule.radius} cuts of ({describe_each(rules.encoder, *rule[:2])})"
    else:
        condition = describe(rules.encoder, *rule[:2])
    if rules.scale:
        error = rules.errors[index] * rules.scale.step if support else NAN
        if rules.adds_points:
            points = rules.scale.show_briefly(rule.points * rules.scale.step)
            conclusion = f"{'+' * (rule.points > 0)}{points} for {quoted(rules.target)}"
            value = float(rules.scale.values(rules.label_at(rule.points)))
            return ValueLine(condition, conclusion, support, error, value, 1, float(points))
        value, weight = float(rules.scale.values(rule.payoff)), rule.weight / FITNESS_MAX
        return ValueLine(condition, _conclusion(rules, rule.payoff), support, error, value, weight)

    negated = isinstance(way, MeanPayoff) and rule.is_low and not rules.graded
    conclusion, correct = _conclusion(rules, rule.action, negated), support and rules.correct[index]
    record = support, (support - correct if negated else correct) / support if support else NAN
    if isinstance(way, NearestBall):
        conclusion += f" (member {rule.member})" if rule.member else ""
        return Line(condition, conclusion, *record, 1.0, float(rule.votes))
    if isinstance(way, FirstMatch):
        conclusion += f" ({Decision(rule.decision).name.lower()})" if way.three_way else ""
        return Line(condition, conclusion, *record, rule.rank / TOP_RANK, 1)
    if rules.adds_points:
        return Line(condition, conclusion, *record, 1.0, float(rule.points), rule.points)
    shares = rule.payoff / PAYOFF_MAX, rule.weight / FITNESS_MAX
    return WeighedLine(condition, conclusion, *record, *shares)


def text(rules: "RuleSet", top: int | None, exact: bool = True) -> str:
    """Unless it is `exact`, a long account of how rules are combined gives way to its gist."""
    lines = first_lines([str(line(rules, index)) for index in range(len(rules))[:top]], len(rules))
    how_many = "ANY" if rules.scale and rules.adds_points else "SEVERAL"
    endings = {
        f"WHERE {how_many} MATCH,": _combination(rules) if exact else _gist(rules),
        "OTHERWISE": _otherwise(rules),
        "A MISSING VALUE": missing_values(rules.encoder),
    }
    return "\n".join(lines + [f"{start} {rest}" for start, rest in endings.items() if rest])


def to_frame(rules: "RuleSet") -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rules), columns=_fields(rules))
    frame["points"] = pd.to_numeric(frame["points"])
    frame.attrs.update(_legend(rules), otherwise=_otherwise(rules))
    return frame


def to_csv(rules: "RuleSet", path: PathLike, force: bool) -> None:
    last: dict[str, object] = {
        "condition": "OTHERWISE",
        "conclusion": _otherwise(rules) or _conclusion(rules, rules.label_at(0)),
        "support": sum(rules.unmatched) if rules.unmatched else None,
        **(legend := _legend(rules)),
    }
    if rules.fallback is not None and rules.scale:
        last["value"] = float(rules.scale.values(rules.label_at(0)))
    elif (
        not rules.scale and any(rules.unmatched) and not isinstance(rules.aggregation, NearestBall)
    ):
        last["precision"] = rules.unmatched[rules.fallback or 0] / sum(rules.unmatched)
    header = [*_fields(rules), *legend]
    rows = [*((*each, *[None] * len(legend)) for each in rules), tuple(map(last.get, header))]
    spreadsheet.write_csv(path, header, rows, force)


def mean_in_words(choice: str, payoff: str, unnamed: str, step: str) -> str:
    return (
        f"each {choice} scores the mean {payoff}, by weight, of those that name it, rounded down "
        f"to a step of {step}, or {unnamed} if none does; the highest wins"
    )


def _legend(rules: "RuleSet") -> dict[str, str]:
    return {
        "where_several_match": _combination(rules),
        "a_missing_value": missing_values(rules.encoder),
    }


def _fields(rules: "RuleSet") -> list[str]:
    return list((ValueLine if rules.scale else Line)._fields)


def _conclusion(rules: "RuleSet", label: int, negated: bool = False) -> str:
    return f"{quoted(rules.target)} {'!=' if negated else '='} {show_label(rules, label)}"


def show_label(rules: "RuleSet", label: int) -> str:
    if not (scale := rules.scale):
        return quoted(rules.classes[label])
    return (scale.show_briefly if rules.adds_points else scale.show)(float(scale.values(label)))


def _combination(rules: "RuleSet") -> str:
    """How the rules that match make one answer."""
    match rules.aggregation:
        case FirstMatch(three_way):
            return "" if three_way or len(rules) < 2 else "the first decides"
        case NearestBall():
            return (
                "the one with most cuts to spare decides, or the first of equals; "
                "a rule that names a member only votes"
            )
        case ShrunkMean():
            return (
                "each class scores the sum of payoff times weight of those that name it, over 1 "
                f"plus their weights, rounded down to a step of 1/{PAYOFF_MAX}; the highest wins"
            ) + _tie(rules)
        case SumOfPoints() if rules.scale:
            base, low, high = (show_label(rules, at) for at in (rules.fallback or 0, 0, PAYOFF_MAX))
            return f"add their points to {base}, and keep the sum between {low} and {high}"
        case SumOfPoints():
            return "the class with the most points in all wins" + _tie(rules)
        case MeanPayoff() if rules.scale:
            return "the mean of their values, by weight"
    unnamed = f"{INITIAL_PREDICTION / PAYOFF_MAX:.5f}"
    return mean_in_words("class", "payoff", unnamed, f"1/{PAYOFF_MAX}") + _tie(rules)


def _gist(rules: "RuleSet") -> str:
    if isinstance(rules.aggregation, MeanPayoff | ShrunkMean) and not rules.scale:
        return (
            "the class whose rules promise the highest payoff wins (--exact gives the arithmetic)"
        )
    return _combination(rules).removesuffix(_tie(rules))


def _tie(rules: "RuleSet") -> str:
    return f", and of equals the first of {', '.join(map(quoted, rules.classes))}"


def _otherwise(rules: "RuleSet") -> str:
    """What a row that matches no rule gets, if there can be such a row."""
    way = rules.aggregation
    if rules.fallback is None:
        return "the same mean, of the rules that the row fails in fewest columns"
    if isinstance(way, NearestBall):
        return (
            "each member, and the rules that name none, give the weight of the first rule with "
            "fewest cuts too many to its class; the highest sum wins" + _tie(rules)
        )
    if isinstance(way, FirstMatch | SumOfPoints) and not all(rule.care for rule in rules.rules):
        return ""
    deferred = isinstance(way, FirstMatch) and way.three_way
    return _conclusion(rules, rules.label_at(0)) + (" (defer)" if deferred else "")
