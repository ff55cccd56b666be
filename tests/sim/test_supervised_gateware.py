"""Supervised learning, and the wide preset's own logic, give what `cpu` does."""

import random
from dataclasses import astuple, replace

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_classification

import xcsfpga
from xcsfpga.bits import pack_rows
from xcsfpga.devices import open_board, open_device
from xcsfpga.devices.base import Feed, Sampler
from xcsfpga.devices.cpu import Cpu
from xcsfpga.errors import CapacityError
from xcsfpga.formats import BIRTH_EXPERIENCE, PAYOFF_BITS, PAYOFF_MAX
from xcsfpga.reference.random_states import first_difference, random_state
from xcsfpga.sources import Multiplexer, Samples, TableSource, TargetSource
from xcsfpga.training import Job, train
from xcsfpga_boards.presets import PRESETS

WIDE = PRESETS["ulx3s-85f-wide"].build


def supervised_job(problem, steps, **changes):
    parameters = problem.usual_settings({"learning": "supervised", **changes})[0]
    return Job.new(problem, parameters, steps)


def assert_equals_cpu(job, board):
    chip, cpu = (next(train([job], device)).learner for device in (board, Cpu()))
    state = chip.state()
    assert first_difference(state, cpu.state()) is None
    assert chip.rng_state() == cpu.rng_state()
    situations = job.sampler.source.test_samples().situations[:20]
    assert (chip.predict(situations, True).payoffs == cpu.predict(situations, True).payoffs).all()
    return state


def test_a_supervised_run_moves_between_devices():
    whole = supervised_job(Multiplexer(4), 6000)
    state, rng = whole.state, whole.sampler.rng
    for stop, name in (2000, "sim:ulx3s-12f"), (4000, "cpu"), (6000, "sim:ulx3s-12f"):
        with open_device(name) as device:
            job = Job(state, Sampler(whole.sampler.source, rng), stop)
            learner = next(train([job], device)).learner
            state, rng = learner.state(), learner.rng_state()
    assert state.guide and state == next(train([whole], Cpu())).learner.state()


@pytest.mark.parametrize("preset", ["ulx3s-12f", "ulx3s-85f-wide"])
def test_points_equal_cpu_for_classes_and_numbers(simulate, preset):
    build = PRESETS[preset].build
    inputs, rules, classes = astuple(build.capacity)
    X, y = make_classification(500, inputs, n_informative=8, n_classes=classes, random_state=0)
    # A replayed row has room for a regressor's label only beside fewer inputs.
    narrow = X[:, : build.table_bits - PAYOFF_BITS]
    targets = np.interp(narrow[:, :6].sum(axis=1), (-9, 9), (0, PAYOFF_MAX))
    sources = (
        TableSource("classes", inputs, classes, Samples(pack_rows(X > 0), y.astype(np.int32))),
        TargetSource(narrow.shape[1], Samples(pack_rows(narrow > 0), targets.astype(np.int32))),
    )
    with open_board(simulate(build).port, build.baud, timeout=300) as board:
        for source, size in zip(sources, (rules, rules // 8), strict=True):
            changes = {"learning": "points", "population_size": size, "margin": 200}
            job = Job.new(source, source.usual_settings(changes)[0], size * 3 // 4 + 300)
            state = assert_equals_cpu(job, board)
            assert len(state.rules) == size and any(rule.points for rule in state.rules.values())


def test_136_inputs_and_32_classes_equal_cpu(simulate):
    X, y = make_classification(250, 40, n_informative=10, n_classes=32, random_state=0)
    table = xcsfpga.XCSClassifier(max_bits=136, population_size=240, n_steps=1500, theta_ga=20)
    mux135 = supervised_job(Multiplexer(7), 1500, population_size=240, theta_ga=5)
    streamed = replace(mux135, sampler=replace(mux135.sampler, feed=Feed.STREAM), last_step=300)
    plain = Multiplexer(7).usual_settings({"learning": "reinforcement", "population_size": 240})[0]
    port = simulate(WIDE).port
    with open_board(port, WIDE.baud, timeout=300) as board:
        for job in mux135, streamed, table.plan(X, y)[0], Job.new(Multiplexer(7), plain, 500):
            assert_equals_cpu(job, board)


def test_a_full_population_equals_cpu_in_the_wide_presets_own_memories(simulate):
    """Its last few slots lie beyond a power of two, in small memories of their own."""
    rng, rules = random.Random(0), WIDE.capacity.rules
    job = supervised_job(Multiplexer(7), 300, population_size=rules, theta_ga=0, max_tests=2)
    crowd = random_state(rng, job.state, size=rules, slots=rules)
    cares = {slot: sum(1 << bit for bit in rng.sample(range(135), 5)) for slot in crowd.rules}
    general = {
        slot: rule._replace(care=cares[slot], value=cares[slot] & rng.getrandbits(135))
        for slot, rule in crowd.rules.items()
    }
    job = replace(job, state=replace(crowd, rules=general, steps=0))
    with open_board(simulate(WIDE).port, timeout=300) as board:
        state = assert_equals_cpu(job, board)
    beyond = [rule for slot, rule in state.rules.items() if slot >= 4096]
    assert any(rule.experience > BIRTH_EXPERIENCE for rule in beyond)


def test_the_wide_core_runs_the_other_learners(simulate):
    X, y = load_iris(return_X_y=True)
    models = (
        xcsfpga.BoostedCoveringClassifier(encoding="binary", n_estimators=3, random_state=0),
        xcsfpga.RuleTuningClassifier(n_generations=20, random_state=0),
    )
    with open_board(simulate(WIDE).port, WIDE.baud, timeout=300) as board:
        for model in models:
            rules = model.fit(X, y).rules_
            situations = rules.encode(X[::5])
            chip, cpu = (device.start(rules.to_state()) for device in (board, Cpu()))
            assert np.array_equal(chip.predict(situations)[0], cpu.predict(situations)[0])


def test_a_board_without_it_names_settings_that_fit():
    X, y = load_iris(return_X_y=True)
    model = xcsfpga.XCSClassifier(device="sim:icebreaker", n_steps=300)
    with pytest.raises(CapacityError, match="learning=reinforcement") as refusal:
        model.fit(X, y == 0)
    advice = str(refusal.value).rpartition(" with ")[2].rstrip(".").split(" and ")
    settings = dict(setting.split("=") for setting in advice)
    model.set_params(**{k: int(v) if v.isdigit() else v for k, v in settings.items()})
    assert model.fit(X, y == 0).state_.steps == 300
