# amaranth: UnusedElaboratable=no
"""A fitted model as Verilog, with its testbench."""

import random
import re
from pathlib import Path
from typing import Any

import numpy as np

from xcsfpga.bits import to_words
from xcsfpga.errors import InputError
from xcsfpga.export.clean_verilog import clean_verilog
from xcsfpga.export.exportable import POINTS, exportable_rules, tests_of, voting_of
from xcsfpga.export.fields import DEFAULT_BITS, fields_of
from xcsfpga.export.hard_wired import CLASS_BITS, HardWired
from xcsfpga.export.rendering import c_string, render
from xcsfpga.export.verilog import TESTBENCH, VERILOG
from xcsfpga.formats import Voting
from xcsfpga.rules.clause import Decision
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.storage.files import check_writable, write_file

VECTORS = 400
# Roughly the LUTs of a cut, and by the way of voting those of a test, a rule and a class.
CUT_LUTS = 5
LUTS = {
    POINTS: (0.4, 6, 20),
    Voting.BEST.name: (0.4, 3, 0),
    Voting.MEAN.name: (0.4, 28, 900),
    Voting.NEAREST.name: (2, 40, 100),
}
# The words of Verilog and SystemVerilog that a model's file might well be named.
_KEYWORDS = re.compile(
    "buf|case|cell|class|config|default|design|end|event|final|force|function|initial|input|"
    "instance|interface|large|local|logic|medium|module|new|output|package|program|property|real|"
    "reg|small|table|task|time|type|use|wire"
)


def estimated_luts(rules: RuleSet) -> int:
    test, rule, action = LUTS[voting_of(rules)]
    parts = test * tests_of(rules.rules), rule * len(rules), action * rules.actions
    return round(CUT_LUTS * rules.inputs + sum(parts))


def hard_wired(model: Any, bits: int = DEFAULT_BITS) -> HardWired:
    rules = exportable_rules(model)
    return HardWired(rules, fields_of(rules.encoder, bits))


def module_name(path: Path) -> str:
    name = re.sub(r"[. -]", "_", path.stem)
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or _KEYWORDS.fullmatch(name):
        raise InputError(
            f"The module is named after the file, and {path.stem!r} cannot name one. Use ASCII "
            "letters, digits and underscores, with a letter first, and no word of Verilog's own."
        )
    return name


def export_verilog(design: HardWired, path: Path, force: bool = False) -> Path:
    """Write NAME.v, and give the path of its testbench."""
    name, testbench = module_name(path), path.with_stem(f"{path.stem}_tb")
    check_writable(path, VERILOG, force)
    check_writable(testbench, TESTBENCH, force)
    comment = "".join(f"// {line}".rstrip() + "\n" for line in _header(design))
    bench = render("testbench_model.v", name=name, design=design, vectors=_vectors(design))
    write_file(path, comment + clean_verilog(design, name), VERILOG, force)
    write_file(testbench, bench, TESTBENCH, force)
    return testbench


def interface(design: HardWired) -> dict[str, Any]:
    """What `--json` says of the ports."""
    rules = design.rules
    columns = [
        {
            "name": field.column.name,
            "lowest_bit": lowest_bit,
            "bits": field.bits,
            "scale": field.scale,
            "offset": field.offset,
            "blur": field.blur,
            **({} if missing_bit is None else {"missing_bit": missing_bit}),
            **({"categories": field.column.spellings} if field.column.kind == "category" else {}),
        }
        for field, lowest_bit, missing_bit in design.places.values()
    ]
    target = {"target": {"low": rules.scale.low, "step": rules.scale.step}} if rules.scale else {}
    return {"classes": rules.classes, "columns": columns, **target, "latency": design.latency}


def _header(design: HardWired) -> list[str]:
    rules = design.rules
    lines = [
        f"xcsfpga model of {c_string(rules.target)}, with {len(rules):,} rules.",
        f"It takes a row in every cycle, and answers {design.latency} cycles later.",
        "",
        "s_axis_tdata: each field is round((value - offset) * scale), clamped.",
        "A category's value is its number below, or -1 for any other.",
    ]
    for field, low, flag in design.places.values():
        column = field.column
        place = f"[{low + field.bits - 1}:{low}]"
        lines.append(
            f"  {place:10} {c_string(column.name)}: offset {field.offset}, scale {field.scale}"
        )
        if flag is not None:
            lines.append(f"  {f'[{flag}]':10} 1 if it is missing")
        if column.kind == "category":
            lines += [f"{'':15}{n} {c_string(each)}" for n, each in enumerate(column.spellings)]
    if rules.scale:
        return [*lines, "", f"The target is {rules.scale.low} + {rules.scale.step} * m_axis_tdata."]
    lines += ["", "m_axis_tdata", *(f"  {n} {c_string(c)}" for n, c in enumerate(rules.classes))]
    if design.three_way:
        lines += ["", "m_axis_tuser", *(f"  {each.value} {each.name}" for each in Decision)]
    return lines


def _vectors(design: HardWired) -> list[tuple[int, int]]:
    """Rows whose fields lie at the edges of the cuts, with what Python answers."""
    rules, rng, rows, situations = design.rules, random.Random(0), [], []
    cuts = list(enumerate(rules.encoder.cuts))
    for _ in range(VECTORS):
        row = situation = 0
        for column, (field, low, flag) in design.places.items():
            own = [(bit, cut, field.passing(cut)) for bit, cut in cuts if cut.column == column]
            edge = rng.choice([end for _, _, passing in own for end in passing[:2]])
            value = min(max(edge + rng.randint(-1, 1), 0), field.top)
            missing = flag is not None and rng.random() < 0.1
            row |= value << low | missing << (flag or 0)
            for bit, cut, (lowest, highest, outside) in own:
                passes = (
                    cut.test == "missing" if missing else (lowest <= value <= highest) != outside
                )
                situation |= passes << bit
        rows.append(row)
        situations.append(to_words(situation, rules.inputs))
    actions, matched, payoffs = predict(rules, np.array(situations))
    answers = payoffs[:, 0] if rules.scale else actions
    if design.three_way:
        # A device gives the deciding rule's decision as its class's vote.
        answers = answers | np.where(matched, payoffs.max(axis=1), Decision.DEFER) << CLASS_BITS
    return list(zip(rows, answers.tolist(), strict=True))
