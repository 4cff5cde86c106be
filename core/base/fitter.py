"""Fits copies of a model on parts of one set of rows."""

from typing import Any, NamedTuple

import numpy as np

from core.base.estimator import clone
from core.base.inputs import (
    SPARSE,
    NamedMatrix,
    check_for,
    read_matrix,
    require_square,
)
from core.base.nested import accepts_of, fit_arguments, is_frozen
from core.base.rows import count_rows, take_rows
from core.base.targets import Weights
from core.numerics.arrays import Indices


def checked_matrix(model: Any, X: Any) -> NamedMatrix | Any:
    """X read once for all the parts of it that our model will get, and refused by its own rows."""
    accepts = model.accepts
    matrix, names = read_matrix(X, accepts)
    check_for(model, matrix, accepts, names)
    if accepts.pairwise:
        require_square(matrix)
    return matrix if names is None else NamedMatrix(matrix, names)


class Fitter(NamedTuple):
    """Fits copies of a model on parts of one set of rows."""

    model: Any
    X: Any
    y: Any
    weights: Weights
    groups: Any
    params: dict[str, Any]
    """Further arguments of `fit`. One that has a value for each row is cut as the rows are."""

    def fit(self, train: Indices | None = None, X: Any = None) -> Any:
        """A copy of the model, fitted on those rows or on all. X, if given, stands for them."""
        model, rows = clone(self.model), count_rows(self.X)
        if X is None:
            X = self.X if train is None else self.rows(train, train)
        extra = {
            name: take_rows(value, train) if np.shape(value)[:1] == (rows,) else value
            for name, value in self.params.items()
        }
        extra |= fit_arguments(model, take_rows(self.weights, train), take_rows(self.groups, train))
        model.fit(X, take_rows(self.y, train), **extra)
        return model

    def rows(self, chosen: Indices, train: Indices) -> Any:
        """Those rows of X, as a model that is fitted on the rows `train` takes them."""
        return against(take_rows(self.X, chosen), self.columns(train))

    def columns(self, train: Indices) -> Indices | None:
        """The columns that such a model takes if they stand for rows, or else None."""
        return train if accepts_of(self.model).pairwise and not is_frozen(self.model) else None


def against(X: Any, columns: Indices | None) -> Any:
    """Kernel values against some of the training rows; with None, X as it is."""
    return X if columns is None else read_matrix(X, SPARSE)[0][:, columns]
