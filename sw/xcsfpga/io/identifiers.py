"""Columns that only tell rows apart. A learner would learn them by heart, and score well."""

import re
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from xcsfpga.errors import DataWarning
from xcsfpga.io.column import Categories, Column, Values, is_missing, row_count
from xcsfpga.io.table import Table

FEWEST_ROWS = 12
# Some identifiers repeat, as when one patient has two rows.
LEAST_DISTINCT = 0.9
# A counter may have been shuffled or have lost rows, but a short run of numbers can be chance.
FEWEST_IN_A_RUN = 50
YEARS = range(1800, 2100)
PROBED_ROWS = 2000
_NAME = re.compile(
    r"(^|[\W_])(id|uid|uuid|guid|pk|key|idx|index|identifier|no|nr|num|number|serial|row|rowid"
    r"|rownames?|record|code|seq|obs)\W*$|^id[\W_]|^#$|^unnamed: 0|(?-i:[a-z]I[dD])$"
    r"|^(user|customer|patient|passenger|sample|subject|order|record|case|item)_?(id)?$"
    r"|^(account|client|cust|emp|employee|loan|member|person|product|student|subj)id$",
    re.IGNORECASE,
)


class Suspect(NamedTuple):
    what: str
    certain: bool  # if not, it may be a measure that was stepped through in order


def find_identifiers(table: Table) -> dict[int, Suspect]:
    """By position."""
    found = enumerate(map(_suspect, table.columns, table.values))
    return {index: suspect for index, suspect in found if suspect}


def warn_of_identifiers(table: Table, suspects: dict[int, Suspect], fix: str) -> None:
    for index, suspect in suspects.items():
        warnings.warn(
            f"Column {table.columns[index].name!r} looks like {suspect.what}. If it is, {fix}: "
            "rules that test it can score well here and badly on new rows.",
            DataWarning,
            stacklevel=2,
        )


def tells_labels(table: Table, labels: NDArray[np.integer]) -> bool:
    """Whether a small tree on these columns clearly beats guessing the commonest class."""
    rows = np.random.RandomState(0).permutation(len(labels))[:PROBED_ROWS]
    columns = (each.codes if isinstance(each, Categories) else each for each in table.values)
    ranks = np.array([np.unique(each[rows], return_inverse=True)[1] for each in columns]).T
    tree = DecisionTreeClassifier(max_leaf_nodes=64, random_state=0)
    right = cross_val_predict(tree, ranks, labels[rows], cv=KFold(4)) == labels[rows]
    # Two standard errors, at their widest.
    return bool(right.sum() > np.bincount(labels[rows]).max() + len(rows) ** 0.5)


def _suspect(column: Column, values: Values) -> Suspect | None:
    rows = row_count(values)
    if rows < FEWEST_ROWS or column.pair or column.unit:
        return None
    named = bool(_NAME.search(column.name.strip()))
    if isinstance(values, Categories):
        distinct = len(values.names) >= rows * (LEAST_DISTINCT if named else 1)
        return Suspect("an identifier", True) if distinct else None
    if column.kind != "number" or (values[:FEWEST_ROWS] % 1 > 0).any():
        return None
    if _is_counter(values):
        return Suspect("a row counter", named) if named or int(values.min()) not in YEARS else None
    if not named:
        return None
    present = values[~is_missing(values)]
    distinct = not (present % 1).any() and len(np.unique(present)) >= rows * LEAST_DISTINCT
    return Suspect("an identifier", True) if distinct else None


def _is_counter(values: NDArray[np.floating]) -> bool:
    """Whole numbers that never repeat, and fill at least half of their range."""
    rows, first = len(values), values[:FEWEST_IN_A_RUN]
    if len(np.unique(first)) < len(first) or (values % 1).any():
        return False
    if rows < FEWEST_IN_A_RUN:
        return bool((np.diff(values) == 1).all())
    return bool(np.ptp(values) < 2 * rows and len(np.unique(values)) == rows)
