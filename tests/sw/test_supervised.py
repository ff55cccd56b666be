"""Supervised learning: where it is the default, and what it can learn."""

import statistics

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine, make_classification
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from xcsfpga import XCSClassifier, load
from xcsfpga.bench import accuracy, supervised
from xcsfpga.devices.cpu import Cpu
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Multiplexer, Parity
from xcsfpga.training import Job, train
from xcsfpga.training.curves import Curve
from xcsfpga_boards.presets import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore::xcsfpga.DataWarning")
IRIS = load_iris(return_X_y=True)


def test_only_tables_and_the_widest_multiplexers_are_supervised_by_default():
    problems = Multiplexer(5), Parity(5), Multiplexer(6), Multiplexer(7)
    assert [Job.new(each).state.parameters.supervised for each in problems] == [0, 0, 1, 1]
    assert XCSClassifier().plan(*IRIS)[0].state.parameters.supervised
    assert not Parameters().supervised


@pytest.mark.slow
@pytest.mark.parametrize(("address_bits", "most"), [(4, 12_000), (5, 45_000), (6, 200_000)])
def test_a_multiplexer_is_solved_with_its_address_anywhere(address_bits, most):
    steps = [supervised.solve(Multiplexer(address_bits), seed)[0] for seed in range(3)]
    assert statistics.median(steps) <= most


def test_the_guide_finds_the_address_bits():
    job = Job.new(Multiplexer(6), steps=150_000)
    guide = next(train([job], Cpu())).learner.state().guide
    assert min(guide[:6]) > max(guide[6:])


def test_the_system_error_falls_to_nothing_once_a_problem_is_solved():
    job, curve = Job.new(Multiplexer(2), Parameters(learning="supervised")), Curve()
    list(train([job], Cpu(), [curve]))
    assert curve.points[-1].accuracy == 1 and curve.points[-1].system_error < 0.05


def test_no_rule_has_more_than_max_tests():
    model = XCSClassifier(max_tests=3, n_steps=5000, random_state=0).fit(*IRIS)
    assert max(rule.care.bit_count() for rule in model.state_.rules.values()) == 3


def test_the_first_rules_printed_describe_each_class():
    first = list(XCSClassifier(random_state=0).fit(*IRIS).rules_)[:3]
    assert len({line.conclusion for line in first}) == 3
    assert all(line.support >= 40 and line.precision > 0.9 for line in first)


@pytest.mark.slow
def test_ten_classes_are_learned_better_than_by_a_tree():
    X, test_X, y, test_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    ours = XCSClassifier(random_state=0).fit(X, y)
    assert ours.score(test_X, test_y) > tree.score(test_X, test_y) + 0.05


@pytest.mark.slow
def test_forty_classes_along_one_column_are_all_learned():
    y = np.arange(40).repeat(10)
    X = (y + np.random.RandomState(0).rand(len(y)) / 2)[:, None]
    assert XCSClassifier(random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.slow
@pytest.mark.parametrize("learning", [None, "reinforcement"])
def test_the_defaults_fit_the_presets(learning):
    large = make_classification(7000, 60, n_informative=10, n_classes=32, random_state=0)
    for preset, table in (
        ("ulx3s-85f", IRIS),
        ("ulx3s-85f", load_wine(return_X_y=True)),
        ("ulx3s-85f-wide", large),
    ):
        job = XCSClassifier(learning=learning).plan(*table)[0]
        assert PRESETS[preset].build.capacity.holds(job.state.needs)


@pytest.mark.parametrize(
    "settings", [{"p_hash": 0.5}, {"learning": "reinforcement", "max_tests": 4}]
)
def test_a_parameter_that_is_not_used_gives_a_warning(settings):
    with pytest.warns(UserWarning, match=f"does not use {list(settings)[-1]}"):
        XCSClassifier(n_steps=100, **settings).fit(*IRIS)


def test_an_unknown_learning_is_refused():
    with pytest.raises(InputError, match="learning must be reinforcement or supervised"):
        XCSClassifier(learning="UCS").fit(*IRIS)


def test_a_saved_model_keeps_its_guide_and_goes_on(tmp_path):
    model = XCSClassifier(n_steps=3000, warm_start=True, random_state=0).fit(*IRIS)
    model.save(tmp_path / "model.json")
    assert model.state_.guide
    assert load(tmp_path / "model.json").fit(*IRIS).state_ == model.fit(*IRIS).state_


def test_the_benchmarks_tree_of_equal_size_has_as_many_leaves_as_compact_xcs_has_rules():
    X, y = load_wine(return_X_y=True, as_frame=True)
    names = accuracy.chosen_learners(["compact xcs", "Tree of equal size"])
    _, ours, tree = (line.split(" | ") for line in accuracy.compare(names, {"wine": (X, y)}, 0.3))
    assert ours[-1] == tree[-1] and min(float(ours[1]), float(tree[1])) > 80
