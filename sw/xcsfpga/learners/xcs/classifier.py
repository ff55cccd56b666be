"""XCS as a scikit-learn classifier."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xcsfpga.devices import open_device
from xcsfpga.errors import CapacityError, InputError
from xcsfpga.learners import checks, load
from xcsfpga.learners.base import RuleClassifier
from xcsfpga.learners.model_file import Model, XcsProgress
from xcsfpga.learners.xcs.seeding import seeded
from xcsfpga.learners.xcs.weighting import class_weights, weighted_rows
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import Needs
from xcsfpga.rules.compaction import compact
from xcsfpga.rules.ruleset import RuleSet, best_first
from xcsfpga.sources import Samples, Table
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.tables.encoder import Encoder
from xcsfpga.training import Job, train

Trainer = Callable[[Job], XcsProgress]


class XCSClassifier(RuleClassifier):
    """XCS on named cuts of a table. A parameter left at None is chosen to suit the data.

    Parameters
    ----------
    n_steps : learning steps in each `fit`, on rows drawn at random.
    population_size : N, the most micro-classifiers.
    max_bits : the most cuts. By default 32, or all of a binary table of up to 40 columns.
    compact : predict with a small choice of the population's rules.
    class_weight : "auto" draws rare classes more often; or "balanced", None, or a dict.
    warm_start : let `fit` go on from the last population, with the same cuts and classes.
    initial_rules : start from another model's `rules_`, or its file, with its cuts and classes.
    device : "cpu", "sim", "sim:PRESET", "auto" or a serial port. It never changes the result.
    random_state : the seed.

    The others are XCS's own: see docs/algorithm.md.

    Attributes
    ----------
    rules_ : the `RuleSet` that predicts.
    state_ : the whole learner.
    """

    algorithm = "xcs"
    state_: LearnerState
    sample_rng_: int

    def __init__(
        self,
        *,
        n_steps: int | None = None,
        population_size: int | None = None,
        max_bits: int | None = None,
        compact: bool = False,
        class_weight: Any = "auto",
        warm_start: bool = False,
        initial_rules: Any = None,
        beta: float | None = None,
        alpha: float | None = None,
        epsilon_0: float | None = None,
        nu: int | None = None,
        theta_ga: int | None = None,
        chi: float | None = None,
        mu: float | None = None,
        p_hash: float | None = None,
        tau: float | None = None,
        theta_del: int | None = None,
        delta: float | None = None,
        theta_sub: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
    ) -> None:
        self.n_steps = n_steps
        self.population_size = population_size
        self.max_bits = max_bits
        self.compact = compact
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.initial_rules = initial_rules
        self.beta = beta
        self.alpha = alpha
        self.epsilon_0 = epsilon_0
        self.nu = nu
        self.theta_ga = theta_ga
        self.chi = chi
        self.mu = mu
        self.p_hash = p_hash
        self.tau = tau
        self.theta_del = theta_del
        self.delta = delta
        self.theta_sub = theta_sub
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        return self.fit_with(self._draw_rows, X, y)

    def fit_with(self, trainer: Trainer, X: Any, y: Any) -> Self:
        """`fit`, with the caller's way of running the job, such as one that shows progress."""
        return self._learn(trainer, X, y, self.warm_start)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Take one step on each row, in order. The first call fixes the cuts and the classes."""
        if classes is not None and hasattr(self, "rules_") and set(classes) != set(self.classes_):
            raise InputError(f"classes must stay {self.classes_.tolist()}, as in the first call.")
        return self._learn(self._take_each_row, X, y, True, classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the predicted payoffs. An unmatched row is all the fallback's."""
        actions, matched, payoffs = self._run(X, with_payoffs=True)
        shares = np.where(payoffs.any(axis=1, keepdims=True), payoffs, 1.0)
        shares[~matched] = np.eye(len(self.classes_))[actions[~matched]]
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def _learn(self, trainer: Trainer, X: Any, y: Any, carry_on: bool, classes: Any = None) -> Self:
        for name in "compact", "warm_start":
            checks.check_choice(name, getattr(self, name), (True, False))
        self._parameters(Parameters())
        steps = None if self.n_steps is None else checks.check_whole("n_steps", self.n_steps, 1)
        carry_on = carry_on and hasattr(self, "rules_")
        encoder, samples = self._samples(X, y, carry_on, classes)
        rows = weighted_rows(
            class_weights(self.class_weight, samples.labels, self.classes_), samples.labels
        )
        weighted = Samples(samples.situations[rows], samples.labels[rows])
        source = Table("the table", len(encoder.cuts), len(self.classes_), weighted)

        parameters = self._parameters(
            self.state_.parameters if carry_on else source.usual_settings()[0]
        )
        job = Job.new(source, parameters, steps, checks.seed_from(self.random_state))
        if carry_on:
            state = replace(self.state_, parameters=parameters)
            job = Job(
                state, replace(job.sampler, rng=self.sample_rng_), state.steps + job.last_step
            )
        elif (initial := self._initial_rules()) is not None:
            job = replace(job, state=seeded(job.state, initial, samples))
        try:
            progress = trainer(job)
        except CapacityError as error:
            raise self._with_mend(error) from None

        self.state_, self.sample_rng_ = progress.state, progress.sample_rng
        rules = RuleSet(
            encoder, self.target_, self._class_labels(), best_first([*self.state_.rules.values()])
        )
        self.rules_ = (compact(rules, weighted) if self.compact else rules).counted_on(samples)
        self.columns_ = encoder.columns
        return self

    def _samples(self, X: Any, y: Any, carry_on: bool, classes: Any) -> tuple[Encoder, Samples]:
        if carry_on:
            situations = self._situations(X)
            labels = checks.number_labels(checks.check_labels(y, len(situations)), self.classes_)
            return self.rules_.encoder, Samples(situations, labels)
        if (rules := self._initial_rules()) is None:
            return self._first_samples(X, y, classes)[1:]
        self._first_table(X)
        situations = rules.encode(X)
        labels = self._first_labels(
            y, len(situations), np.array(rules.classes, np.asarray(y).dtype)
        )
        return rules.encoder, Samples(situations, labels)

    def _initial_rules(self) -> RuleSet | None:
        rules = self.initial_rules
        if isinstance(rules, str | os.PathLike):
            rules = load(rules).rules_
        if not isinstance(rules, RuleSet | None):
            raise InputError(
                "initial_rules must be the rules_ of a model with ternary rules, or its path."
            )
        return rules

    def _parameters(self, usual: Parameters) -> Parameters:
        given = {name: getattr(self, name) for name in Parameters.model_fields}
        return usual.updated({name: value for name, value in given.items() if value is not None})

    def _draw_rows(self, job: Job) -> XcsProgress:
        with open_device(self.device, Needs(job.state.needs)) as device:
            learner = next(train([job], device)).learner
            return XcsProgress(learner.state(), learner.rng_state())

    def _take_each_row(self, job: Job) -> XcsProgress:
        with open_device(self.device, Needs(job.state.needs)) as device:
            learner = device.start(job.state)
            learner.learn(job.sampler.source.all_samples())
            return XcsProgress(learner.state(), job.sampler.rng)

    def _rule_limit(self, rules: int) -> str:
        return f"population_size={rules}"

    def to_model(self) -> Model:
        return self._model_of_rules(documents.to_plain(XcsProgress(self.state_, self.sample_rng_)))

    def _restore(self, model: Model) -> None:
        super()._restore(model)
        progress = documents.from_plain(XcsProgress, model.learned)
        self.state_, self.sample_rng_ = progress.state, progress.sample_rng
