"""Symbolic regression."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from xcsfpga.errors import InputError
from xcsfpga.io.column import Categories, Column, Values, widened
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import Estimator, estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.gep import engine, expression
from xcsfpga.learners.gep.engine import Floats
from xcsfpga.learners.gep.formula import Formula, filled
from xcsfpga.learners.gep.settings import Search, Settings
from xcsfpga.learners.gep.units import Regression
from xcsfpga.learners.model_file import Model
from xcsfpga.storage import documents

FUNCTIONS = engine.NAMES[: engine.AND]
SAMPLE_ROWS = 2000


@estimator
class GEPRegressor(Settings, RegressorMixin, Estimator):  # type: ignore[misc]
    """Evolves a formula of numeric columns, in software. docs/gep.md has the parameters."""

    algorithm = "gep-regressor"

    functions: Any = ("+", "-", "*", "/")
    linker: str = "+"
    n_genes: int = 3
    population_size: int = 100
    n_generations: int = 300
    n_constants: int = 2
    linear_scaling: bool = True
    tolerance: float = 0.0

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        search = Search(self, FUNCTIONS)
        constants = checks.check_whole("n_constants", self.n_constants, 0, 100)
        checks.check_choice("linear_scaling", self.linear_scaling, (True, False))
        table = self._first_table(X, y)
        targets = checks.check_targets(y, table.rows, "GEPClassifier")
        tolerance = checks.check_real("tolerance", self.tolerance, 0)
        numbers = np.array(list(map(_numbers, table.columns, table.values)))
        fillers = tuple(
            float(np.median(known)) if len(known := row[~np.isnan(row)]) else 0.0 for row in numbers
        )
        rows = np.sort(np.random.RandomState(0).permutation(len(targets))[:SAMPLE_ROWS])
        # A formula must not use an empty column, such as an identifier's, as a constant.
        usable = np.flatnonzero(~np.isnan(numbers).all(axis=1)).tolist() or [0]
        inputs = np.ascontiguousarray(filled(numbers, fillers)[:, rows][usable])
        targets = targets[rows]

        root, tiny, generations, fitness = Regression(
            search, inputs, targets, self.linker, constants, bool(self.linear_scaling), tolerance
        ).solve()
        root = root.fold(
            lambda leaf: replace(leaf, value=usable[int(leaf.value)]) if leaf.inputs() else leaf,
            lambda name, *parts: expression.Node(name, parts),
        )
        # A Boolean is 0 or 1 to a formula.
        columns = tuple(
            replace(each.without_values(), kind=each.kind if each.ordered else "number")
            for each in table.columns
        )
        mean = float(targets.mean())
        self._show(Formula(columns, root, fillers, mean, generations, fitness, tiny))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        table = self._table(X)
        return self.formula_.values(np.array(list(map(widened, table))))

    def to_sympy(self) -> Any:
        """The formula in SymPy. It equals `predict`, except on missing values or overflow."""
        check_is_fitted(self)
        return expression.to_sympy(
            self.formula_.root, self._column_names(), tiny=self.formula_.tiny
        )

    def used_columns(self) -> list[int]:
        check_is_fitted(self)
        return sorted(self.formula_.root.inputs())

    def report(self, X: Any, device: str) -> tuple[dict[str, NDArray[Any]], int]:
        check_is_fitted(self)
        if device.lower() != "cpu":
            raise InputError(f"A real-valued formula cannot run on {device}. Use cpu.")
        return {"prediction": self.predict(X)}, 0

    def _show(self, formula: Formula) -> None:
        self.formula_, self.columns_ = formula, formula.columns
        self.rules_ = formula.listing()

    def to_model(self) -> Model:
        check_is_fitted(self)
        return self._model("", None, documents.to_plain(self.formula_))

    def _restore(self, model: Model) -> None:
        self._show(documents.from_plain(Formula, model.learned))


def _numbers(column: Column, values: Values) -> Floats:
    if not isinstance(values, Categories):
        return widened(values)
    if column.kind != "boolean" and values.names:
        raise InputError(f"Column {column.name!r} is not numeric. Encode it as numbers first.")
    return np.take([*(name == "True" for name in values.names), np.nan], values.codes)
