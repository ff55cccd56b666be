"""The speed of our `cpu` device, and of the other libraries on one thread."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from xcsfpga.bench.quality import SCORINGS, solve
from xcsfpga.bench.result import Result
from xcsfpga.bits import unpack_rows
from xcsfpga.devices.cpu import Cpu
from xcsfpga.parameters import Parameters
from xcsfpga.sources import Problem
from xcsfpga.training import Job, train

SEEDS = 5
CPU_SECONDS = 3
PEER_SECONDS = 60
PREDICTIONS = 200
# scikit-XCS cannot be stopped early, so it gets only the start of the longer runs.
SCIKIT_XCS_STEPS = {"mux20": 5000, "mux37": 2000}


def _seconds(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _prediction_speed(predict: Callable[[Any], Any], rows: Any) -> tuple[float, float]:
    """Rows a second in a batch, and the seconds for one row alone."""
    predict(rows[:1])
    single = statistics.median(_seconds(lambda: predict(rows[:1])) for _ in range(20))
    return len(rows) / _seconds(lambda: predict(rows)), single


def median_steps_to_solve(problem: Problem) -> float:
    return statistics.median(solve(problem, seed)[0] for seed in range(SEEDS))


def _learning_rate(problem: Problem, seconds: float) -> float:
    """The median of whole runs on one thread. They last long enough to overlap other workers'."""
    rates: list[float] = []
    end = time.perf_counter() + seconds
    while len(rates) < SEEDS or time.perf_counter() < end:
        [run] = train([Job.new(problem, seed=len(rates) % SEEDS)], Cpu())
        rates.append(run.steps / run.seconds)
    return statistics.median(rates)


def measure_cpu(problem: Problem, steps_to_solve: float, cores: int = 1) -> Result:
    """With several cores each learns runs of its own, as on a preset. One of them predicts."""
    # Processes, as in a sweep: threads would spend much of a short run waiting for each other.
    workers = (delayed(_learning_rate)(problem, CPU_SECONDS) for _ in range(cores))
    rate = sum(Parallel(cores)(workers))
    [run] = train([Job.new(problem)], Cpu())
    prediction = _prediction_speed(run.learner.predict, problem.draw(1, 20_000)[0].situations)
    name = f"cpu-x{cores}" if cores > 1 else "cpu"
    solved = steps_to_solve * cores / rate
    return Result(problem.name, name, run.steps, rate, solved, *prediction, cores=cores)


def _arrays(problem: Problem, job: Job) -> tuple[Any, Any, Any, Any]:
    training, test = problem.draw(job.sampler.rng, job.last_step)[0], problem.test_samples()
    X, test_X = (
        unpack_rows(each.situations, problem.inputs).astype(float) for each in (training, test)
    )
    return X, training.labels, test_X, test.labels


def xcsf_settings(p: Parameters, inputs: int, actions: int, seed: int) -> dict[str, Any]:
    """xcsf takes no μ: each of its rules adapts a mutation rate of its own."""
    return dict(
        x_dim=inputs,
        y_dim=1,
        n_actions=actions,
        omp_num_threads=1,
        random_state=seed,
        pop_init=False,
        pop_size=p.population_size,
        e0=p.epsilon_0,
        alpha=p.alpha,
        nu=p.nu,
        beta=p.beta,
        delta=p.delta,
        theta_del=p.theta_del,
        theta_sub=p.theta_sub,
        set_subsumption=False,
        ea={
            "select_type": "tournament",
            "select_size": p.tau,
            "theta_ea": p.theta_ga,
            "p_crossover": p.chi,
            "subsumption": True,
        },
        action={"type": "integer"},
        condition={"type": "ternary", "args": {"bits": 1, "p_dontcare": p.p_hash}},
        prediction={"type": "constant"},
    )


def measure_xcsf(problem: Problem) -> Result:
    import xcsf

    job = Job.new(problem)
    p, (X, y, test_X, test_y) = job.state.parameters, _arrays(problem, job)
    learner = xcsf.XCS(**xcsf_settings(p, problem.inputs, 2, seed=0))
    actions = np.random.RandomState(0).randint(2, size=len(y))
    calls = list(zip(X, actions.tolist(), (actions == y).astype(float).tolist(), strict=True))
    stride, seconds, solved, steps = len(y) // SCORINGS, 0.0, None, 0
    while steps < len(y) and seconds < PEER_SECONDS:
        started = time.perf_counter()
        for arguments in calls[steps : steps + stride]:
            learner.fit(*arguments)
        seconds += time.perf_counter() - started
        steps += stride
        if solved is None and _solves(learner, test_X, test_y, problem.solved_at):
            solved = seconds
    return Result(
        problem.name,
        "xcsf",
        steps,
        steps / seconds,
        solved,
        *_prediction_speed(learner.predict, X[:PREDICTIONS]),
        shortened=steps < job.last_step,
    )


def _solves(learner: Any, X: Any, y: Any, solved_at: float) -> bool:
    """xcsf is slow to predict, so the test ends as soon as too many rows are wrong."""
    wrong = 0
    for start in range(0, len(y), 100):
        rows = slice(start, start + 100)
        wrong += np.sum(learner.predict(X[rows]).argmax(axis=1) != y[rows])
        if wrong > round((1 - solved_at) * len(y)):
            return False
    return True


def measure_scikit_xcs(problem: Problem) -> Result:
    from skXCS import XCS

    job = Job.new(problem)
    p, (X, y, test_X, test_y) = job.state.parameters, _arrays(problem, job)
    steps = SCIKIT_XCS_STEPS.get(problem.name, job.last_step)
    learner = XCS(
        learning_iterations=steps,
        N=p.population_size,
        p_general=p.p_hash,
        p_mutation=p.mu,
        p_explore=1,
        theta_select=p.tau,
        do_action_set_subsumption=False,
        random_state=0,
    )
    seconds = _seconds(lambda: learner.fit(X[:steps], y[:steps]))
    solved = (
        steps == job.last_step and np.mean(learner.predict(test_X) == test_y) >= problem.solved_at
    )
    prediction = _prediction_speed(learner.predict, X[:PREDICTIONS])
    return Result(
        problem.name,
        "scikit-XCS",
        steps,
        steps / seconds,
        seconds if solved else None,
        *prediction,
        shortened=steps < job.last_step,
    )
