"""Learning a stream's rows, so that the model depends only on their sequence.

All that the host does besides learning happens at fixed counts of rows. A young stream starts again
from time to time, with cuts from all its rows so far. An older one has its cuts reviewed.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Words, unpack_rows, word_count
from xcsfpga.encoding import review
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import InputError
from xcsfpga.io.column import Column, Values
from xcsfpga.io.identifiers import FEWEST_IN_A_RUN
from xcsfpga.io.reading import describe_column, read_column
from xcsfpga.io.table import Table
from xcsfpga.learners.xcs import growth, target_range
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.learners.xcs.raw_rows import Batch, RawRows
from xcsfpga.sources import Samples

if TYPE_CHECKING:
    from xcsfpga.learners.xcs.streaming import StreamingEstimator

# So often, compact rules and probabilities are made anew, and the cuts are reviewed.
REFRESH_ROWS, REVIEW_ROWS = 100, 300
# A review needs so many rows. There are fewer only if the model was loaded a short while ago.
FEWEST_TO_REVIEW = 60
# Cuts between fewer rows would all but spell out their values.
FEWEST_FOR_CUTS = 10
# A young stream starts again after each of these numbers of rows.
STAGES = (*range(1, FEWEST_FOR_CUTS + 1), 30, 100, REVIEW_ROWS, 1000, 4000)


def checked_columns(fit: FitState) -> Sequence[int]:
    """Those that a row must have, with no bad cell. A young stream may yet test any of them."""
    encoder = fit.schema.encoder
    return range(len(encoder.columns)) if fit.stream.young else encoder.used_columns


class StreamRun:
    """One call's way through its rows, which moves the model's `fit_state_` on.

    Rows wait to be learned until the population is needed, since a board is slow to load and read.
    """

    def __init__(self, model: "StreamingEstimator", predictions: list[NDArray[Any]] | None) -> None:
        self._model, self._predictions = model, predictions
        self._rows, self._raw = self._fit.stream.rows, self._fit.raw or RawRows()
        self._unlearned: list[Samples] = []

    @property
    def _fit(self) -> FitState:
        return self._model.fit_state_

    def learn(self, batch: Batch, y: NDArray[Any]) -> None:
        start = singly_until = 0
        if not self._rows and not self._fit.stream.young:
            self._model.fit_state_ = self._fit.with_stream(baseline=_passing(self._fit))
        while start < len(y):
            most = 1 if start < singly_until else self._rows_to_next_stop()
            known = self._model._rows_of_known_classes(y[start : start + most])
            end = start + max(known, 1)
            part, schema = batch.take(start, end), self._fit.schema
            try:
                situations, misled = part.encode(schema.encoder, checked_columns(self._fit)), False
            except InputError:
                # The first rows may mislead: a column that begins with 2 and 4 goes on with "more".
                if not self._fit.stream.young or len(self._raw) < self._rows:
                    raise
                if part.rows > 1:
                    singly_until = end
                    continue
                situations, misled = np.zeros((1, word_count(schema.inputs)), np.uint64), True
            self._take(part, situations, y[start:end], new_class=not known)
            if misled or self._stage_is_due():
                self._start_again()
            elif self._rows % REFRESH_ROWS == 0:
                self._look_back(is_last=len(y) - end < REFRESH_ROWS)
            start = end
        self._learned()

    def _rows_to_next_stop(self) -> int:
        stages = [rows - len(self._raw) for rows in STAGES if self._fit.stream.young]
        return min([REFRESH_ROWS - self._rows % REFRESH_ROWS, *(n for n in stages if n > 0)])

    def _stage_is_due(self) -> bool:
        stream = self._fit.stream
        return stream.young and len(self._raw) in STAGES and len(self._raw) > stream.cut_rows

    def _take(self, part: Batch, situations: Words, y: NDArray[Any], new_class: bool) -> None:
        model, step = self._model, len(y) if self._predictions is None else 1
        for rows in (slice(start, start + step) for start in range(0, len(y), step)):
            if self._predictions is not None and (self._rows or not self._fit.stream.young):
                self._predictions.append(model._answers(self._learned().predict(situations[rows])))
            if new_class:
                self._learned()
                model._add_class(y)
            labels = self._fit.schema.labels(model._targets(y[rows]))
            self._unlearned.append(Samples(situations[rows], labels))
            self._rows += step
        self._raw = self._raw.plus(part, situations, y)

    def _learned(self) -> FitState:
        """Bring the model up to date with the rows that have been taken."""
        model, fit, learner = self._model, self._fit, self._fit.learner
        # Reinforcement would make rules for the spare action of a stream with one class.
        if self._unlearned and (len(fit.schema.classes) != 1 or learner.parameters.from_labels):
            with model._advising_on_size():
                device = "cpu" if fit.stream.young else model.device
                learner = learner.after(Samples.joined(self._unlearned), device)
        stream, self._unlearned = replace(fit.stream, rows=self._rows), []
        model.fit_state_ = replace(fit, learner=learner, stream=stream, raw=self._raw)
        return model.fit_state_

    def _raw_targets(self) -> NDArray[Any]:
        return self._model._targets(self._raw.targets)

    def _start_again(self) -> None:
        """Choose the cuts from all of a young stream's rows, and learn those from nothing."""
        model, stream, targets = self._model, self._fit.stream, self._raw_targets()
        columns, rows = self._fit.schema.encoder.columns, len(self._raw)
        table = self._raw.table(columns, final=rows >= REVIEW_ROWS)
        if stream.described:
            table = Table(tuple(map(Column.observing, columns, table.values)), table.values)
        young = rows < STAGES[-1] and not model._has_enough_rows(table, targets)
        if rows >= FEWEST_IN_A_RUN and not stream.described:
            table = model._without_identifiers(table, targets)
        encoder = model._first_cuts(table, targets)
        waiting = review.waiting_columns(table, encoder)
        stream = replace(stream, young=young, cut_rows=rows, waiting=waiting)
        model.fit_state_ = replace(self._fit, stream=stream)
        self._relearn(encoder, Samples(encoder.encode(table.values), targets))
        self._raw = self._raw if young else RawRows()

    def _relearn(self, encoder: Encoder, rows: Samples) -> None:
        """Learn these rows and their targets with an empty population."""
        model, baseline = self._model, _shares(rows.situations, len(encoder.cuts))
        schema = model._schema_for_stream(encoder, rows.labels)
        stream = replace(self._fit.stream, own_scale=True, baseline=baseline)
        model.fit_state_ = model._empty_for(schema, rows, stream)
        self._unlearned = [Samples(rows.situations, schema.labels(rows.labels))]
        model.fit_state_ = self._learned().refreshed()

    def _look_back(self, is_last: bool) -> None:
        """Only a call's last refresh can show, so it is spared the others."""
        model, stream = self._model, self._fit.stream
        if stream.young and len(self._raw) < self._rows and stream.cut_rows >= REVIEW_ROWS:
            # It was loaded without its raw rows, and already has fair cuts.
            model.fit_state_ = self._fit.with_stream(young=False)
            self._raw = RawRows()
        elif not stream.young:
            if self._fit.schema.scale:
                self._follow_range()
            if self._rows % REVIEW_ROWS == 0:
                if len(self._raw) >= FEWEST_TO_REVIEW and model.cuts is None:
                    self._review_cuts()
                self._raw = RawRows()
        if is_last or self._predictions is not None:
            model.fit_state_ = self._learned().refreshed()

    def _follow_range(self) -> None:
        scale, targets = self._fit.schema.scale, self._raw_targets()
        assert scale
        if len(targets) < FEWEST_FOR_CUTS:
            return
        doublings = target_range.doublings(scale, targets[-REFRESH_ROWS:])
        whole_block = self._fit.stream.own_scale and len(targets) == REVIEW_ROWS
        too_wide = whole_block and target_range.is_too_wide(scale, targets)
        if too_wide or doublings > target_range.MOST_DOUBLINGS:
            rows = Samples(np.concatenate(self._raw.situations), targets)
            self._relearn(
                self._fit.schema.encoder, rows.take(slice(0 if too_wide else -REFRESH_ROWS, None))
            )
            return
        for _ in range(int(doublings)):
            self._model.fit_state_ = growth.widened(self._learned()).with_stream(own_scale=True)

    def _review_cuts(self) -> None:
        model, schema, stream = self._model, self._fit.schema, self._fit.stream
        old, labels = schema.encoder, schema.labels(self._raw_targets())
        answers = unpack_rows(np.concatenate(self._raw.situations), schema.inputs).astype(bool)
        baseline = stream.baseline or tuple(answers.mean(axis=0).tolist())
        crowded = review.crowded_columns(old, answers, baseline)
        wanted = sorted({*crowded, *stream.waiting, *review.columns_with_others(old, answers)})
        budget = max(model._cut_budget(old.columns), schema.inputs)

        def choose(table: Table, rows: NDArray[np.bool_], most: int) -> Encoder:
            return model._choose_stream_cuts(table, labels[rows], most)

        change = review.review(old, self._read(wanted), crowded, budget, choose)
        model.fit_state_ = self._fit.with_stream(baseline=baseline)
        if not change.cuts:
            return
        encoder = growth.with_cuts(self._learned(), change, answers, budget)
        used = encoder.used_columns
        recent = Samples(self._raw.batch(encoder.columns, used).encode(encoder, used), labels)
        changed, before = (
            {cut.column for cut in change.cuts},
            dict(zip(old.cuts, baseline, strict=True)),
        )
        now = zip(encoder.cuts, _shares(recent.situations, len(encoder.cuts)), strict=True)
        fit = growth.on_cuts(self._fit, encoder, answers, recent, change.earlier_rows_fail)
        model.fit_state_ = fit.with_stream(
            baseline=tuple(share if cut.column in changed else before[cut] for cut, share in now),
            waiting=tuple(index for index in stream.waiting if index not in changed),
        )

    def _read(self, wanted: Sequence[int]) -> dict[int, tuple[Column, Values]]:
        """These columns of the raw rows. One that has had no cut yet is described afresh."""
        encoder, read = self._fit.schema.encoder, {}
        sheet = self._raw.batch(encoder.columns, wanted).sheet
        assert sheet
        for index in wanted:
            column = replace(encoder.columns[index], digests=None)
            if index in encoder.used_columns:
                read[index] = column, read_column(sheet, index, column)
                continue
            # The model does not need this column, so a bad cell in it must not stop the stream.
            with suppress(InputError, TypeError):
                found, values = describe_column(sheet, index)
                read[index] = replace(found, named=column.named), values
        return read


def _shares(situations: Words, inputs: int) -> tuple[float, ...]:
    """The share of the rows that pass each cut."""
    return tuple(unpack_rows(situations, inputs).mean(axis=0).tolist()) if len(situations) else ()


def _passing(fit: FitState) -> tuple[float, ...]:
    return _shares(fit.window.situations, fit.schema.inputs)
