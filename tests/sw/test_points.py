import random
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import RandomForestClassifier

from xcsfpga.bits import pack_rows, to_words, unpack_rows
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.errors import InputError
from xcsfpga.formats import MIDDLE_PAYOFF, PAYOFF_MAX, POINTS_MAX
from xcsfpga.learners.xcs.candidates import candidates_for
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Multiplexer, Samples, TableSource, TargetSource
from xcsfpga.state import LearnerState, Rule
from xcsfpga.storage import documents
from xcsfpga.training import Job


def state_of(rules, actions, inputs=4, **settings):
    parameters = Parameters(**{"learning": "points", "population_size": 64} | settings)
    empty = LearnerState.empty(inputs, actions, parameters, 0)
    return replace(empty, rules=dict(enumerate(rules)), micro_slots=tuple(range(len(rules))))


def after_one_step(state, label):
    learner = CpuLearner(state)
    learner.learn(Samples(np.zeros((1, 1), np.uint64), np.array([label])))
    return learner.state()


def points_of(state):
    return [rule.points for rule in state.rules.values()]


def learned(source, settings=None):
    job = Job.new(source, *(settings or source.usual_settings({"learning": "points"})))
    learner = CpuLearner(job.state, job.sampler)
    learner.advance(job.last_step)
    return learner


def above(X, cuts):
    return pack_rows((X[:, :, None] > cuts).reshape(len(X), -1))


def as_labels(y):
    centred = y - y.mean()
    return np.rint(MIDDLE_PAYOFF + centred / abs(centred).max() * POINTS_MAX).astype(np.int32)


@pytest.mark.parametrize("actions", [1, 2, 7])
@pytest.mark.parametrize("most", [2, 300, POINTS_MAX])
def test_a_prediction_is_the_sum_of_the_matching_rules_points(actions, most):
    rng, rules = random.Random(most), []
    for _ in range(40):
        care, points = rng.getrandbits(8), rng.randint(-most if actions == 1 else 0, most)
        rules.append(
            Rule.with_points(care, care & rng.getrandbits(8), rng.randrange(actions), points)
        )
    state = replace(state_of(rules, actions, 8), fallback=actions - 1)
    found = CpuLearner(state).predict(np.array([to_words(x, 8) for x in range(256)]), True)
    for x, (action, matched, payoffs) in enumerate(zip(*found, strict=True)):
        matching = [rule for rule in rules if x & rule.care == rule.value and rule.points]
        scores = np.array(
            [sum(r.points for r in matching if r.action == a) for a in range(actions)]
        )
        offset = MIDDLE_PAYOFF if actions == 1 else PAYOFF_MAX - scores.max()
        assert (matched, action) == (bool(matching), scores.argmax() if matching else actions - 1)
        assert payoffs.tolist() == np.clip(scores + offset, 0, PAYOFF_MAX).tolist()


CLASSES = [(0, 100), (0, 0), (1, 49), (1, 1), (2, 50)]


def test_a_weak_step_pays_the_label_and_charges_only_the_first_rival():
    rules = [Rule.with_points(0, 0, *each) for each in CLASSES] + [Rule.with_points(1, 1, 0, 9)]
    state = after_one_step(state_of(rules, 3, margin=51), 0)
    assert points_of(state) == [102, 2, 46, 0, 50, 9]
    assert [(child.rule.action, child.rule.points) for child in state.pending] == [(0, 0)] * 2


def test_a_step_with_a_safe_lead_writes_nothing():
    before = state_of([Rule.with_points(0, 0, *each) for each in CLASSES], 3, margin=50)
    state = after_one_step(before, 0)
    assert state.rules == before.rules and not state.pending


def test_a_class_with_no_matching_rule_is_covered():
    state = after_one_step(state_of([Rule.with_points(0, 0, 0, 5)], 2, breeding=0), 1)
    assert points_of(state) == [2] and [child.rule.action for child in state.pending] == [1]


@pytest.mark.parametrize(("label", "moved"), [(26_384, [4098, -3899]), (6384, [3898, -4099])])
def test_a_regressors_rules_share_the_error_and_decay(label, moved):
    rules = [Rule.with_points(0, 0, 0, points) for points in (4000, -4000)]
    state = after_one_step(state_of(rules, 1, beta=0.64), label)
    assert points_of(state) == moved


