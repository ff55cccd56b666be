"""A fitted classifier as C99."""

import math
import re
from pathlib import Path
from typing import Any

from xcsfpga import formats
from xcsfpga.encoding.encoder import Cut
from xcsfpga.encoding.wording import describe
from xcsfpga.errors import InputError
from xcsfpga.export.rendering import c_prefix, write_c
from xcsfpga.formats import Voting
from xcsfpga.io.column import BOOLEANS, Column
from xcsfpga.learners.base import RuleClassifier
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.clause import Clause, Decision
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


def export_model(model: Any, path: PathLike, *, force: bool = False) -> str:
    """Write NAME.c and NAME.h, and give the prefix of the names that they declare."""
    source = Path(path)
    name, rules = c_prefix(source), exportable_rules(model)
    encoder = rules.encoder
    values = {
        "name": name,
        "learner": type(model).__name__,
        "model": rules,
        "columns": encoder.columns,
        "tested": encoder.used_columns,
        "meanings": _MEANINGS,
        "cuts": [
            (_test(cut, encoder.columns[cut.column]), describe(encoder, 1 << bit, 1 << bit))
            for bit, cut in enumerate(encoder.cuts)
        ],
        "words": max(math.ceil(len(encoder.cuts) / 32), 1),
        "rules": _in_order_of_use(rules),
        "three_way": rules.aggregation == FirstMatch(three_way=True),
        "Decision": Decision,
        "formats": formats,
    }
    write_c("model", source, values, force)
    return name


def exportable_rules(model: Any) -> RuleSet:
    if not isinstance(model, RuleClassifier):
        raise InputError(
            f"Only a classifier can be exported, and this model is a {type(model).__name__}."
        )
    model.used_columns()  # which refuses a model that is not fitted
    if not isinstance(model.rules_, RuleSet):
        raise InputError('Covers on a sphere cannot be exported. Fit with encoding="binary".')
    return model.rules_


def _test(cut: Cut, column: Column) -> str:
    """`Encoder.passes` in C, where every comparison with NaN is false but `!=`."""
    value = f"row[{cut.column}]"
    if cut.test == "missing":
        return f"{value} != {value}"
    if cut.test == ">":
        # A compiler may read a decimal with more precision than a double has.
        threshold = re.sub(r"\.?0*p", "p", float(cut.value or 0).hex())
        return f"{value} > {threshold}"
    names = BOOLEANS if column.kind == "boolean" else column.spellings
    if cut.test == "=":
        return f"{value} == {names.index(str(cut.value))}"
    listed = sorted(map(names.index, column.spellings)) or [0, -1]
    if column.has_gaps:
        return f"{value} < {listed[0]} || {value} > {listed[-1]}"
    return f"!({value} >= {listed[0]} && {value} <= {listed[-1]})"


def _in_order_of_use(rules: RuleSet) -> list[Clause]:
    if rules.aggregation.voting == Voting.MEAN:
        return sorted(rules.rules, key=lambda rule: rule.action)
    if rules.aggregation.voting == Voting.BEST:
        return sorted(rules.rules, key=lambda rule: -rule.rank)
    return list(rules.rules)
