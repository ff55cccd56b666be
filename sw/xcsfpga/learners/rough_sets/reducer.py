"""Feature selection by rough set reducts."""

from dataclasses import dataclass
from statistics import median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from xcsfpga.bits import Integers
from xcsfpga.encoding.selection import choose_cuts
from xcsfpga.io.column import Categories, Column
from xcsfpga.io.sheet import Sheet
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import Estimator, estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.rough_sets import reducts
from xcsfpga.learners.rough_sets.thresholds import Losses
from xcsfpga.storage import documents

# A column with more values than this is first cut into ranges. Else it could tell every row apart.
MOST_VALUES = 10


@dataclass(frozen=True)
class Reduct:
    columns: tuple[Column, ...]
    chosen: tuple[int, ...]
    cost: float


@estimator
class MinCostReducer(SelectorMixin, Estimator):  # type: ignore[misc]
    """Keeps a smallest set of columns that decides as well as all of them. See docs/three-way.md.

    Parameters
    ----------
    reduct : "min-cost", of least decision cost; or "pawlak", which keeps the positive region.
    method : "annealing" or "heuristic".
    losses : (PP, BP, NP, PN, BN, NN), for "min-cost".
    max_bits : the cuts shared among the columns that have many values.
    n_jobs : threads for the annealing chains. They never change the result.
    """

    algorithm = "reducer"

    reduct: str = "min-cost"
    method: str = "annealing"
    losses: Any = (0, 1, 4, 4, 1, 0)
    max_bits: int = 32
    n_jobs: int | None = None

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        checks.check_choice("reduct", self.reduct, ("min-cost", "pawlak"))
        checks.check_choice("method", self.method, reducts.METHODS)
        checks.check_whole("max_bits", self.max_bits, 1, 1024)
        losses = Losses.checked(self.losses)
        table = self._first_table(X, y)
        labels = checks.check_labels(y, table.rows)
        numbered = checks.number_labels(labels, checks.find_classes(labels))
        criterion: reducts.Criterion = reducts.outside_positive_region
        unit: float = 1
        if self.reduct == "min-cost":
            # The search breaks ties by a fixed small cost, so it gets losses of about 1.
            unit = median_low(filter(None, losses))
            criterion = reducts.decision_cost(Losses(*(loss / unit for loss in losses)))
        search = reducts.ReductSearch(self._codes(table, numbered), numbered, criterion)
        seed, jobs = checks.seed_from(self.random_state), checks.check_jobs(self.n_jobs)
        chosen = search.solve(self.method, seed, jobs)
        cost = unit * (search.cost(chosen) - search.price * len(chosen))
        self.reduct_ = Reduct(tuple(each.without_values() for each in table.columns), chosen, cost)
        self.columns_ = self.reduct_.columns
        return self

    def _codes(self, table: Table, labels: Integers) -> Integers:
        raw = (
            values.codes if isinstance(values, Categories) else values for values in table.values
        )
        codes = np.array([np.unique(values, return_inverse=True)[1] for values in raw], np.int32)
        if rich := np.flatnonzero(codes.max(axis=1) >= MOST_VALUES).tolist():
            encoder = choose_cuts(table.select(rich), labels, self.max_bits)
            codes[rich] = 0
            for cut in encoder.cuts:
                column = rich[cut.column]
                refined = 2 * codes[column] + encoder.passes(cut, table.values[column])
                codes[column] = np.unique(refined, return_inverse=True)[1]
        return codes

    def transform(self, X: Any) -> Any:
        """A data frame stays one, so that the next step's rules keep the columns' names."""
        used = self.used_columns()
        if not hasattr(X, "iloc") or not self.columns_[0].named:
            return super().transform(X)
        places = Sheet.of(self._check_columns(X, reset=False)).locate(self.columns_, used)
        chosen = X.iloc[:, list(places.values())]
        named = hasattr(self, "feature_names_in_")
        return chosen.set_axis(self.get_feature_names_out(), axis=1) if named else chosen

    def used_columns(self) -> list[int]:
        check_is_fitted(self)
        return list(self.reduct_.chosen)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.reduct_.chosen)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def to_model(self) -> Model:
        return self._model("", None, documents.to_plain(self.reduct_))

    def _restore(self, model: Model) -> None:
        self.reduct_ = documents.from_plain(Reduct, model.learned)
        self.columns_ = self.reduct_.columns
