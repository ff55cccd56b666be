"""The rules behind one prediction."""

from typing import Any

from xcsfpga.bits import from_words
from xcsfpga.io.sheet import one_row
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.lines import Explanation
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet

MOST_EXPLAINING = 5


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
    elif len(ranked) > MOST_EXPLAINING:
        shown = shown[: MOST_EXPLAINING - 1] + against[:1]
    else:
        shown += against
    lines, others = tuple(rules[index] for index in shown), len(ranked) - len(shown)
    if rules.scale:
        return Explanation(float(rules.scale.values(payoffs[0, 0])), {}, lines, others)
    scores = dict(zip(rules.classes, way.scores(payoffs)[0].tolist(), strict=True))
    return Explanation(rules.classes[action], scores, lines, others)
