"""What all estimators share: their constructor, reading X, and saving."""

import warnings
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from xcsfpga.errors import DataWarning
from xcsfpga.io.column import Column, Values
from xcsfpga.io.identifiers import find_identifiers
from xcsfpga.io.reading import no_values, read_table
from xcsfpga.io.sheet import Sheet, as_frame, has_names
from xcsfpga.io.table import Table
from xcsfpga.learners import checks
from xcsfpga.learners.model_file import Model
from xcsfpga.learners.saved_settings import from_saved, to_saved
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.storage.files import PathLike

Kind = TypeVar("Kind")


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def estimator(cls: type[Kind]) -> type[Kind]:
    """Give a class the constructor that scikit-learn asks for, from its and its bases' fields."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


class _FittedColumns:
    """What `fit` sets is declared apart from an estimator's fields, which are its parameters."""

    columns_: tuple[Column, ...]


@estimator
class Estimator(_FittedColumns, BaseEstimator):  # type: ignore[misc]
    algorithm: ClassVar[str]  # its name in the registry, and in model files

    random_state: Any = None
    keep: Any = None  # columns to learn from, though they look like identifiers

    def used_columns(self) -> list[int]:
        """The positions of the columns that predicting needs."""
        raise NotImplementedError

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a JSON file that `xcsfpga.load` reads. Only `force` lets it replace a non-model."""
        check_is_fitted(self)
        self.to_model().save(path, force=force)

    def to_model(self) -> Model:
        raise NotImplementedError

    def _model(self, label_type: str, rules: RuleSet | None, learned: Any) -> Model:
        settings, named = to_saved(self.get_params(deep=False)), hasattr(self, "feature_names_in_")
        return Model(self.algorithm, settings, named, label_type, rules, learned)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        restored = cls(**from_saved(model.settings))
        restored._restore(model)
        names = restored._column_names()
        restored.n_features_in_ = len(names)
        if model.named_columns:
            restored.feature_names_in_ = np.array(names, object)
        return restored

    def _restore(self, model: Model) -> None:
        raise NotImplementedError

    def _column_names(self) -> list[str]:
        return [column.name for column in self.columns_]

    def _check_columns(self, X: Any, reset: bool) -> Any:
        """scikit-learn's record of X's names and width, or its check of an array against it."""
        if isinstance(X, Table):
            frame = pd.DataFrame(columns=[column.name for column in X.columns])
        elif isinstance(X, Sheet):
            return X
        else:
            X = frame = as_frame(X)
        if reset or (frame.shape[1] != self.n_features_in_ and not has_names(frame)):
            validate_data(self, frame, skip_check_array=True, reset=reset)
        return X

    def _first_table(self, X: Any, y: Any) -> Table:
        table = read_table(self._check_columns(X, reset=True))
        # A file's reader has already dealt with its identifiers.
        return table if table is X else self._without_identifiers(table, y)

    def _without_identifiers(self, table: Table, y: Any) -> Table:
        """Each keeps its place among the columns, so that arrays still line up, but is emptied."""
        header = Sheet([column.name for column in table.columns], [], (), path="For keep, X")
        given = () if self.keep is None else np.array(self.keep, object, ndmin=1)
        keep = [header.names[header.index(n if isinstance(n, str) else f"x{n}")] for n in given]
        found = find_identifiers(table, checks.check_labels(y, table.rows), keep, flags=False)
        columns, values = list(table.columns), list(table.values)
        for index, what in found.items():
            name = columns[index].name
            message = f"Left out {name!r}, {what}. To learn from it, pass keep=[{name!r}]."
            warnings.warn(message, DataWarning, stacklevel=2)
            columns[index] = Column(name, "category", columns[index].named)
            values[index] = no_values(columns[index], table.rows)
        return Table(tuple(columns), tuple(values))

    def _table(self, X: Any) -> tuple[Values, ...]:
        used = self.used_columns()
        return read_table(self._check_columns(X, reset=False), self.columns_, used).values

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
