"""What XCS's classifier and regressor share."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from xcsfpga import training
from xcsfpga.bits import Words
from xcsfpga.devices.base import Sampler
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.given_cuts import given_cuts
from xcsfpga.encoding.plain_row import encode_plain_row
from xcsfpga.errors import CapacityError, DataWarning
from xcsfpga.io.column import Column
from xcsfpga.io.sheet import Sheet
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.base import RuleEstimator, estimator
from xcsfpga.learners.xcs.held_rows import HeldRows
from xcsfpga.learners.xcs.learned import Learned
from xcsfpga.learners.xcs.learned_values import LearnedValues
from xcsfpga.learners.xcs.live import LiveProgress
from xcsfpga.parameters import Parameters
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.sources import RowsInOrder, Samples, Source
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents
from xcsfpga.training import Callback, Job, Result


@estimator
class XCSEstimator(RuleEstimator):
    n_steps: int | None = None
    population_size: int | None = None
    cuts: Any = None
    compact: bool = False
    max_rules: int | None = None
    beta: float | None = None
    alpha: float | None = None
    epsilon_0: float | None = None
    nu: int | None = None
    theta_ga: int | None = None
    chi: float | None = None
    mu: float | None = None
    p_hash: float | None = None
    tau: float | None = None
    selection: str | None = None
    theta_del: int | None = None
    delta: float | None = None
    theta_sub: int | None = None

    def _learned(self) -> Learned | LearnedValues:
        raise NotImplementedError

    @property
    def state_(self) -> LearnerState:
        return self._learned().live.progress.state

    def board_state(self) -> LearnerState:
        """The whole population, with any fallback that goes with it."""
        return self._learned().board_state()

    @property
    def columns_(self) -> tuple[Column, ...]:  # type: ignore[override]
        return self._encoder().columns

    @property
    def population_(self) -> pd.DataFrame:
        """Every field of every rule, whether or not the model is compact."""
        return population_frame(self.state_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "held_")

    def _check_xcs_settings(self, learning: str) -> None:
        checks.check_choice("compact", self.compact, (True, False))
        if self.n_steps is not None:
            checks.check_whole("n_steps", self.n_steps, 1)
        if self.max_rules is not None:
            checks.check_whole("max_rules", self.max_rules, 1)
        self._check_max_bits()
        given = self._given()
        Parameters(**{"learning": learning, **given}).warn_of_unused(given)

    def _given(self) -> dict[str, Any]:
        values = {name: getattr(self, name, None) for name in Parameters.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def _given_cuts(self, table: Table, stream: bool) -> Encoder:
        # A stream's first row says nothing about which categories are to come.
        columns = [each.without_values() if stream else each for each in table.columns]
        return given_cuts(columns, self.cuts, self.max_bits)

    def _situations(self, X: Any) -> Words:
        encoder = self._encoder()
        situations = encode_plain_row(encoder, X)
        return encoder.encode(self._table(X)) if situations is None else situations

    def _new_job(self, source: Source, usual: Parameters, random_state: Any) -> Job:
        steps = None if self.n_steps is None else int(self.n_steps)
        return Job.new(source, usual.updated(self._given()), steps, checks.seed_from(random_state))

    def _train(self, job: Job, device: str, callbacks: Sequence[Callback] = ()) -> Result:
        try:
            return training.run(job, device, callbacks)
        except CapacityError as error:
            raise self._with_fix(error) from None

    def _step_on_each(self, live: LiveProgress, rows: Samples, device: str) -> LiveProgress:
        live = live.with_parameters(live.parameters.updated(self._given()))
        if str(device).lower() == "cpu":
            return live.after(rows)
        state = live.progress.state
        source = RowsInOrder("the rows", state.inputs, state.actions, rows)
        job = Job(state, Sampler(source, 0), state.steps + len(rows.labels))
        return LiveProgress(replace(live.progress, state=self._train(job, device).progress.state))

    def _no_rows(self, sheet: Sheet, target: str) -> HeldRows:
        return HeldRows(
            tuple(sheet.names), sheet.named, checks.seed_from(self.random_state), target
        )

    def _held_as_plain(self, rows: HeldRows) -> dict[str, Any]:
        warnings.warn(
            f"The cuts are not yet fixed, so the file holds all {len(rows.labels):,} rows.",
            DataWarning,
            stacklevel=4,
        )
        return {"held": documents.to_plain(rows)}

    def _input_limit(self, inputs: int) -> str:
        return super()._input_limit(inputs) if self.cuts is None else f"at most {inputs} cuts"

    def _rule_limit(self, rules: int) -> str:
        return f"population_size={rules}"

    def _warn_of_identifiers(self, table: Table) -> None:
        if self.cuts is None:
            super()._warn_of_identifiers(table)
