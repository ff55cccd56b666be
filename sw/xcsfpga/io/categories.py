"""Categories and Booleans: which cells are one value, and whether training saw it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from xcsfpga.errors import DataWarning
from xcsfpga.io.cells import Cells, by_row
from xcsfpga.io.column import BOOLEANS, MISSING, Categories, Column, fold_case, spelling_of
from xcsfpga.io.numbers import plain_number
from xcsfpga.io.sheet import Sheet, some

# The first two make a column Boolean. The others are only understood in one.
TRUTH = {"false": 0, "true": 1, "0": 0, "1": 1, "no": 0, "yes": 1, "n": 0, "y": 1, "f": 0, "t": 1}


def holds_booleans(cells: Cells) -> bool:
    if not cells.has_text:
        return cells.kind == "boolean"
    # The first rows rule out most columns quickly.
    for part in cells.take(slice(100)), cells:
        words = {fold_case(spelling_of(t)) for t in part.without_missing_words().distinct()[1]}
        if not words <= {"false", "true", "0", "1"}:
            return False
    return bool(words - {"0", "1"})


def read_booleans(sheet: Sheet, index: int) -> Categories:
    codes, texts = sheet.without_missing_words(index).distinct()
    truths = [TRUTH.get(fold_case(spelling_of(text))) for text in texts]
    reason = "The column was Boolean in training: write true or false, or 1 or 0."
    sheet.refuse(index, by_row(np.array([t is None for t in truths], bool), codes), reason)
    return _sorted(codes, [BOOLEANS[truth or 0] for truth in truths])


def first_categories(sheet: Sheet, index: int, column: Column) -> tuple[Column, Categories]:
    codes, texts = sheet.cells(index).distinct()
    values = _sorted(codes, list(map(spelling_of, texts)))
    exact_case = len(set(map(fold_case, values.names))) < len(values.names)
    numerals = any(_value(name) is not None for name in values.names)
    return replace(column, exact_case=exact_case, numerals=numerals), values


def read_categories(sheet: Sheet, index: int, column: Column) -> Categories:
    """Each value under the spelling that training gave it. Unseen ones are counted in a warning."""
    codes, texts = sheet.cells(index).distinct()
    names = list(map(spelling_of, texts))
    strange = [code for code, name in enumerate(names) if name not in column.spellings]
    if not strange:
        return _sorted(codes, names)
    by_key = {column.key(spelling_of(each)): each for each in column.spellings}
    values, digests = list(map(_value, column.spellings)), set(column.digests or ())
    unseen, changed = np.zeros((2, len(names) + 1), bool)
    for code in strange:
        if column.key(name := names[code]) in by_key:
            names[code] = by_key[column.key(name)]
        elif name and column.digest(name) not in digests:
            # A spreadsheet turns 007 into 7, and 2.50 into 2.5.
            if (value := _value(name)) is not None and values.count(value) == 1:
                names[code] = column.spellings[values.index(value)]
            else:
                unseen[code] = column.digests is not None
                changed[code] = value is not None and not column.numerals
    held = f"In training the column held text, such as {some(list(map(repr, column.spellings)), 3)}"
    sheet.refuse(index, changed[codes], f"{held}. Give the same text, and not codes for it.")
    if rows := np.count_nonzero(unseen[codes]):
        listed = some(sorted({repr(names[code]) for code in np.flatnonzero(unseen)}), 5)
        counted = f"{rows:,} of {len(codes):,} rows have a {column.name!r}"
        warnings.warn(f"{counted} that training never saw: {listed}.", DataWarning, stacklevel=2)
    return _sorted(codes, names)


def _value(spelling: str) -> float | None:
    if spelling[-1:].isdigit():
        # A long code would be equal to its neighbours as a float.
        return plain_number(spelling) if len(spelling) < 16 else None
    return {"false": 0.0, "true": 1.0}.get(spelling.lower())


def _sorted(codes: NDArray[np.integer], spellings: Sequence[str]) -> Categories:
    """Sorted by name, so that the order of rows and of a dtype's categories does not matter."""
    names = sorted(set(spellings) - {""})
    order = {name: code for code, name in enumerate(names)}
    recoded = [*(order.get(spelling, MISSING) for spelling in spellings), MISSING]
    return Categories(np.array(recoded, np.min_scalar_type(-len(names) - 1))[codes], tuple(names))
