"""Supervised learning on the multiplexers: python -m xcsfpga.bench.supervised"""

import math
import statistics
import time
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from xcsfpga.bench.quality import SCORINGS
from xcsfpga.bench.report import markdown
from xcsfpga.bits import pack_rows, unpack_rows
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.sources import Multiplexer, Samples
from xcsfpga.training import Job, accuracy

SEEDS = 10
PEER_SECONDS = 60
# scikit-ExSTraCS learns from a fixed table.
PEER_ROWS = 10_000


def _default_job(problem: Multiplexer, seed: int) -> Job:
    return Job.new(problem, *problem.usual_settings({"learning": "supervised"}), seed)


def solve(problem: Multiplexer, seed: int) -> tuple[float, float]:
    """The steps and CPU seconds to solve, or infinity. The seed also shuffles the inputs."""
    job = _default_job(problem, seed)
    order = np.random.default_rng(seed).permutation(problem.inputs)

    def shuffled(samples: Samples) -> Samples:
        bits = unpack_rows(samples.situations, problem.inputs)
        return Samples(pack_rows(bits.take(order, axis=1)), samples.labels)

    learner, test, rng = CpuLearner(job.state), shuffled(problem.test_samples()), job.sampler.rng
    stride, seconds = job.last_step // SCORINGS, 0.0
    for steps in range(stride, job.last_step + 1, stride):
        drawn, rng = problem.draw(rng, stride)
        samples, started = shuffled(drawn), time.process_time()
        learner.learn(samples)
        seconds += time.process_time() - started
        if accuracy(learner, test) >= problem.solved_at:
            return steps, seconds
    return math.inf, math.inf


def solve_with_exstracs(problem: Multiplexer) -> str:
    """It cannot pause to be scored, so it starts afresh with twice the steps until it solves."""
    from skExSTraCS import ExSTraCS

    job = _default_job(problem, 0)
    training, test = problem.draw(job.sampler.rng, PEER_ROWS)[0], problem.test_samples()
    X, test_X = (unpack_rows(each.situations, problem.inputs) for each in (training, test))
    steps, rules = 2500, job.state.parameters.population_size
    while True:
        learner = ExSTraCS(learning_iterations=steps, N=rules, nu=10, random_state=0)
        started = time.process_time()
        learner.fit(X.astype(float), training.labels)
        seconds = time.process_time() - started
        score = np.mean(learner.predict(test_X.astype(float)) == test.labels)
        if score >= problem.solved_at:
            return f"{steps:,} steps, {seconds:.0f} s"
        if 2 * seconds > PEER_SECONDS:
            return f"stopped at {score:.0%} after {steps:,} steps, {seconds:.0f} s"
        steps *= 2


def rows() -> Iterator[list[str]]:
    solve(Multiplexer(2), 0)  # so that compiling is not timed
    for problem in map(Multiplexer, range(3, 8)):
        steps, seconds = zip(*(solve(problem, seed) for seed in range(SEEDS)), strict=True)
        peer = find_spec("skExSTraCS") and problem.size <= 5
        yield [
            problem.name,
            f"{sum(map(math.isfinite, steps))} of {SEEDS}",
            f"{statistics.median(steps):,.0f}",
            f"{statistics.median(seconds):.2g}",
            solve_with_exstracs(problem) if peer else "not run",
        ]


if __name__ == "__main__":
    print(markdown(["Problem", "Solved", "Median steps", "Seconds", "scikit-ExSTraCS"], rows()))
