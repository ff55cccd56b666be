"""Labels: reading them from a file, and noticing classes that look like typos."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xcsfpga.errors import DataWarning, InputError
from xcsfpga.formats import MAX_ACTIONS
from xcsfpga.io.column import fold_case, is_missing, show_number, widened
from xcsfpga.io.numbers import plain_number
from xcsfpga.io.reading import describe_column
from xcsfpga.io.sheet import Sheet, some

MOST_NUMBERED_CLASSES = 10
# The share of a continuous column's different values that are numbers.
LEAST_NUMBERS = 0.9
# In a shorter table a class of one row is no surprise.
FEWEST_ROWS = 10
# How programs write a missing label. None and unknown are common as real classes.
NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "#null!", "?"}


def read_labels(sheet: Sheet, index: int, numeric: bool | None = False) -> "pd.Series[Any]":
    """As they are written, with the dtype category, or else as floats.

    If `numeric` is None, they are floats if they look continuous.
    """
    name, (codes, texts) = sheet.names[index], sheet.cells(index).distinct()
    _refuse_missing(sheet, codes < 0, repr(name))
    composed = np.array([unicodedata.normalize("NFC", each) for each in texts], object)
    recoded, written = pd.factorize(composed)
    values = [plain_number(each) for each in written[:1000]]
    measures = len(written) > MAX_ACTIONS and describe_column(sheet, index)[0].kind == "number"
    if numeric or measures or _look_continuous(values, len(written), len(codes)):
        if numeric is False:
            raise InputError(
                f"{name!r} looks continuous: it has {len(written):,} different numbers. To predict "
                "a number, use `train` with --algorithm xcs or gep. For classes, choose another "
                "--target, or group the values."
            )
        return _read_targets(sheet, index)
    if None not in values:
        _check_spelling(sheet, name, list(written), np.array(values))
    return pd.Series(pd.Categorical.from_codes(recoded[codes], pd.Index(written)), name=name)


def _look_continuous(values: list[float | None], kinds: int, rows: int) -> bool:
    """A few words among many numbers, such as NA or inf, do not turn them into classes."""
    numbers = [each for each in values if each is not None]
    many = kinds > rows // 4 or any(each % 1 for each in numbers)
    return many and len(numbers) > max(MOST_NUMBERED_CLASSES, LEAST_NUMBERS * len(values))


def _read_targets(sheet: Sheet, index: int) -> "pd.Series[Any]":
    column, values = describe_column(sheet, index)
    if column.kind != "number":
        raise InputError(f"{column.name!r} in {sheet} must hold only numbers, for a regressor.")
    _refuse_missing(sheet, is_missing(values), f"number for {column.name!r}")
    return pd.Series(widened(values), name=column.name)


def _refuse_missing(sheet: Sheet, missing: Any, what: str) -> None:
    if missing.any():
        row = sheet.row_numbers[int(missing.argmax())]
        raise InputError(f"Row {row} of {sheet} has no {what}. Fill it in, or remove the row.")


def _check_spelling(sheet: Sheet, name: str, written: list[str], values: Any) -> None:
    # 007 and 7 may be two codes, but 1 and 1.0 are one number.
    for each, plain in zip(written, map(show_number, values), strict=False):
        if re.search("[.,]", each) and each != plain and plain in written:
            raise InputError(f"{name!r} in {sheet} has both {plain} and {each}. Write them alike.")


def warn_of_odd_classes(classes: Sequence[Any], counts: Sequence[int]) -> None:
    """Name a class of one row, such as a line of totals, and classes spelled nearly alike."""
    lone = [repr(label) for label, count in zip(classes, counts, strict=True) if count == 1]
    if lone and sum(counts) >= FEWEST_ROWS:
        _warn(f"Only one row has the class {some(lone, 5)}. If it is a total or a typo, remove it.")
    alike: dict[str, list[str]] = {}
    for label, count in zip(classes, counts, strict=True):
        if count and str(label).lower() in NO_LABEL:
            _warn(f"{label!r} is taken as a class. If it means none, remove its {count:,} rows.")
        # Signs tell classes apart, as in A+ and A-, or <=50K and >50K.
        key = re.sub(r"""[\s_"']|(?<=\w)-(?=\w)|[.,;:!]+$""", "", fold_case(str(label)).strip())
        key = {"false": "0", "true": "1"}.get(key, key)
        alike.setdefault(key, []).append(f"{label!r} ({count:,})")
    for twins in (" and ".join(each) for each in alike.values() if len(each) > 1):
        _warn(f"The classes {twins} are spelled nearly alike. If they are one, spell them so.")


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)
