"""From the arguments of `train` to a model and its score."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga import training
from xcsfpga.cli import options
from xcsfpga.cli.training_data import Split
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.registry import LEARNERS, REGRESSORS
from xcsfpga.learners.xcs.fit_state import FitState, Settings
from xcsfpga.parameters import Parameters
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Problem
from xcsfpga.training import Callback, Job, Result

XCS_ALGORITHMS = ("xcs", REGRESSORS["xcs"])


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
    """XCS on a problem. This path imports neither pandas nor scikit-learn."""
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

    encoder, classes = Encoder.of_bits(problem.inputs), tuple(range(problem.actions))
    learned = FitState.empty(Schema(encoder, "class", classes, graded=problem.graded), job.progress)
    # Every preset can learn a problem, and not all of them can rehearse.
    stream = {"rehearsals": parameters.rehearsals} | (
        {"window": parameters.window} if parameters.window else {}
    )
    learned.settings = Settings(compacting or bool(max_rules), max_rules, given=stream)
    learned = learned.fitted(lambda: result.progress, problem.training_samples(request.seed))
    chosen = {"n_steps": job.last_step, "compact": compacting, "random_state": request.seed}
    chosen |= {"max_rules": max_rules} if max_rules else {}
    rules, settings = learned.rules, parameters.in_use() | chosen | stream
    model = Model("xcs", settings, True, np.dtype(int).str, rules, learned.to_plain())
    situations, labels = problem.test_samples()
    actions, matched, _ = predict(rules, situations)
    facts = _score(labels, actions, list(classes), len(rules), ~matched) | _run_facts(result)
    return Outcome(model, rules, problem.tested_on, facts)


def make_estimator(request: Request, numeric: bool) -> Any:
    name = REGRESSORS.get(request.algorithm, request.algorithm) if numeric else request.algorithm
    estimator = LEARNERS[name].imported()(random_state=request.seed)
    if hasattr(estimator, "device"):
        estimator.set_params(device=request.device)
    elif request.device.lower() != "cpu":
        raise InputError(f"A real-valued formula cannot run on {request.device}. Use cpu.")
    names = [name for name in estimator.get_params() if name != "device"]
    steps = {} if request.steps is None else {"n_steps": request.steps}
    return estimator.set_params(**options.parse_settings(request.settings, names) | steps)


def fit_split(estimator: Any, split: Split, callbacks: Sequence[Callback]) -> Outcome:
    if estimator.algorithm in XCS_ALGORITHMS:
        facts = _run_facts(estimator.fit(split.X, split.y, callbacks=callbacks).result_)
        facts["choice"] = estimator.choice_ and asdict(estimator.choice_)
        estimator.set_params(device="cpu")
    else:
        started = time.perf_counter()
        rules = estimator.fit(split.X, split.y).rules_
        facts = {
            "device": getattr(estimator, "device", "cpu"),
            "steps": None,
            "seconds": time.perf_counter() - started,
            "population_sha256": rules.population_sha256() if isinstance(rules, RuleSet) else None,
        }
    # A rare category that fell among the held-out rows is nothing for the user to act on.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        facts |= (_score_values if split.numeric else _score_classes)(estimator, split)
    return Outcome(estimator.to_model(), estimator.rules_, split.tested_on, facts)


def _score_classes(estimator: Any, split: Split) -> dict[str, Any]:
    X, y, classes = split.test_X, split.test_y, estimator.classes_.tolist()
    facts = _score(y, estimator.predict(X), classes, len(estimator.rules_), estimator.unmatched(X))
    return facts | {"summary": estimator.summary(X, y)}


def _score_values(estimator: Any, split: Split) -> dict[str, Any]:
    """R² is None if the tested targets are all alike."""
    predicted, unmatched = estimator.report(split.test_X, "cpu")
    errors, spread = predicted["prediction"] - split.test_y, np.ptp(split.test_y)
    return {
        "r2": float(1 - np.mean((errors / split.test_y.std()) ** 2)) if spread else None,
        "mean_absolute_error": float(np.abs(errors).mean()),
        "root_mean_squared_error": float(np.sqrt(np.mean(errors**2))),
        "tested": len(errors),
        "rules": len(estimator.rules_),
        "unmatched": unmatched,
    }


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
