"""From format 2 to format 3. Only models changed."""

from typing import Any

import numpy as np

Plain = dict[str, Any]
# Format 2 kept rules as a device does, with these numbers.
FULL, MATCHING_SCORE = 32_767, 16_384
MEAN, BEST, NEAREST = range(3)


def from_format_2(noun: str, content: Plain) -> Plain:
    if noun != "model":
        return content
    rules, learned, settings = content["rules"], content["learned"], content["settings"]
    if content["algorithm"] in ("xcs", "xcs-regressor"):
        remainder, kept = learned.get("unspent", {}), learned.get("seen")
        if "rules" in learned:
            rules = learned["rules"] | {"voting": MEAN}
            kept = _with_payoffs(kept, **rules["scale"])
        learned = learned | {
            "remainder": remainder,
            "stream": {"remainder": remainder},
            "kept": kept,
            # Rules that came from format 1 were not calibrated on the few rows since.
            "calibration": [0.01, 1] if learned.get("inherited") else None,
            "compacting": bool(settings.get("compact") or settings.get("max_rules")),
        }
        # It goes on with one step a row, as it did. But class weights now act through rehearsals.
        if "held" not in learned and settings.get("class_weight") in ("auto", None):
            settings = settings | {"rehearsals": 0}
    return content | {"rules": _rules(rules), "learned": learned, "settings": settings}


def _rules(old: Plain | None) -> Plain | None:
    if old is None:
        return None
    voting = old["voting"]
    aggregation = {
        MEAN: {"kind": "shrunk mean" if old.get("supervised") else "mean"},
        BEST: {"kind": "first match", "three_way": old.get("three_way", False)},
        NEAREST: {"kind": "nearest ball"},
    }[voting]
    rules = [_clause(rule, voting) for rule in old["rules"]]
    return old | {
        "rules": rules,
        "aggregation": aggregation,
        "correct": old.get("of_its_class", ()),
    }


def _clause(rule: list[int], voting: int) -> Plain:
    care, value, action, prediction, _, fitness, experience, _, _, numerosity = rule
    numbers = {
        MEAN: {"payoff": prediction, "weight": min(fitness * numerosity, FULL) | 1},
        BEST: {"rank": prediction - MATCHING_SCORE, "decision": fitness},
        NEAREST: {"radius": prediction - MATCHING_SCORE, "votes": fitness, "member": experience},
    }[voting]
    return {"care": care, "value": value, "action": action, **numbers}


def _with_payoffs(seen: Plain, low: float, high: float) -> Plain:
    """A regressor kept the 64 bits of each row's target as the last word of the row."""
    words = np.array(seen["bits"], np.uint64).reshape(len(seen["labels"]), -1)
    shares = (np.clip(words[:, -1].view(float), low, high) - low) / (high - low or 1)
    labels = np.rint(shares * FULL).astype(int).tolist()
    return {"bits": words[:, :-1].ravel().tolist(), "labels": labels}
