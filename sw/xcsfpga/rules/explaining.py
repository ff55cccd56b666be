"""The rules behind one prediction."""

from decimal import Decimal
from typing import Any

from xcsfpga.bits import from_words
from xcsfpga.encoding.wording import quoted
from xcsfpga.io.column import show_number
from xcsfpga.io.sheet import one_row
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.formatting import show_label
from xcsfpga.rules.lines import SHOWN_CLASSES, Explanation
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet

MOST_EXPLAINING = 5
# Up to so many rules that add up are all shown, so that the reader can check the sum.
MOST_ADDED = 40


def explain(rules: RuleSet, row: Any) -> Explanation:
    """It gives the strongest matching rules for the prediction, and then the strongest against."""
    situation, way = rules.encode(one_row(row)), rules.aggregation
    [action], _, payoffs = predict(rules, situation)
    bits = from_words(situation[0])
    strengths = {
        index: way.strength(rule, failed)
        for index, rule in enumerate(rules.rules)
        if (failed := (bits & rule.care ^ rule.value).bit_count()) <= rule.radius
    }
    ranked = sorted(strengths, key=strengths.__getitem__, reverse=True)
    shown = [index for index in ranked if rules.rules[index].action == action]
    against = [index for index in ranked if rules.rules[index].action != action]
    if isinstance(way, FirstMatch):
        shown = ranked[:1]
    elif len(ranked) > (MOST_ADDED if rules.adds_points else MOST_EXPLAINING):
        shown = shown[: MOST_EXPLAINING - 1] + against[:1]
    else:
        shown += against
    lines, others = tuple(rules[index] for index in shown), len(ranked) - len(shown)
    if rules.scale:
        label = int(payoffs[0, 0])
        working = (_number_sum(rules, ranked, shown, label),) if rules.adds_points else ()
        return Explanation(float(rules.scale.values(label)), {}, lines, others, working)
    if not rules.adds_points:
        scores = dict(zip(rules.classes, way.scores(payoffs)[0].tolist(), strict=False))
        return Explanation(rules.classes[action], scores, lines, others)
    totals = [0] * rules.actions
    for index in ranked:
        totals[rules.rules[index].action] += rules.rules[index].points
    leading = sorted(range(rules.actions), key=lambda each: -totals[each])[:SHOWN_CLASSES]
    sums = tuple(_class_sum(rules, shown, each, totals[each]) for each in leading if totals[each])
    scores = dict(zip(rules.classes, totals, strict=False))
    return Explanation(rules.classes[action], scores, lines, others, sums)


def _class_sum(rules: RuleSet, shown: list[int], action: int, total: int) -> str:
    points = [rules.rules[index].points for index in shown if rules.rules[index].action == action]
    terms = [*map(str, points), *[f"{total - sum(points)} from the others"] * (total > sum(points))]
    working = f"{' + '.join(terms)} = " if len(terms) > 1 else ""
    return f"Points for {show_label(rules, action)}: {working}{total}"


def _number_sum(rules: RuleSet, matching: list[int], shown: list[int], label: int) -> str:
    scale, base = rules.scale, rules.fallback or 0
    assert scale

    points = [rules.rules[index].points for index in shown]
    rest = [rules.rules[index].points for index in matching if index not in shown]
    start = show_label(rules, base)
    terms = [scale.show_briefly(each * scale.step) for each in points + [sum(rest)] * bool(rest)]
    working = " + ".join([start, *terms]).replace("+ -", "- ") + " from the others" * bool(rest)
    # The total is that of the terms as they are shown.
    total = show_number(float(sum(map(Decimal, [start, *terms]))))
    kept = base + sum(points + rest) != label
    return f"{quoted(rules.target)} = {working} = {total}" + (
        f", which is kept at {show_label(rules, label)}" if kept else ""
    )
