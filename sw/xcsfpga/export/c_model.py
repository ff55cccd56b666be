"""A fitted model as C99.

The cuts that the rules need part each column into a few *levels*. A table has, for each level, a
bit for each rule that accepts it, so one AND for each column tests 32 rules.
"""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xcsfpga import formats
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.wording import describe
from xcsfpga.export.exportable import exportable_rules, needed_cuts, voting_of
from xcsfpga.export.fields import DEFAULT_BITS, Field, category_range, fields_of
from xcsfpga.export.rendering import c_prefix, write_c
from xcsfpga.formats import Voting
from xcsfpga.io.column import BOOLEANS, MISSING, Categories, Column, Values, as_written
from xcsfpga.learners.on_board import cuts_tag
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.clause import Decision
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.storage.files import PathLike

_MEANINGS = {
    "number": "a number",
    "date": "a date, in Unix seconds",
    "time": "a time, in seconds",
    "bit": "0 or 1",
    "boolean": "0 for false or 1 for true",
    "category": "a category's index, or -1 for any other",
}
# For the estimate of the size: about so many bytes of Thumb code for a cut, a column, and the rest.
CUT_BYTES, COLUMN_BYTES, OTHER_BYTES = 14, 16, 150
RULE_BYTES = {"POINTS": 4, "MEAN": 6, "BEST": 2, "NEAREST": 8}


class ExportedC(NamedTuple):
    name: str  # the prefix of all that it declares
    flash_bytes: int  # about what one of its ways of predicting takes
    fields: list[Field]


class _Levels(NamedTuple):
    column: int
    cuts: list[int]
    answers: list[int]  # of each level, as bits of a situation


def export_model(
    model: Any, path: PathLike, *, bits: int = DEFAULT_BITS, force: bool = False
) -> ExportedC:
    """Write NAME.c and NAME.h."""
    source = Path(path)
    name, rules = c_prefix(source), exportable_rules(model)
    encoder, voting, fields = rules.encoder, voting_of(rules), fields_of(rules.encoder, bits)
    needed = {} if voting == Voting.NEAREST.name else needed_cuts(rules)
    levels = [_levels(encoder, column, cuts) for column, cuts in needed.items()]
    tests = {
        "double": [_test(cut, encoder.columns[cut.column], _above_double) for cut in encoder.cuts],
        "float": [_test(cut, encoder.columns[cut.column], _above_float) for cut in encoder.cuts],
        "fields": [_field_test(cut, fields[cut.column]) for cut in encoder.cuts],
        "inputs": [f"inputs[{n // 32}] & {1 << n % 32:#x}ul" for n in range(rules.inputs)],
    }
    words, groups = max(math.ceil(rules.inputs / 32), 1), max(math.ceil(len(rules) / 32), 1)
    values = {
        "name": name,
        "learner": type(model).__name__,
        "model": rules,
        "voting": voting,
        "columns": encoder.columns,
        "tested": encoder.used_columns,
        "meanings": _MEANINGS,
        "fields": fields,
        "has_fields": all(field.bits for field in fields),
        "field_type": f"int{32 if max(field.bits for field in fields) < 32 else 64}_t",
        "wordings": [describe(encoder, 1 << bit, 1 << bit) for bit in range(rules.inputs)],
        "tests": tests,
        "searches": {
            kind: [_search(each.answers, each.cuts, own) for each in levels]
            for kind, own in tests.items()
        },
        "tables": [(each.column, _accepting(rules, each)) for each in levels],
        "words": words,
        "groups": groups,
        "three_way": rules.aggregation == FirstMatch(three_way=True),
        "cuts_tag": cuts_tag(rules),
        "Decision": Decision,
        "formats": formats,
    }
    write_c("model", source, values, force)
    cuts = sum(map(len, needed.values())) or rules.inputs
    code = OTHER_BYTES + CUT_BYTES * cuts + COLUMN_BYTES * len(levels)
    tables = 4 * groups * sum(len(each.answers) for each in levels)
    rule_bytes = RULE_BYTES[voting] + 4 * words * (voting == Voting.NEAREST.name)
    return ExportedC(name, code + tables + rule_bytes * len(rules), fields)


def _levels(encoder: Encoder, index: int, cuts: list[int]) -> _Levels:
    """They are found by trying a value of every sort that the cuts can tell apart."""
    column, own = encoder.columns[index], [encoder.cuts[bit] for bit in cuts]
    sorts: Values
    if column.ordered:
        thresholds = (float(cut.value or 0) for cut in own if cut.test == ">")
        sorts = np.array([math.nan, *sorted(thresholds), math.inf])
    else:
        names = BOOLEANS if column.kind == "boolean" else (*column.spellings, "\0")
        sorts = Categories(np.array([MISSING, *range(len(names))]), names)
    passed = zip(*(encoder.passes(cut, sorts) for cut in own), strict=True)
    answers = (sum(int(yes) << bit for yes, bit in zip(row, cuts, strict=True)) for row in passed)
    return _Levels(index, cuts, list(dict.fromkeys(answers)))


def _accepting(rules: RuleSet, levels: _Levels) -> list[int]:
    """For each level, a bit for each rule."""
    mask = sum(1 << bit for bit in levels.cuts)
    return [
        sum(
            (not (answers ^ rule.value) & rule.care & mask) << number
            for number, rule in enumerate(rules.rules)
        )
        for answers in levels.answers
    ]


def _search(
    answers: list[int], cuts: list[int], tests: list[str], among: Sequence[int] = ()
) -> str:
    """A C expression that finds the level, by the cut that halves the levels most evenly."""
    among = among or range(len(answers))
    if len(among) == 1:
        return str(among[0])
    bit = min(cuts, key=lambda bit: abs(2 * sum(answers[n] >> bit & 1 for n in among) - len(among)))
    no, yes = (
        _search(answers, cuts, tests, [n for n in among if answers[n] >> bit & 1 == side])
        for side in range(2)
    )
    return f"(({tests[bit]}) ? {yes} : {no})"


def _test(cut: Cut, column: Column, above: Callable[[float], str]) -> str:
    """`Encoder.passes` in C, where every comparison with NaN is false but `!=`."""
    value = f"row[{cut.column}]"
    if cut.test == "missing":
        return f"{value} != {value}"
    if cut.test == ">":
        return f"{value} {above(float(cut.value or 0))}"
    low, high = category_range(column, cut)
    if cut.test == "=":
        return f"{value} == {low}"
    if column.has_gaps:
        return f"{value} < {low} || {value} > {high}"
    return f"!({value} >= {low} && {value} <= {high})"


def _hexadecimal(number: float) -> str:
    """A compiler may read a decimal with more precision than its type has."""
    return re.sub(r"\.?0*p", "p", number.hex())


def _above_double(threshold: float) -> str:
    return f"> {_hexadecimal(threshold)}"


def _above_float(threshold: float) -> str:
    """As in Python, a float counts as its shortest decimal."""
    largest = float(np.finfo(np.float32).max)
    nearest = np.float32(min(max(threshold, -largest), largest))
    return f"{'>=' if as_written(nearest) > threshold else '>'} {_hexadecimal(float(nearest))}f"


def _field_test(cut: Cut, field: Field) -> str:
    """A missing value is -1."""
    value, (low, high, outside) = f"row[{cut.column}]", field.passing(cut)
    if cut.test == "missing":
        return f"{value} < 0"
    if not outside:
        return f"{value} >= {low}" if cut.test == ">" else f"{value} == {low}"
    test = f"{value} < {low} || {value} > {high}"
    return f"{value} >= 0 && ({test})" if field.column.has_gaps else test