def test_points_stop_at_the_ends_of_their_range():
    top = [Rule.with_points(0, 0, action, POINTS_MAX) for action in (0, 1)]
    assert points_of(after_one_step(state_of(top, 2), 0)) == [POINTS_MAX, POINTS_MAX - 3]
    ends = [Rule.with_points(0, 0, 0, points) for points in (POINTS_MAX, ~POINTS_MAX)]
    assert points_of(after_one_step(state_of(ends, 1, beta=1), PAYOFF_MAX))[0] == POINTS_MAX
    assert points_of(after_one_step(state_of(ends, 1, beta=1), 0))[1] == ~POINTS_MAX


def test_deletion_marks_the_points_that_are_nearest_to_zero():
    points = [-90, 80, -20, 30, 7, -500, 7, 60] * 2
    rules = [Rule.with_points(1, 1, 0, each) for each in points]
    rules[-1] = Rule.with_points(0, 0, 0, 60)
    state = after_one_step(state_of(rules, 1, population_size=16, margin=1), 0)
    assert [child.choice for child in state.pending] == [2, 0]


def test_impossible_points_and_settings_are_refused():
    with pytest.raises(InputError, match="negative points"):
        state_of([Rule.with_points(0, 0, 0, -1)], 2)
    with pytest.raises(InputError, match="16384 points"):
        Rule.with_points(0, 0, 0, POINTS_MAX + 1)
    with pytest.raises(InputError, match="at most 4 in supervised"):
        Parameters(learning="supervised", additions=5)


def test_rescaling_scales_points_and_the_margin():
    state = state_of([Rule.with_points(0, 0, 0, each) for each in (9001, -3)], 1, margin=400)
    half = state.rescaled(0.5)
    assert (points_of(half), half.parameters.margin) == ([4500, -2], 200)
    assert half.rescaled(2) == state and points_of(state.rescaled(2)) == [POINTS_MAX, -6]


@pytest.mark.parametrize("actions", [1, 2])
def test_saving_after_every_step_changes_nothing(actions):
    situations, labels = Multiplexer(2).draw(1, 200)[0]
    labels = labels * (30_000 if actions == 1 else 1)
    state = state_of([], actions, 6, population_size=19)
    whole = CpuLearner(state)
    whole.learn(Samples(situations, labels))
    for step in range(len(labels)):
        learner = CpuLearner(documents.from_plain(LearnerState, documents.to_plain(state)))
        learner.learn(Samples(situations[step : step + 1], labels[step : step + 1]))
        state = learner.state()
    assert any(points_of(state)) and state == whole.state()


def test_digits_are_learned_about_as_well_as_by_a_forest():
    X, y = load_digits(return_X_y=True)
    rows = Samples(above(X, [3, 10]), y.astype(np.int32))
    learner = learned(TableSource("digits", 128, 10, rows.take(slice(0, None, 2))))
    bits = unpack_rows(rows.situations, 128)
    forest = (
        RandomForestClassifier(random_state=0).fit(bits[::2], y[::2]).score(bits[1::2], y[1::2])
    )
    assert np.mean(learner.predict(rows.situations[1::2]).actions == y[1::2]) > forest - 0.03


def test_general_settings_resist_noise_and_specific_ones_do_not():
    rng = np.random.default_rng(0)
    X = rng.random((2600, 8))
    truth, situations = X[:, 0] + X[:, 1] > 1, above(X, np.linspace(0.1, 0.9, 8))
    noisy = (truth ^ (rng.random(len(X)) < 0.2)).astype(np.int32)
    source = TableSource("noisy", 64, 2, Samples(situations[:600], noisy[:600]))
    candidates = {c.name: c for c in candidates_for(source, ["points", "supervised"], {})}
    specific, general = (
        np.mean(
            learned(source, (each.parameters, each.steps)).predict(situations[600:]).actions
            == truth[600:]
        )
        for each in map(candidates.get, ("points, specific", "supervised, general"))
    )
    assert general > max(specific + 0.02, 0.85)


def r2_of(situations, labels, inputs):
    learner = learned(TargetSource(inputs, Samples(situations[:2000], labels[:2000])))
    errors = learner.predict(situations[2000:], True).payoffs[:, 0] - labels[2000:]
    return 1 - np.mean(errors**2.0) / labels[2000:].var()


def test_friedman_1_is_learned():
    X, y = make_friedman1(3000, 5, noise=1, random_state=0)
    assert r2_of(above(X, np.linspace(0.05, 0.95, 19)), as_labels(y), 95) > 0.92


def test_rare_large_targets_are_learned():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    y = np.where(X[:, 0] > 0.992, 5000, 10 * rng.random(len(X)))
    assert r2_of(above(X, np.linspace(0.04, 0.992, 24)), as_labels(y), 48) > 0.95
