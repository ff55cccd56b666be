"""How soon the multiplexers are solved: python -m xcsfpga.bench.quality"""

import math
import statistics

from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.reference.textbook import TextbookXcs
from xcsfpga.sources import Multiplexer, Problem
from xcsfpga.training import Job, accuracy

# A run is scored this many times. The first score that is good enough gives its steps to solve.
SCORINGS = 100


def solve(problem: Problem, seed: int) -> tuple[float, CpuLearner]:
    """The steps to solve, or infinity, and the learner at the end of the problem's default run."""
    job = Job.new(problem, seed=seed)
    learner, test, solved = CpuLearner(job.state, job.sampler), problem.test_samples(), math.inf
    stride = job.last_step // SCORINGS
    for steps in range(stride, job.last_step + 1, stride):
        learner.advance(stride)
        if solved == math.inf and accuracy(learner, test) >= problem.solved_at:
            solved = steps
    return solved, learner


def textbook_steps_to_solve(problem: Problem, seed: int) -> float:
    job = Job.new(problem, seed=seed)
    learner = TextbookXcs(problem.inputs, problem.actions, job.state.parameters, seed)
    situations, labels = problem.draw(job.sampler.rng, job.last_step)[0]
    test = [(int(words[0]), label) for words, label in zip(*problem.test_samples(), strict=True)]
    for steps, (words, label) in enumerate(zip(situations, labels, strict=True), 1):
        learner.step(int(words[0]), int(label))
        if steps % (job.last_step // SCORINGS):
            continue
        if statistics.fmean(learner.predict(x) == y for x, y in test) >= problem.solved_at:
            return steps
    return math.inf


def holds_optimal_rules(problem: Multiplexer, learner: CpuLearner) -> bool:
    return problem.optimal_rules() <= learner.conditions()


if __name__ == "__main__":
    for address_bits, seeds in (2, 200), (3, 30), (4, 30), (5, 10):
        mux = Multiplexer(address_bits)
        solved, learners = zip(*(solve(mux, seed) for seed in range(seeds)), strict=True)
        optimal = sum(holds_optimal_rules(mux, learner) for learner in learners)
        print(
            f"{mux.name}, {seeds} seeds: median {statistics.median(solved):,.0f} steps to solve, "
            f"most {max(solved):,.0f}; {optimal} end with all optimal rules",
            flush=True,
        )
    textbook = statistics.median(
        textbook_steps_to_solve(Multiplexer(2), seed) for seed in range(200)
    )
    print(f"mux6, 200 seeds, textbook XCS: median {textbook:,.0f} steps to solve")
