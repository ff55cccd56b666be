"""What the estimators need for streams: the checks and choices around `StreamRun`."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.encoding.plain_row import plain_cells
from xcsfpga.encoding.sampling import SAMPLE_ROWS
from xcsfpga.encoding.selection import cuts_by_magnitude, default_bits
from xcsfpga.errors import DataWarning, InputError
from xcsfpga.io.column import Column
from xcsfpga.io.reading import as_sheet
from xcsfpga.io.sheet import as_frame
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.sample_weight import rows_of_stream
from xcsfpga.learners.xcs.base import XCSEstimator
from xcsfpga.learners.xcs.fit_state import FitState, Stream
from xcsfpga.learners.xcs.raw_rows import Batch
from xcsfpga.learners.xcs.stream_run import FEWEST_FOR_CUTS, REVIEW_ROWS, StreamRun, checked_columns
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples
from xcsfpga.sources.streams import stream_parameters
from xcsfpga.training import Job

# Fewer rows may not show what a column holds.
FEWEST_TO_CHECK_CUTS = 20


@estimator
class StreamingEstimator(XCSEstimator):
    most_stream_cuts: ClassVar[int]

    # What a classifier and a regressor do differently.

    def _schema_for_stream(self, encoder: Encoder, targets: NDArray[Any]) -> Schema:
        raise NotImplementedError

    def _choose_stream_cuts(self, table: Table, labels: NDArray[Any], most: int) -> Encoder:
        raise NotImplementedError

    def _has_enough_rows(self, table: Table, targets: NDArray[Any]) -> bool:
        """Whether these first rows can settle the cuts."""
        raise NotImplementedError

    def _rows_of_known_classes(self, y: NDArray[Any]) -> int:
        """How many rows come before the first one of a new class."""
        return len(y)

    def _add_class(self, y: NDArray[Any]) -> None:
        raise NotImplementedError

    # The stream.

    @all_or_nothing
    def predict_then_learn(self, X: Any, y: Any) -> NDArray[Any]:
        """Learn as `partial_fit` does, and give each row's prediction from just before that.

        A model that has seen no row cannot predict, so a stream's very first row has no entry.
        """
        predictions: list[NDArray[Any]] = []
        self._learn_stream(X, y, predictions=predictions)
        return np.concatenate(predictions) if predictions else np.asarray(y)[:0]

    def _begin_stream(self, X: Any, y: Any) -> None:
        """With a model that has no cuts yet, unless `initial_rules` bring them."""
        self._check_settings()
        if self.initial_rules is not None:
            fit, _, job = self._plan(X, y)
            self.fit_state_ = FitState.empty(fit.schema, job.progress).with_settings(fit.settings)
            return
        sheet = as_sheet(self._check_columns(X, reset=True))
        self.target_ = checks.target_name(y, self.default_target)
        columns = [Column(name, "number", sheet.named) for name in sheet.names]
        encoder = Encoder.testing(
            X.columns if isinstance(X, Table) else columns, [Cut(0, "missing")]
        )
        seed = checks.seed_from(self.random_state)
        stream = Stream(seed=seed, young=True, described=isinstance(X, Table))
        nothing = Samples(np.zeros((1, 1), np.uint64), np.zeros(1, np.int32))
        schema = self._schema_for_stream(encoder, nothing.labels)
        self.fit_state_ = self._empty_for(schema, nothing, stream)

    def _learn_stream(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        predictions: list[NDArray[Any]] | None = None,
    ) -> None:
        if not hasattr(self, "fit_state_"):
            self._begin_stream(X, y)
        fit = self.fit_state_
        if sample_weight is not None:
            X = as_frame(X)
            y = self._check_y(y, len(X))
            classes = fit.schema.class_of(y)
            rows, remainder = rows_of_stream(sample_weight, classes, fit.stream.remainder)
            self.fit_state_ = fit = fit.with_stream(remainder=remainder)
            if not len(rows):
                return
            X, y = X.iloc[rows], y[rows]
        columns = fit.schema.encoder.columns
        # A young stream may yet learn from a frame's dtypes that numerals are categories.
        typed = (
            fit.stream.young
            and isinstance(X, pd.DataFrame)
            and "category" in set(map(str, X.dtypes))
        )
        if not typed and (cells := plain_cells(columns, X)) is not None:
            batch = Batch(cells)
        else:
            sheet = as_sheet(self._check_columns(X, reset=False))
            batch = Batch.of(sheet, columns, checked_columns(fit))
        y = self._check_y(y, batch.rows)
        if (settings := self._state_settings()) != fit.settings:
            self._check_settings()
            self._continued(fit.learner.parameters)
            self.fit_state_ = fit.with_settings(settings)
        StreamRun(self, predictions).learn(batch, y)

    def _empty_for(self, schema: Schema, rows: Samples, stream: Stream) -> FitState:
        """An empty population, with the parameters that suit these first rows."""
        source = self._source(schema, rows, self._class_weights())
        changes = self._state_settings().given | self._changes(source, self._learnings()[0])
        parameters = stream_parameters(source, changes)
        empty = FitState.empty(schema, Job.new(source, parameters, 1, stream.seed).progress)
        return replace(empty, stream=stream).with_settings(self._state_settings())

    def _first_cuts(self, table: Table, targets: NDArray[Any]) -> Encoder:
        """Those for the rows of a young stream."""
        if self.cuts is not None:
            try:
                return self._given_cuts(table, stream=True)
            except InputError:
                if table.rows >= FEWEST_TO_CHECK_CUTS:
                    raise
                return Encoder.testing(table.columns, [Cut(0, "missing")])
        if table.rows < FEWEST_FOR_CUTS:
            return cuts_by_magnitude(table, self.max_bits or self.most_stream_cuts)
        most = self._cut_budget(table.columns)
        labels = self._schema_for_stream(Encoder(table.columns, ()), targets).labels(targets)
        chosen = self._choose_stream_cuts(table, labels, min(most, table.rows))
        # A stream expects new categories, so it has no use for a record of the rare ones.
        return replace(chosen, columns=tuple(replace(c, digests=None) for c in chosen.columns))

    def _cut_budget(self, columns: tuple[Column, ...]) -> int:
        return self.max_bits or default_bits(columns, SAMPLE_ROWS, self.most_stream_cuts)

    def to_model(self) -> Model:
        stream = self.fit_state_.stream
        if stream.young and stream.cut_rows < FEWEST_FOR_CUTS and self.cuts is None:
            warnings.warn(
                "This stream has had too few rows to choose its cuts, and a file holds no raw row. "
                f"Once, give it {REVIEW_ROWS} rows between a load and a save, or else set cuts.",
                DataWarning,
                stacklevel=3,
            )
        return super().to_model()

    def _restore(self, model: Model) -> None:
        if model.rules is not None:
            return super()._restore(model)
        # Format 2 held a young stream as its rows, so they are learned now.
        held, given_seed = model.learned["held"], self.random_state
        X = pd.DataFrame(dict(zip(held["names"], held["cells"], strict=True)), dtype=object)
        X = X.astype(dict.fromkeys(X.columns[held["categorical"]], "category"))
        X = X if held["named"] else X.set_axis(range(X.shape[1]), axis=1)
        y, classes = (
            np.array(held[key], model.label_type or float) for key in ("labels", "classes")
        )
        self.random_state = held["seed"]
        self.partial_fit(X, y, **{"classes": classes} if len(classes) else {})
        self.target_, self.random_state = held["target"], given_seed
        fit = self.fit_state_.with_stream(remainder=model.learned["remainder"])
        self.fit_state_ = replace(fit, schema=replace(fit.schema, target=self.target_)).refreshed()
