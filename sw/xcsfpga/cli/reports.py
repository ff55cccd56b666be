"""What `train` prints for people."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xcsfpga.cli.fitting import Outcome
from xcsfpga.encoding.wording import quoted
from xcsfpga.rules import formatting
from xcsfpga.rules.ruleset import RuleSet

TOP_RULES = 10
MOST_CONFUSION_CLASSES = 12
SHOWN_SETTINGS = "learning", "max_tests", "population_size", "class_weight"


def training_report(
    facts: dict[str, Any], outcome: Outcome, written: Sequence[Path], exact: bool
) -> str:
    lines = (_errors if "r2" in facts else _accuracy)(facts, outcome.tested_on)
    rules = outcome.rules
    lines += [
        "",
        f"{facts['rules']:,} rule{'s' * (facts['rules'] != 1)}:",
        formatting.text(rules, TOP_RULES, exact)
        if isinstance(rules, RuleSet)
        else rules.text(TOP_RULES),
        "",
    ]
    if facts.get("choice"):
        lines += _choice(facts["choice"])[: None if exact else 1]
    if facts["steps"]:
        lines.append(f"{facts['steps']:,} steps on {facts['device']} in {facts['seconds']:.2f} s.")
        lines += [f"Population SHA-256 {facts['population_sha256']}"] if exact else []
    if cycles := facts.get("cycles_per_step"):
        kind = "simulated cycles" if facts["device"].startswith("sim") else "cycles"
        rate = f"{facts['clock_mhz'] * 1e6 / cycles:,.0f} steps/s at {facts['clock_mhz']:g} MHz"
        lines.append(
            f"{cycles:.1f} {kind} a step with the feed {facts['feed']}: {rate}."
            if facts["feed"]
            else f"{cycles:.1f} {kind} a step, not counting the wait for the host's payoffs."
        )
    if facts.get("equals_model"):
        lines.append("The population equals the reference's, bit for bit.")
    return "\n".join([*lines, *(f"Wrote {path}" for path in written)]).rstrip()


def _choice(choice: dict[str, Any]) -> list[str]:
    settings, losses = choice["settings"], choice["losses"] | {"chance": choice["chance"]}
    shown = ", ".join(f"{name}={settings[name]}" for name in SHOWN_SETTINGS if name in settings)
    width = max(map(len, losses))
    return [
        f'Chose the settings "{choice["name"]}": {shown}.',
        f"The {choice['measure']} of each candidate, on {choice['held_out_rows']:,} training rows "
        "that its trial did not learn from:",
        *(f"  {name:{width}}  {loss:.4g}" for name, loss in losses.items()),
    ]


def _accuracy(facts: dict[str, Any], tested_on: str) -> list[str]:
    right = round(facts["accuracy"] * facts["tested"])
    lines = [
        f"Accuracy {facts['accuracy']:.1%}: {right:,} of {facts['tested']:,} {tested_on}.",
        f"Balanced accuracy {facts['balanced_accuracy']:.1%}. "
        f"Always naming the majority class would score {facts['majority_accuracy']:.1%}.",
    ]
    lines += _unmatched(facts)
    lines += [
        f"{name[0].upper()}{name[1:]}: {value:.3f}"
        for name, value in facts.get("summary", {}).items()
    ]
    if len(facts["classes"]) <= MOST_CONFUSION_CLASSES:
        lines += ["", *_confusion(facts["classes"], facts["confusion"])]
    return lines


def _errors(facts: dict[str, Any], tested_on: str) -> list[str]:
    r2 = "has no value" if facts["r2"] is None else f"{facts['r2']:.3f}"
    return [
        f"R² {r2} on {facts['tested']:,} {tested_on}"
        + (", as their targets are all alike." if facts["r2"] is None else "."),
        f"Mean absolute error {facts['mean_absolute_error']:.4g}, "
        f"root mean squared error {facts['root_mean_squared_error']:.4g}.",
        *_unmatched(facts),
    ]


def _unmatched(facts: dict[str, Any]) -> list[str]:
    return [f"No rule matched {facts['unmatched']:,} of them."] * bool(facts["unmatched"])


def _confusion(classes: list[Any], counts: list[list[int]]) -> list[str]:
    table = [["real \\ predicted", *map(quoted, classes)]]
    table += [
        [quoted(label), *(f"{count:,}" for count in row)]
        for label, row in zip(classes, counts, strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in table]
