"""Nothing that a job leaves unused, and nothing that an earlier job left there, affects a result.

The lock-step bench does the same at the bare core's ports.
"""

import random
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from sklearn.base import clone, is_regressor

import xcsfpga
from xcsfpga.bits import to_words
from xcsfpga.devices import open_device
from xcsfpga.devices.base import Policy
from xcsfpga.devices.cpu import Cpu
from xcsfpga.formats import Phase
from xcsfpga.learners.registry import LEARNERS
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import random_state, with_pending
from xcsfpga.sources import Samples, TableSource
from xcsfpga.state import LearnerState
from xcsfpga.training import Job, train
from xcsfpga_boards.presets import PRESETS

MOST_RULES = MOST_ROWS = 120
BUILDS = {name: PRESETS[name].build for name in ("ulx3s-12f", "ulx3s-85f-wide")}


def soil(board, rng):
    """Fill every input and action, and more slots and table rows than the next job will use."""
    inputs, actions = board.features.capacity.inputs, board.features.capacity.actions
    empty = LearnerState.empty(inputs, actions, Parameters(population_size=MOST_RULES + 8), 0)
    state = with_pending(rng, random_state(rng, empty, MOST_RULES + 8, MOST_RULES))
    # Every rule would match every row.
    rules = {slot: rule._replace(care=0, value=0) for slot, rule in state.rules.items()}
    state = replace(state, rules=rules)
    if board.features.table_rows:
        bits = min(inputs, board.features.table_bits)
        rows = np.array([to_words(rng.getrandbits(bits), bits) for _ in range(MOST_ROWS)])
        table = Samples(rows, np.full(MOST_ROWS, actions - 1, np.int32))
        next(
            train([Job.new(TableSource("table", bits, actions, table), empty.parameters, 5)], board)
        )
    ones = to_words((1 << inputs) - 1, inputs)
    if board.features.multi_step:
        board.start(state, Policy(0, 4096, rng.getrandbits(32) | 1)).observe(Phase.BEGIN, ones, 0)
    else:
        board.start(state).predict(ones[None])


def learners(rng, room):
    """A model of each kind that a board runs, at sizes below the build's."""

    def size(**more):
        return {"max_bits": rng.randint(4, min(room.inputs - 1, 70)), "random_state": 0, **more}

    def xcs_size():
        return size(population_size=rng.randint(16, MOST_RULES - 20), n_steps=300)

    return [
        xcsfpga.XCSClassifier(learning="reinforcement", **xcs_size()),
        xcsfpga.XCSClassifier(learning="supervised", **xcs_size()),
        xcsfpga.XCSRegressor(**xcs_size()),
        xcsfpga.RuleTuningClassifier(**size(n_generations=5)),
        xcsfpga.CoveringClassifier(**size(encoding="binary")),
        xcsfpga.BoostedCoveringClassifier(**size(encoding="binary", n_estimators=3)),
        xcsfpga.ThreeWayClassifier(**size()),
        xcsfpga.GEPClassifier(**size(n_generations=5)),
    ]


def test_every_learner_that_a_board_runs_is_tried():
    tried = {model.algorithm for model in learners(random.Random(0), BUILDS["ulx3s-12f"].capacity)}
    # The agent has tests of its own below. The other two never use a device.
    assert tried | {"agent", "gep-regressor", "reducer"} == set(LEARNERS)


@pytest.mark.parametrize(
    ("preset", "seed"), [("ulx3s-12f", 0), ("ulx3s-12f", 1), ("ulx3s-85f-wide", 2)]
)
def test_every_learner_equals_cpu_after_another_job(simulate, preset, seed):
    rng, numbers = random.Random(seed), np.random.RandomState(seed)
    port = simulate(BUILDS[preset]).port
    for model in learners(rng, BUILDS[preset].capacity):
        X, classes = numbers.rand(rng.randint(80, MOST_ROWS), 8), rng.randint(2, 5)
        y = X[:, 0] + X[:, 1] * X[:, 2]
        y = y if is_regressor(model) else y.argsort().argsort() * classes // len(y)
        with open_device(port) as board:
            soil(board, rng)
        cpu, chip = (
            clone(model).fit(X[:60], y[:60]),
            model.set_params(device=port).fit(X[:60], y[:60]),
        )
        assert getattr(chip, "state_", None) == getattr(cpu, "state_", None), model
        assert chip.predict(X[60:]).tolist() == cpu.predict(X[60:]).tolist(), model


def test_an_agent_equals_cpu_after_another_job(simulate):
    port, env = simulate(BUILDS["ulx3s-12f"]).port, gymnasium.make("FrozenLake-v1")
    with open_device(port) as board:
        soil(board, random.Random(0))
    settings = {"population_size": 70, "random_state": 0}
    chip, cpu = (
        xcsfpga.XCSAgent(env.observation_space, env.action_space, device=device, **settings)
        for device in (port, "cpu")
    )
    assert chip.learn(env, episodes=10).agent_state == cpu.learn(env, episodes=10).agent_state


@pytest.mark.parametrize("phase", Phase)
def test_a_new_population_is_not_paid_for_the_last_ones_action(phase):
    state, outcomes = LearnerState.empty(5, 3, Parameters(population_size=30), 0), []
    with open_device("sim:ulx3s-12f") as board:
        soil(board, random.Random(0))
        for device in board, Cpu():
            agent = device.start(state, Policy(727, 0, 1))
            outcomes.append((agent.observe(phase, to_words(9, 5), 1000), agent.state()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("seed", range(3))
def test_a_build_without_options_equals_cpu_after_another_job(seed):
    rng = random.Random(seed)
    inputs, size = rng.randint(1, 7), rng.randint(16, MOST_RULES - 20)
    rows = np.array([to_words(rng.getrandbits(inputs), inputs) for _ in range(30)])
    table = TableSource("table", inputs, 2, Samples(rows, (rows[:, 0] % 2).astype(np.int32)))
    job = Job.new(table, Parameters(population_size=size), 500, seed)
    with open_device("sim:icebreaker") as board:
        soil(board, rng)
        chip, cpu = (next(train([job], device)).learner for device in (board, Cpu()))
        assert chip.state() == cpu.state()
        assert (chip.predict(rows, True).payoffs == cpu.predict(rows, True).payoffs).all()
