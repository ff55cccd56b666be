"""Conditions in the user's column names and units.

Nothing here knows what a cut means. Each column's cuts are tried on one value of every sort that
they can tell apart, and the words list the sorts that passed.
"""

import json
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.io.column import BOOLEANS, MISSING, Categories, Column, Values

Answers = list[tuple[Cut, bool]]
ALWAYS, NEVER = "anything", "nothing"

_WORD = r"[\w.+/%'#&:-]+"
_PLAIN = re.compile(rf"{_WORD}( ({_WORD}|\({_WORD}\)))*")
_RESERVED = frozenset(
    {"IF", "THEN", "AND", "OR", "OTHERWISE", "and", "or", "not", "in", "is", "missing", "known"}
    | {ALWAYS, NEVER}
)
# What gives the same answers to a column's cuts as a missing value does.
_STAND_INS = {
    "number": "the lowest number",
    "bit": "the lowest number",
    "date": "the earliest time",
    "time": "the earliest time",
    "boolean": BOOLEANS[0],
    "category": "an unlisted category",
}


def quoted(text: object) -> str:
    """A name or a category, in quotes if it could be taken for part of the rule around it."""
    text = str(text)
    plain = _PLAIN.fullmatch(text) and _RESERVED.isdisjoint(text.split())
    return text if plain else in_quotes(text)


def in_quotes(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=False))


def printable(text: str) -> str:
    """With an escape for each character that would act on a terminal. Lines stay lines."""
    return re.sub(
        "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]",
        lambda found: f"\\u{ord(found[0]):04x}",
        text,
    )


def describe(encoder: Encoder, care: int, value: int) -> str:
    """A ternary condition in words, with each column's tests merged."""
    parts = [part for part in _describe_columns(encoder, care, value) if part != ALWAYS]
    return NEVER if NEVER in parts else " AND ".join(parts) or ALWAYS


def describe_each(encoder: Encoder, care: int, value: int) -> str:
    """The same with no test merged, for rules that count the tests which a row fails."""
    bits = (1 << bit for bit in range(care.bit_length()) if care >> bit & 1)
    return ", ".join(describe(encoder, bit, value & bit) for bit in bits)


def possible(encoder: Encoder, care: int, value: int) -> bool:
    """Whether any row at all could give these answers."""
    return describe(encoder, care, value) != NEVER


def missing_values(encoder: Encoder) -> str:
    """The rest of a sentence that starts "A missing value", or nothing if none is allowed."""
    optional = [index for index in encoder.used_columns if not encoder.columns[index].required]
    spelled = [index for index in optional if _spells_out_missing(encoder, index)]
    kinds = {encoder.columns[index].kind for index in optional if index not in spelled}
    stand_ins = dict.fromkeys(words for kind, words in _STAND_INS.items() if kind in kinds)
    counts, passes = f"counts as {' or '.join(stand_ins)}", "passes only the tests that say so"
    if stand_ins and spelled:
        names = ", ".join(quoted(encoder.columns[index].name) for index in spelled)
        return f"{counts}, but in {names} it {passes}"
    return counts if stand_ins else passes if spelled else ""


def _spells_out_missing(encoder: Encoder, index: int) -> bool:
    """Whether the column had missing values, or has a cut that tells one from its stand-in."""
    telling = Cut(index, "missing"), Cut(index, "=", BOOLEANS[0])
    column = encoder.columns[index]
    return column.has_gaps or any(
        cut in encoder.cuts for cut in telling[: 1 + (column.kind == "boolean")]
    )


def _describe_columns(encoder: Encoder, care: int, value: int) -> Iterator[str]:
    by_column: dict[int, Answers] = {}
    for bit, cut in enumerate(encoder.cuts):
        if care >> bit & 1:
            by_column.setdefault(cut.column, []).append((cut, bool(value >> bit & 1)))
    for index, answers in sorted(by_column.items()):
        column = encoder.columns[index]
        sorts = _sorts(column, [cut for cut, _ in answers])
        passed = np.all([encoder.passes(cut, sorts) == answer for cut, answer in answers], axis=0)
        known, gap, name = passed[:-1], passed[-1] and not column.required, quoted(column.name)
        if not known.any():
            yield f"{name} is missing" if gap else NEVER
        elif known.all():
            yield ALWAYS if gap or column.required else f"{name} is known"
        else:
            text = (
                _among(name, sorts.names, known)
                if isinstance(sorts, Categories)
                else _range(name, column, sorts, known)
            )
            yield f"({text} or missing)" if gap and _spells_out_missing(encoder, index) else text


def _sorts(column: Column, cuts: list[Cut]) -> Values:
    """One value of each sort, then a gap. A threshold stands for the range that ends at it."""
    operands = {cut.value for cut in cuts if cut.value is not None}
    if column.kind == "bit":
        return np.array([0, 1, np.nan])
    if column.ordered:
        return np.array([*sorted(map(float, operands)), np.inf, np.nan])
    if any(cut.test == "unlisted" for cut in cuts):
        operands |= set(column.spellings)
    # No category is empty, so that name stands for all the others.
    names = BOOLEANS if column.kind == "boolean" else (*sorted(map(str, operands)), "")
    return Categories(np.array([*range(len(names)), MISSING]), names)


def _range(name: str, column: Column, tops: NDArray[np.floating], passed: NDArray[np.bool_]) -> str:
    first, last = np.flatnonzero(passed)[[0, -1]]
    if column.kind == "bit":
        return f"{name} = {first}"
    if np.isinf(tops[last]):
        return f"{name} > {column.show(tops[first - 1])}"
    lower = f"{column.show(tops[first - 1])} < " if first else ""
    return f"{lower}{name} <= {column.show(tops[last])}"


def _among(name: str, categories: tuple[str, ...], passed: NDArray[np.bool_]) -> str:
    others_pass = not categories[-1] and passed[-1]
    listed = [
        quoted(each) for each, ok in zip(categories, passed, strict=True) if ok != others_pass
    ]
    if len(listed) == 1:
        return f"{name} {'!=' if others_pass else '='} {listed[0]}"
    return f"{name} {'not in' if others_pass else 'in'} {{{', '.join(listed)}}}"
