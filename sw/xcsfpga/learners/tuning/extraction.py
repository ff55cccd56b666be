"""Rules from any scikit-learn classifier."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from xcsfpga.bits import Integers
from xcsfpga.learners.tuning.intervals import Attributes, IntervalRule, Levels

IMITATION_LEAVES = 32
IMITATION_ROWS = 2000


def fit_source(
    estimator: Any, attributes: Attributes, levels: Levels, labels: Integers, seed: int
) -> Any:
    """A fitted copy. It learns from the cuts, so that its rules need no rounding."""
    source = clone(estimator)
    for name, value in source.get_params().items():
        if name.endswith("random_state") and value is None:
            source.set_params(**{name: seed})
    # On matrices this small BLAS's threads only wait for each other, for long on a busy machine.
    with warnings.catch_warnings(), threadpool_limits(1, "blas"):
        # Its rules are tuned afterwards, so this estimator need not converge.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return source.fit(attributes.to_bits(levels), labels)


def extract_rules(
    source: Any, attributes: Attributes, levels: Levels, seed: int
) -> list[IntervalRule]:
    """A rule for each of a tree's paths. Any other source is first imitated by a small tree."""
    if not isinstance(source, DecisionTreeClassifier):
        random = np.random.RandomState(seed)
        first, second = levels[random.randint(len(levels), size=(2, IMITATION_ROWS))]
        # Blends of two rows ask the source about more than its training rows.
        blends = np.where(random.rand(*first.shape) < 0.8, first, second)
        questions = attributes.to_bits(np.vstack([levels, blends]))
        imitator = DecisionTreeClassifier(max_leaf_nodes=IMITATION_LEAVES, random_state=seed)
        source = imitator.fit(questions, source.predict(questions))
    tree = source.tree_

    def paths(node: int, answers: list[tuple[int, bool]]) -> Iterator[IntervalRule]:
        if tree.children_left[node] < 0:
            yield attributes.from_answers(answers, int(source.classes_[tree.value[node].argmax()]))
        else:
            yield from paths(tree.children_left[node], [*answers, (tree.feature[node], False)])
            yield from paths(tree.children_right[node], [*answers, (tree.feature[node], True)])

    return list(paths(0, []))
