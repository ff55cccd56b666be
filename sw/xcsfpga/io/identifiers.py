"""Columns that only tell rows apart. A learner would learn them by heart, and score well."""

import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from xcsfpga.errors import DataWarning, InputError
from xcsfpga.io.column import Categories, Column, Values, is_missing, row_count
from xcsfpga.io.labels import MOST_NUMBERED_CLASSES
from xcsfpga.io.table import Table

FEWEST_ROWS = 12
# Some identifiers repeat, as when one patient has two rows.
LEAST_DISTINCT = 0.9
# A counter may have been shuffled or have lost rows, but a short run of numbers can be chance.
FEWEST_IN_A_RUN = 50
YEARS = range(1800, 2100)
PROBED_ROWS = 2000
_COUNTED = "case|client|cust|customer|emp|employee|item|member|passenger|patient|person|phone"
_COUNTED += "|record|row|serial|student|subj|subject|user"
# A column with only one of these for its name may hold an amount or a reading.
_MEASURED = "account|invoice|loan|order|policy|product|sample"
_THINGS = f"{_COUNTED}|{_MEASURED}"
_NUMBER = "no|nr|num|number|code|index|idx|key|seq"
_NAME = re.compile(
    rf"(?i)(^|[\W_])(id|uid|uuid|guid|pk|identifier|rownames?|obs)\W*$|^id[\W_]|(?-i:[a-z]I[dD])$"
    rf"|^({_COUNTED}|{_NUMBER}|#|unnamed: 0)\W*$|({_THINGS})[\W_]*({_NUMBER}|id|#)\W*$"
)
# A Reynolds number or a heat index is a measure, so these alone settle nothing.
_HINT = re.compile(rf"(?i)([\W_]({_NUMBER})|^({_MEASURED}))\W*$")


def find_identifiers(table: Table, y: Any, keep: Collection[str], flags: bool) -> dict[int, str]:
    """What each column to leave out is, by position. With `flags`, messages name flags."""
    names = [column.name for column in table.columns]
    found = enumerate(map(_suspect, table.columns, table.values))
    suspects = {i: each for i, each in found if each and names[i] not in keep}
    others = [index for index in range(len(table.columns)) if index not in suspects]
    # With nothing else to learn from, a run of numbers is more likely a measure than a counter.
    counters = any(sure is None for _, sure in suspects.values())
    spare = counters and bool(others) and _tells_target(table.select(others), pd.Series(y))
    dropped = {i: what for i, (what, sure) in suspects.items() if sure or (sure is None and spare)}
    if len(dropped) == len(table.columns):
        fix = f"To learn from it anyway, name it {'with --keep' if flags else 'in keep'}."
        raise InputError(f"The only input, {names[0]!r}, looks like {dropped[0]}. {fix}")
    for index in sorted(suspects.keys() - dropped.keys()):
        fix = "name it with --drop" if flags else "leave it out"
        found_as = f"Column {names[index]!r} looks like {suspects[index][0]}. If it is, {fix}"
        risk = "rules that test it can score well here and badly on new rows"
        warnings.warn(f"{found_as}: {risk}.", DataWarning, stacklevel=2)
    return dropped


def _tells_target(table: Table, y: "pd.Series[Any]") -> bool:
    """Whether a small tree on these columns clearly beats guessing the commonest class."""
    continuous = y.dtype.kind in "iuf" and y.nunique() > MOST_NUMBERED_CLASSES
    labels = pd.factorize(y > y.median() if continuous else y)[0]
    rows = np.random.RandomState(0).permutation(len(labels))[:PROBED_ROWS]
    columns = (each.codes if isinstance(each, Categories) else each for each in table.values)
    ranks = np.array([np.unique(each[rows], return_inverse=True)[1] for each in columns]).T
    tree = DecisionTreeClassifier(max_leaf_nodes=64, random_state=0)
    right = cross_val_predict(tree, ranks, labels[rows], cv=KFold(4)) == labels[rows]
    # Two standard errors, at their widest.
    return bool(right.sum() > np.bincount(labels[rows]).max() + len(rows) ** 0.5)


def _suspect(column: Column, values: Values) -> tuple[str, bool | None] | None:
    """What it looks like, and whether that is sure. None leaves that to the other columns."""
    rows, name = row_count(values), column.name.strip()
    if rows < FEWEST_ROWS or column.pair or column.unit:
        return None
    named, hinted = bool(_NAME.search(name)), bool(_HINT.search(name))
    if isinstance(values, Categories):
        distinct = len(values.names) >= rows * (LEAST_DISTINCT if named or hinted else 1)
        return ("an identifier", True) if distinct else None
    if column.kind != "number" or (values[:FEWEST_ROWS] % 1 > 0).any():
        return None
    if _is_counter(values) and (named or int(values.min()) not in YEARS):
        return "a row counter", named or None
    present = values[~is_missing(values)] if named or hinted else values[:0]
    distinct = not (present % 1).any() and len(np.unique(present)) >= rows * LEAST_DISTINCT
    return ("an identifier", named) if distinct else None


def _is_counter(values: NDArray[np.floating]) -> bool:
    """Whole numbers that never repeat, and fill at least half of their range."""
    rows, first = len(values), values[:FEWEST_IN_A_RUN]
    if len(np.unique(first)) < len(first) or (values % 1).any():
        return False
    if rows < FEWEST_IN_A_RUN:
        return bool((np.diff(values) == 1).all())
    return bool(np.ptp(values) < 2 * rows and len(np.unique(values)) == rows)
