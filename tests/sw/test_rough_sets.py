import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline

from xcsfpga import MinCostReducer, ThreeWayClassifier, XCSClassifier
from xcsfpga.errors import InputError
from xcsfpga.learners.rough_sets import reducts
from xcsfpga.learners.rough_sets.thresholds import Losses, Thresholds, ThresholdSearch, total_cost


@pytest.mark.parametrize(
    ("losses", "expected"),
    [((0, 1, 4, 4, 1, 0), (3 / 4, 1 / 4, 1 / 2)), ((1, 3, 9, 8, 4, 2), (2 / 3, 1 / 4, 3 / 7))],
)
def test_thresholds_from_losses(losses, expected):
    assert Losses.checked(losses).thresholds() == pytest.approx(expected)
    assert Losses.implied_by(Thresholds(*expected)).thresholds() == pytest.approx(expected)


def test_the_objective():
    assert total_cost(np.arange(1, 10) / 10, 1, Thresholds(3 / 4, 1 / 4, 1 / 2)) == pytest.approx(
        37 / 20
    )


@pytest.mark.parametrize("losses", [(0, 4, 1, 4, 1, 0), (0, 1, 4), (0, 1, 4, 4, 1, float("nan"))])
def test_bad_losses(losses):
    with pytest.raises(InputError, match="losses"):
        ThreeWayClassifier(losses=losses).fit([[0], [1]], [0, 1])


def test_annealing_finds_the_best_thresholds():
    hits = 0
    for seed in range(100):
        random = np.random.RandomState(seed)
        search = ThresholdSearch(
            random.rand(random.randint(5, 40)), random.uniform(0.3, 0.7), random.uniform(0.05, 0.3)
        )
        found = total_cost(search.p, search.rows, search.solve("annealing", seed), search.floor)
        hits += (
            found <= min(map(search.cost, np.ndindex(len(search.alphas), len(search.betas)))) + 1e-9
        )
    assert hits >= 95


@pytest.mark.slow
def test_annealing_finds_the_best_reduct():
    hits = 0
    for seed in range(100):
        random = np.random.RandomState(seed)
        codes = random.randint(3, size=(4 + seed % 9, 60))
        labels = (codes[0] + codes[1] * codes[3] + (random.rand(60) < 0.1)) % 2
        search = reducts.ReductSearch(
            codes, labels, reducts.decision_cost(Losses(0, 1, 4, 4, 1, 0))
        )
        found = search.cost(search.solve("annealing", seed))
        subsets = (
            s
            for size in range(len(codes))
            for s in itertools.combinations(range(len(codes)), size + 1)
        )
        hits += found <= min(map(search.cost, subsets))
    assert hits >= 95


def mux6_with_noise():
    bits = np.random.RandomState(0).randint(2, size=(600, 12))
    return pd.DataFrame(bits, columns=list("abcdefuvwxyz")), bits[
        np.arange(600), 2 + bits[:, :2] @ [2, 1]
    ]


@pytest.mark.parametrize(
    "settings", [{}, {"reduct": "pawlak"}, {"method": "heuristic"}, {"n_jobs": 2}]
)
def test_mux6_reduces_to_its_true_columns(settings):
    assert (
        MinCostReducer(random_state=0, **settings).fit(*mux6_with_noise()).get_support().tolist()
        == [True] * 6 + [False] * 6
    )


def test_a_reducer_fits_a_wide_table_onto_a_small_chip():
    X, y = mux6_with_noise()
    pipeline = make_pipeline(
        MinCostReducer(random_state=0),
        XCSClassifier(
            learning="reinforcement", n_steps=5000, device="sim:icebreaker", random_state=0
        ),
    )
    assert pipeline.fit(X, y).score(X, y) == 1 and "a > 0.5" in str(pipeline[-1].rules_)


def test_defaults_neither_defer_nor_reject_everything():
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, :2]
    one, two = (
        ThreeWayClassifier(random_state=0, n_jobs=jobs).fit(X[::2], y[::2]) for jobs in (1, 2)
    )
    assert one.sets_ == two.sets_ and set(one.decide(X[1::2])) == {"accept", "defer", "reject"}
    figures = one.summary(X[1::2], y[1::2])
    assert (
        figures["share deferred"] < 0.3
        and figures["accuracy of decisions"] > figures["accuracy when forced"]
    )


def test_decisions_follow_the_losses():
    rows, labels = (
        [[0]] * 10 + [[1]] * 10 + [[2]] * 10,
        [0] * 10 + [0, 0, 0, 0, 1, 1, 1, 1, 1, 1] + [1] * 10,
    )
    model = ThreeWayClassifier(losses=(0, 1, 4, 4, 1, 0), random_state=0).fit(rows, labels)
    assert model.decide([[0], [1], [2]]).tolist() == ["reject", "defer", "accept"]
    assert model.predict([[0], [1], [2]]).tolist() == [0, 1, 1]


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_of_the_losses_does_not_matter(unit):
    reducer = MinCostReducer(losses=unit * np.array([0, 1, 4, 4, 1, 0]), random_state=0)
    assert reducer.fit(*mux6_with_noise()).get_support().tolist() == [True] * 6 + [False] * 6
