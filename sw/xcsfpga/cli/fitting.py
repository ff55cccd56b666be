"""From the arguments of `train` to a model and its score."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import xcsfpga
from xcsfpga.bits import unpack_rows
from xcsfpga.cli import options
from xcsfpga.cli.console import note
from xcsfpga.cli.supervision import Supervisor
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.learners import CLASSIFIERS
from xcsfpga.learners.model_file import Model, XcsProgress
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import first_difference
from xcsfpga.rules.compaction import compact
from xcsfpga.rules.ruleset import RuleSet, best_first
from xcsfpga.sources.base import EXHAUSTIVE_INPUTS, TEST_SAMPLES, Problem, Samples
from xcsfpga.state import seed_rng
from xcsfpga.storage import documents
from xcsfpga.tables.encoder import Encoder
from xcsfpga.training import Job, train

Trainer = Callable[[Job], XcsProgress]


@dataclass(frozen=True)
class Outcome:
    model: Model
    rules: Any  # a RuleSet, or the like
    tested_on: str
    facts: dict[str, Any]


class Rows(NamedTuple):
    X: Any
    y: Any
    test_X: Any
    test_y: Any
    tested_on: str


def verified(supervisor: Supervisor) -> Trainer:
    def run(job: Job) -> XcsProgress:
        from xcsfpga.devices.cpu import Cpu

        progress = supervisor(job)
        if difference := first_difference(
            progress.state, next(train([job], Cpu())).learner.state()
        ):
            raise XcsfpgaError(
                f"The device disagrees with the reference: {difference}. Run `xcsfpga selftest`."
            )
        supervisor.facts["equals_model"] = True
        return progress

    return run


def fit_problem(
    problem: Problem, settings: list[str] | None, steps: int | None, seed: int, trainer: Trainer
) -> Outcome:
    """XCS on a built-in problem. This path imports neither pandas nor scikit-learn."""
    changes = options.parse_settings(settings, [*Parameters.model_fields, "n_steps", "compact"])
    set_steps, compacting = changes.pop("n_steps", None), changes.pop("compact", False)
    if not isinstance(compacting, bool) or not isinstance(set_steps, int | None):
        raise InputError("compact must be true or false, and n_steps a whole number.")
    parameters = problem.usual_settings()[0].updated(changes)
    job = Job.new(problem, parameters, set_steps if steps is None else steps, seed)
    progress = trainer(job)

    samples = problem.test_samples()
    rules = RuleSet(
        Encoder.of_bits(problem.inputs),
        "class",
        (0, 1),
        best_first([*progress.state.rules.values()]),
    )
    training = _training_samples(problem, seed)
    rules = (compact(rules, training) if compacting else rules).counted_on(training)
    chosen = {
        **parameters.model_dump(),
        "n_steps": job.last_step,
        "compact": compacting,
        "random_state": seed,
    }
    model = Model("xcs", chosen, True, np.dtype(int).str, rules, documents.to_plain(progress))
    actions, matched, _ = rules.run(samples.situations)
    facts = _score(samples.labels, actions, [0, 1]) | {
        "rules": len(rules),
        "unmatched": int((~matched).sum()),
    }
    return Outcome(model, rules, _test_name(problem), facts)


def _training_samples(problem: Problem, seed: int) -> Samples:
    if problem.inputs <= EXHAUSTIVE_INPUTS:
        return problem.all_samples()
    return problem.draw(seed_rng(seed, "sample_stream", 64), 5 * TEST_SAMPLES)[0]


def _test_name(problem: Problem) -> str:
    return "possible inputs" if problem.inputs <= EXHAUSTIVE_INPUTS else "random inputs"


def make_estimator(
    algorithm: str, settings: list[str] | None, steps: int | None, seed: int, device: str
) -> Any:
    if algorithm not in CLASSIFIERS:
        raise InputError(
            f"There is no algorithm {algorithm!r}. Choose from {', '.join(CLASSIFIERS)}."
        )
    estimator = getattr(xcsfpga, CLASSIFIERS[algorithm])(random_state=seed, device=device)
    changes = options.parse_settings(
        settings, [name for name in estimator.get_params() if name != "device"]
    )
    return estimator.set_params(**changes | ({} if steps is None else {"n_steps": steps}))


def read_rows(
    source: Problem | Path,
    target: str | None,
    decimal: str | None,
    exact_case: bool,
    holdout: float,
    seed: int,
) -> Rows:
    import pandas as pd

    from xcsfpga.tables.reader import read_training_table

    if isinstance(source, Problem):
        names = [f"x{index}" for index in range(source.inputs)]
        training, test = _training_samples(source, seed), source.test_samples()
        X, test_X = (
            pd.DataFrame(unpack_rows(s.situations, source.inputs), columns=names)
            for s in (training, test)
        )
        return Rows(X, training.labels, test_X, test.labels, _test_name(source))
    if not 0 <= holdout < 1:
        raise InputError(f"--holdout must be 0 or more and under 1, not {holdout:g}.")
    X, y = read_training_table(source, target, decimal, exact_case)
    if not target:
        note(f"Learning the last column, {y.name!r}. Name another with --target.")
    held = hold_out(y.cat.codes.to_numpy(), holdout, seed)
    if not held.any():
        return Rows(X, y, X, y, "training rows")
    return Rows(X[~held], y[~held], X[held], y[held], "held-out rows")


def hold_out(labels: NDArray[np.integer], share: float, seed: int) -> NDArray[np.bool_]:
    """That share of each class, but never its last row."""
    random, held = np.random.RandomState(seed % 2**32), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return held


def fit_rows(estimator: Any, rows: Rows, trainer: Trainer) -> Outcome:
    started = time.perf_counter()
    if estimator.algorithm == "xcs":
        estimator.fit_with(trainer, rows.X, rows.y)
        estimator.set_params(device="cpu")
    else:
        estimator.fit(rows.X, rows.y)
    facts = {"seconds": time.perf_counter() - started, "device": estimator.device}
    facts |= _score(
        np.asarray(rows.test_y), estimator.predict(rows.test_X), estimator.classes_.tolist()
    )
    facts |= {
        "rules": len(estimator.rules_),
        "unmatched": int(estimator.unmatched(rows.test_X).sum()),
    }
    facts["summary"] = estimator.summary(rows.test_X, rows.test_y)
    model = estimator.to_model()
    facts["population_sha256"] = documents.checksum(
        [model.rules and model.rules.rules, model.learned]
    )
    return Outcome(model, estimator.rules_, rows.tested_on, facts)


def _score(truth: NDArray[Any], predicted: NDArray[Any], classes: list[Any]) -> dict[str, Any]:
    confusion = [
        [int(np.sum(predicted[truth == real] == said)) for said in classes] for real in classes
    ]
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "tested": len(truth),
        "classes": classes,
        "confusion": confusion,
    }
