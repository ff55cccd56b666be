"""From the arguments of `train` to a model and its score."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga import training
from xcsfpga.cli import options
from xcsfpga.cli.training_data import Split
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.registry import CLASSIFIERS, LEARNERS
from xcsfpga.learners.xcs.learned import Learned
from xcsfpga.parameters import Parameters
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Problem
from xcsfpga.tables.encoder import Encoder
from xcsfpga.training import Callback, Job, Result


@dataclass(frozen=True)
class Request:
    """What the user asked `train` for."""

    algorithm: str
    settings: list[str] | None
    steps: int | None
    seed: int
    device: str


@dataclass(frozen=True)
class Outcome:
    model: Model
    rules: Any  # a RuleSet or a Listing
    tested_on: str
    facts: dict[str, Any]  # what --json prints


def fit_problem(problem: Problem, request: Request, callbacks: Sequence[Callback]) -> Outcome:
    """XCS on a built-in problem. This path imports neither pandas nor scikit-learn."""
    names = [*Parameters.model_fields, "n_steps", "compact", "max_rules"]
    changes = options.parse_settings(request.settings, names)
    steps, compacting = changes.pop("n_steps", None), changes.pop("compact", False)
    if not isinstance(compacting, bool) or not isinstance(steps, int | None):
        raise InputError("compact must be true or false, and n_steps a whole number.")
    max_rules = changes.pop("max_rules", None)
    if max_rules is not None and (type(max_rules) is not int or max_rules < 1):
        raise InputError(f"max_rules must be a whole number of 1 or more, not {max_rules!r}.")
    parameters = problem.usual_settings(changes)[0]
    parameters.warn_of_unused(changes)
    job = Job.new(
        problem, parameters, steps if request.steps is None else request.steps, request.seed
    )
    result = training.run(job, request.device, callbacks)

    learned = Learned.nothing(
        RuleSet(Encoder.of_bits(problem.inputs), "class", (0, 1), ()), job.progress
    )
    learned.compacting, learned.max_rules = compacting or bool(max_rules), max_rules
    learned = learned.fitted(
        result.progress, problem.training_samples(request.seed), problem.digest()
    )
    chosen = {"n_steps": job.last_step, "compact": compacting, "random_state": request.seed}
    chosen |= {"max_rules": max_rules} if max_rules else {}
    rules, settings = learned.rules, parameters.in_use() | chosen
    model = Model("xcs", settings, True, np.dtype(int).str, rules, learned.to_plain())
    situations, labels = problem.test_samples()
    actions, matched, _ = rules.run(situations)
    facts = _score(labels, actions, [0, 1], len(rules), ~matched) | _run_facts(result)
    return Outcome(model, rules, problem.tested_on, facts)


def make_estimator(request: Request) -> Any:
    if request.algorithm not in CLASSIFIERS:
        raise InputError(
            f"There is no algorithm {request.algorithm!r}. Choose from {', '.join(CLASSIFIERS)}."
        )
    kind = LEARNERS[request.algorithm].imported()
    estimator = kind(random_state=request.seed, device=request.device)
    names = [name for name in estimator.get_params() if name != "device"]
    steps = {} if request.steps is None else {"n_steps": request.steps}
    return estimator.set_params(**options.parse_settings(request.settings, names) | steps)


def fit_split(estimator: Any, split: Split, callbacks: Sequence[Callback]) -> Outcome:
    if estimator.algorithm == "xcs":
        facts = _run_facts(estimator.fit(split.X, split.y, callbacks=callbacks).result_)
        estimator.set_params(device="cpu")
    else:
        started = time.perf_counter()
        rules = estimator.fit(split.X, split.y).rules_
        facts = {
            "device": estimator.device,
            "steps": None,
            "seconds": time.perf_counter() - started,
            "population_sha256": rules.population_sha256() if isinstance(rules, RuleSet) else None,
        }
    # A rare category that fell among the held-out rows is nothing for the user to act on.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        X, y, classes = split.test_X, split.test_y, estimator.classes_.tolist()
        facts |= _score(
            y, estimator.predict(X), classes, len(estimator.rules_), estimator.unmatched(X)
        )
        facts["summary"] = estimator.summary(X, y)
    return Outcome(estimator.to_model(), estimator.rules_, split.tested_on, facts)


def _run_facts(result: Result) -> dict[str, Any]:
    facts = {
        "device": result.device,
        "steps": result.progress.state.steps,
        "seconds": result.seconds,
        "population_sha256": result.progress.state.population_sha256(),
    }
    if not result.clock_hz or not result.steps_taken:
        return facts
    each = {name: count / result.steps_taken for name, count in result.counters.items()}
    return facts | {
        "feed": result.feed,
        "clock_mhz": result.clock_hz / 1e6,
        "cycles_per_step": each.pop("cycles"),
        "stages_per_step": each,
    }


def _score(
    truth: NDArray[Any],
    predicted: NDArray[Any],
    classes: list[Any],
    rules: int,
    unmatched: NDArray[np.bool_],
) -> dict[str, Any]:
    by_class = (predicted[truth == real] for real in classes)
    present, counts = np.unique(truth, return_counts=True)
    recalls = [np.mean(predicted[truth == real] == real) for real in present]
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "balanced_accuracy": float(np.mean(recalls)),
        "majority_accuracy": float(counts.max() / len(truth)),
        "tested": len(truth),
        "classes": classes,
        "confusion": [[int(np.sum(rows == said)) for said in classes] for rows in by_class],
        "rules": rules,
        "unmatched": int(unmatched.sum()),
    }
