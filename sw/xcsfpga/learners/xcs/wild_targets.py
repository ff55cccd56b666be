"""Which of the targets that lie very far from the rest are real, and which are wild."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from xcsfpga.io.column import Categories, Values, take
from xcsfpga.learners.xcs.folds import groups_of
from xcsfpga.rules.payoff_scale import Floats, far_from_the_middle

DEPTH, FEWEST_ROWS = 3, 4
# So many of the other rows are enough to show where the far ones are not.
MOST_OTHERS = 10_000


def explained(columns: Iterable[Values], targets: Floats) -> NDArray[np.bool_]:
    """The far targets that lie together, where a few tests of the columns set them apart."""
    far = far_from_the_middle(targets)
    if far.sum() < FEWEST_ROWS:
        return np.zeros_like(far)
    step = 1 + len(far) // MOST_OTHERS
    rows = np.flatnonzero(far | (np.arange(len(far)) % step == 0))
    values = [take(each, rows) for each in columns]
    features = np.column_stack([_ranks(each, far[rows]) for each in values])
    # The repeats of one wild row would lie together too.
    distinct = np.unique(groups_of(values), return_index=True)[1]
    tree = DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=FEWEST_ROWS, random_state=0)
    tree.fit(features[distinct], far[rows[distinct]], np.where(far[rows[distinct]], 1, step))
    found = np.zeros_like(far)
    found[rows] = far[rows] & tree.predict(features)
    return found


def _ranks(values: Values, far: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Categories are ranked by their share of far targets, so that one test can part them."""
    if isinstance(values, Categories):
        codes = values.codes + 1
        values = np.bincount(codes, far)[codes] / np.bincount(codes)[codes]
    return np.unique(values, return_inverse=True)[1]
