"""Rehearsal in the reference."""

from dataclasses import replace

import numpy as np
import pytest

from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.errors import InputError
from xcsfpga.formats import PAYOFF_MAX, ROWS_AFTER_DRIFT
from xcsfpga.reference import rehearsal
from xcsfpga.sources import Multiplexer, Samples, TableSource, TargetSource
from xcsfpga.sources.streams import WINDOW, stream_parameters
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.window import Window
from xcsfpga_boards.presets import PRESETS, check_fit

MUX = Multiplexer(2).draw(1, 6000)[0]
NOISE = np.random.default_rng(0).random(len(MUX.labels))
NOISY = MUX._replace(labels=MUX.labels ^ (NOISE < 0.1))
TARGETS = MUX._replace(labels=(8000 + 12_000 * MUX.labels + 4000 * NOISE).astype(np.int32))


def start(rows=MUX, actions=2, **changes):
    source = TargetSource(6, rows) if actions == 1 else TableSource("rows", 6, actions, rows)
    return LearnerState.empty(6, actions, stream_parameters(source, changes), 0)


def after(state, rows):
    learner = CpuLearner(state)
    learner.learn(rows)
    return learner


@pytest.mark.parametrize("learning", ["reinforcement", "supervised", "points"])
@pytest.mark.parametrize("rehearsals", [0, 3])
def test_a_stream_can_pause_anywhere(learning, rehearsals):
    origin = start(learning=learning, rehearsals=rehearsals, window=100)
    state = origin = origin.with_class_weights(imbalance=1)
    for first, stop in (0, 1), (1, 130), (130, 130), (130, 400):
        state = after(state, NOISY.take(slice(first, stop))).state()
        state = documents.from_plain(LearnerState, documents.to_plain(state))
    whole = after(origin, NOISY.take(slice(400)))
    assert state == whole.state()
    assert (state.steps, whole.rows_seen, whole.loss) == (
        400 * (1 + rehearsals),
        400,
        state.window.loss,
    )
    for held in whole.window_rows(), state.window_rows():
        assert all(map(np.array_equal, held, NOISY.take(slice(300, 400))))


def test_without_rehearsals_each_row_takes_one_plain_step():
    origin = start(rehearsals=0).with_class_weights(imbalance=1)
    plain = after(origin.without_window(), NOISY).state()
    assert after(origin, NOISY).state().without_window() == plain
    assert plain.steps == len(NOISY.labels)


def test_a_copy_learns_apart():
    learner = after(start(), NOISY.take(slice(50)))
    before, twin = learner.state(), learner.copy()
    twin.learn(NOISY.take(slice(50, 90)))
    assert learner.state() == before
    assert twin.state() == after(start(), NOISY.take(slice(90))).state()


@pytest.mark.parametrize(
    ("rows", "actions", "top", "loss"), [(NOISY, 2, 1, 0.1), (TARGETS, 1, PAYOFF_MAX, 0.033)]
)
def test_the_window_stays_long_until_a_drift_and_then_grows_again(rows, actions, top, loss):
    learner, lengths = after(start(rows, actions), rows.take(slice(1500))), []
    for first in range(1500, 6000, 50):
        learner.learn(rows.take(slice(first, first + 50)))
        lengths.append(len(learner.window_rows().labels))
    assert set(lengths) == {WINDOW}
    assert learner.loss == pytest.approx(loss, rel=0.3)

    drifted = rows._replace(labels=top - rows.labels)
    learner.learn(drifted.take(slice(50)))
    assert len(learner.window_rows().labels) <= ROWS_AFTER_DRIFT + 50
    learner.learn(drifted.take(slice(50, 2000)))
    assert len(learner.window_rows().labels) == WINDOW
    assert learner.loss == pytest.approx(loss, rel=0.4)


def test_a_steady_stream_without_noise_is_learned_whole():
    assert np.array_equal(after(start(), MUX).predict(MUX.situations).actions, MUX.labels)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({}, (0.78, 0.2, 0.02)),
        ({"imbalance": 1}, (1, 1, 1)),
        ({"imbalance": 3}, (3, 1, 1)),
        ({"fixed": (2, 3, 20)}, (1.56, 0.6, 0.4)),
        ({"fixed": (0, 1, 1)}, (0, 0.2, 0.02)),
    ],
)
def test_classes_are_rehearsed_as_their_weights_say(weights, expected):
    labels = np.tile(np.repeat([0, 1, 2], [39, 10, 1]), 60).astype(np.int32)
    rows = Samples(labels.astype(np.uint64)[:, None], labels)
    learner = after(start(rows, 3).with_class_weights(**weights), rows)
    drawn = []
    for _ in range(1000):
        rehearsal.draw_steps(learner.ring)
        drawn += learner.ring.step_labels[1:].tolist()
    shares = np.bincount(drawn) / len(drawn)
    assert shares == pytest.approx(np.divide(expected, sum(expected)), rel=0.15)
    assert learner.rows_seen == (660 if expected[0] == 0 else 3000)


def test_setting_the_same_weights_again_keeps_the_counts():
    state = after(start().with_class_weights(imbalance=3), NOISY).state()
    assert state.with_class_weights(imbalance=3) is state
    assert state.with_class_weights(imbalance=3, counts=(9000, 1)).window.class_counts == (1023, 1)


@pytest.mark.parametrize(
    "window",
    [
        Window((64,), (0,)),
        Window((1,), (2,)),
        Window((1,), ()),
        Window(rng=0),
        Window(class_counts=(1, 1, 1)),
    ],
)
def test_an_impossible_window_is_refused(window):
    with pytest.raises(InputError, match="window"):
        replace(start(), window=window)


@pytest.mark.parametrize(
    ("preset", "inputs", "actions", "window", "advice"),
    [
        ("icebreaker", 6, 2, 10, "Set rehearsals=0. The preset ulx3s-12f would"),
        ("ulx3s-12f", 6, 2, 1025, "Set window=1024. The preset ulx3s-85f would"),
        ("ulx3s-12f", 21, 1, 10, "Set max_bits=20 or rehearsals=0"),
    ],
)
def test_a_build_without_room_names_the_setting_that_fits(preset, inputs, actions, window, advice):
    parameters = start(learning="reinforcement", population_size=400, window=window).parameters
    state, build = LearnerState.empty(inputs, actions, parameters, 0), PRESETS[preset].build
    check_fit(state.device_needs(), preset, build)
    with pytest.raises(InputError, match=advice):
        check_fit(state.device_needs(stream=True), preset, build)
