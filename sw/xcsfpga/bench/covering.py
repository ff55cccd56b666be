"""How covering's time grows with a table's length: python -m xcsfpga.bench.covering"""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bench.report import markdown
from xcsfpga.learners.covering.classifier import BoostedCoveringClassifier, CoveringClassifier

LENGTHS = 10_000, 100_000


def table(rows: int, noise: float, seed: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Eight numbers, four of which decide the class. `noise` is the share of flipped labels."""
    random = np.random.RandomState(seed)
    X = random.rand(rows, 8)
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * np.sin(6 * X[:, 3]) > 0.75
    return X, y ^ (random.rand(rows) < noise)


def _measure(model: CoveringClassifier, rows: int, noise: float) -> list[str]:
    training, test = table(rows, noise, 0), table(rows, noise, 1)
    started = time.process_time()
    model.fit(*training)
    fitted = time.process_time()
    accuracy = model.score(*test)
    seconds = f"{fitted - started:.1f}", f"{time.process_time() - fitted:.2f}"
    return [f"{len(model.rules_):,}", *seconds, f"{100 * accuracy:.1f}"]


def growth() -> Iterator[list[str]]:
    kinds = CoveringClassifier, BoostedCoveringClassifier
    for encoding, kind, noise in product(("sphere", "binary"), kinds, (0, 0.15)):
        runs = [_measure(kind(encoding=encoding, random_state=0), n, noise) for n in LENGTHS]
        yield [kind.algorithm, encoding, f"{noise:.0%}", *map(" → ".join, zip(*runs, strict=True))]


if __name__ == "__main__":
    header = ["Learner", "Encoding", "Noise", "Covers", "Fit, s", "Predict, s", "Accuracy"]
    print(markdown(header, growth()))
