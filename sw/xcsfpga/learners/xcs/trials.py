"""Short runs on part of a table, which choose `fit`'s settings and calibrate its probabilities.

They always run on `cpu`, so the choice is the same on every device.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.devices.base import Learner, Predictions
from xcsfpga.devices.cpu import Cpu
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.interactions import interactions, levels_of
from xcsfpga.encoding.sampling import fair_sample
from xcsfpga.encoding.selection import choose_cuts
from xcsfpga.io.column import take
from xcsfpga.io.table import Table
from xcsfpga.learners.xcs.calibrating import Answers, calibrate
from xcsfpga.learners.xcs.candidates import Candidate
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.learners.xcs.folds import Fold, Rows, folds_of, groups_of
from xcsfpga.learners.xcs.weighting import AUTO, ClassWeights
from xcsfpga.rules.aggregation import MeanPayoff
from xcsfpga.rules.probabilities import Calibration, Floats, class_shares, fallback_shares
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples
from xcsfpga.training import Job, Progress, train

# The most steps of a trial on each of several folds, and on a large table's only one.
STEPS_ON_A_FOLD, STEPS_ON_A_LARGE_TABLE = 30_000, 100_000
# With fewer rows for each of many columns, the choice of cuts has itself learned some noise.
ROWS_FOR_A_COLUMN, MANY_COLUMNS = 40, 10
# One loss is clearly lower than another if it is so by so many standard errors.
CLEARLY = 2
LEAST_WEIGHT = 1e-6

# The empty state and the job with which a candidate starts on some rows.
Start = Callable[[Candidate, Schema, Samples], tuple[FitState, Job]]


class _Run(NamedTuple):
    learner: Learner
    start: FitState
    training: Samples
    held_out: Words


class Trial(NamedTuple):
    candidate: Candidate
    runs: list[_Run]  # one on each fold
    losses: Floats  # one for each held-out row


class Trials:
    def __init__(
        self,
        schema: Schema,
        table: Table,
        targets: NDArray[Any],
        rows: Rows,
        weights: ClassWeights,
        own_cuts: bool,
        start: Start,
    ) -> None:
        """On these `rows` of the table, or a sample of them.

        `weights` say what each class counts for in a choice, and `own_cuts` whether the schema's
        cuts were chosen on this table.
        """
        self.schema, self.own_cuts, self._start = schema, own_cuts, start
        classes = schema.class_of(targets[rows])
        self.class_counts: list[int] = np.bincount(classes, minlength=schema.actions).tolist()
        # The user's weights say what matters. Those of "auto" are only a means.
        by_class = (ClassWeights() if weights == AUTO else weights).by_class(self.class_counts)
        self.class_weights = np.maximum(by_class / by_class.max(), LEAST_WEIGHT)
        rows = rows[fair_sample(classes)]
        self.table = Table(table.columns, tuple(take(each, rows) for each in table.values))
        self.targets = targets[rows]

    @cached_property
    def _groups(self) -> Rows:
        return groups_of([self.table.values[at] for at in self.schema.encoder.used_columns])

    @cached_property
    def folds(self) -> list[Fold]:
        return folds_of(self._groups, self.schema.class_of(self.targets))

    @property
    def large(self) -> bool:
        return len(self.folds) == 1

    @property
    def most_steps(self) -> int:
        return STEPS_ON_A_LARGE_TABLE if self.large else STEPS_ON_A_FOLD

    def run(self, candidate: Candidate) -> Trial:
        runs = self._runs(candidate)
        said = [each.learner.predict(each.held_out, with_payoffs=True) for each in runs]
        found = Predictions(*map(np.concatenate, zip(*said, strict=True)))
        if scale := self.schema.scale:
            errors = (found.payoffs[:, 0] - self._labels) * scale.step
            return Trial(candidate, runs, errors**2)
        counts = self._weighted_counts
        actions = np.where(found.matched, found.actions, np.argmax(counts))
        fallback = np.tile(class_shares(counts), (len(actions), 1))
        scores = MeanPayoff().scores(found.payoffs)
        answers = Answers(self._labels, self._weights, scores, actions, found.matched, fallback)
        return Trial(candidate, runs, calibrate(answers, counts)[1])

    def calibration(self, candidate: Candidate, trial: Trial | None = None) -> Calibration | None:
        """From the rules that each of its runs would give, compacted if the model will be."""
        if self.schema.scale:
            return None
        parts = []
        for learner, start, training, held_out in trial.runs if trial else self._runs(candidate):
            state = start.fitted(partial(_progress_of, learner), training)
            found = learner.predict(held_out, with_payoffs=True)
            fallback = np.zeros(found.payoffs.shape)
            if start.settings.compacting or not found.matched.all():
                found, fallback[:] = state.predict(held_out), fallback_shares(state.rules)
            parts.append((state.scores(found), found.actions, found.matched, fallback))
        said = map(np.concatenate, zip(*parts, strict=True))
        return calibrate(Answers(self._labels, self._stands_for, *said), self.class_counts)[0]

    @cached_property
    def chance(self) -> Floats:
        """Each held-out row's loss, if all get the classes' shares or the mean target."""
        if scale := self.schema.scale:
            mean = self.schema.labels(self.targets).mean()
            return np.asarray(((self._labels - mean) * scale.step) ** 2)
        shares = class_shares(self._weighted_counts)
        return np.asarray(-np.log(shares)[self._labels])

    def mean(self, losses: Floats) -> float:
        return float(np.average(losses, weights=self._weights))

    def standard_error(self, differences: Floats) -> float:
        """Of their mean. The repeats of a row are no further evidence, so they count as one."""
        parts = (differences - self.mean(differences)) * self._weights / self._weights.sum()
        return float(np.linalg.norm(np.bincount(self._groups[self._held_out], parts)))

    def clearly_lower(self, losses: Floats, others: Floats) -> bool:
        return self.mean(others - losses) > CLEARLY * self.standard_error(others - losses)

    def interacting_cuts(self) -> Encoder | None:
        """Those of the columns that tell much together and little apart, if there are some."""
        encoder, features = self.schema.encoder, dict[tuple[int, object], NDArray[Any]]()
        # A column's thresholds make one feature, and each of its other cuts another.
        for cut in encoder.cuts:
            key = cut.column, cut.test == ">" or cut
            passing = encoder.passes(cut, self.table.values[cut.column]).astype(np.int32)
            features[key] = features.get(key, 0) + passing
        rows = np.unique(self._groups, return_index=True)[1]
        classes = levels_of(self.targets) if self.schema.scale else self.targets
        found = interactions([each[rows] for each in features.values()], classes[rows])
        columns = {list(features)[index][0] for group in found for index in group}
        cuts = [cut for cut in encoder.cuts if cut.column in columns]
        return Encoder.testing(encoder.columns, cuts) if 0 < len(cuts) < len(encoder.cuts) else None

    def _runs(self, candidate: Candidate) -> list[_Run]:
        steps = candidate.steps if candidate.slow else min(candidate.steps, self.most_steps)
        own, jobs, parts = candidate.encoder and self._encoded(candidate.encoder), [], []
        for fold, encoded in zip(self.folds, self._encoded_folds, strict=True):
            schema, rows = own or encoded
            training = rows.take(fold.training)
            start, job = self._start(replace(candidate, steps=steps), schema, training)
            jobs.append(job)
            parts.append((start, training, rows.situations[fold.held_out]))
        # The folds learn side by side, on as many cores as there are.
        learners = {each.index: each.learner for each in train(jobs, Cpu())}
        return [_Run(learners[index], *part) for index, part in enumerate(parts)]

    def _encoded(self, encoder: Encoder) -> tuple[Schema, Samples]:
        rows = Samples(encoder.encode(self.table.values), self.targets)
        return replace(self.schema, encoder=encoder), rows

    @cached_property
    def _encoded_folds(self) -> list[tuple[Schema, Samples]]:
        used, rows = len(self.schema.encoder.used_columns), len(np.unique(self._groups))
        wide = len(self.table.columns) >= MANY_COLUMNS and rows < ROWS_FOR_A_COLUMN * used
        if self.schema.scale or not (wide and self.own_cuts):
            return [self._encoded(self.schema.encoder)] * len(self.folds)
        parts = ((self.table.take(each), self.targets[each]) for each, _ in self.folds)
        return [self._encoded(choose_cuts(*part, self.schema.inputs)) for part in parts]

    @cached_property
    def _held_out(self) -> Rows:
        return np.concatenate([fold.held_out for fold in self.folds])

    @cached_property
    def _labels(self) -> Integers:
        return self.schema.labels(self.targets[self._held_out])

    @cached_property
    def _stands_for(self) -> Floats:
        """How many of the table's rows each held-out one stands for, relative to the others."""
        sampled = np.bincount(self.schema.class_of(self.targets), minlength=self.schema.actions)
        each = np.array(self.class_counts) / np.maximum(sampled, 1)
        return np.asarray(each[self.schema.class_of(self._labels)])

    @cached_property
    def _weighted_counts(self) -> list[float]:
        return list(self.class_counts * self.class_weights / self.class_weights.min())

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(self._stands_for * self.class_weights[self.schema.class_of(self._labels)])


def _progress_of(learner: Learner) -> Progress:
    return Progress(learner.state(), 0)
