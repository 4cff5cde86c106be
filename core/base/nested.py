"""What an estimator that holds others needs of them, whether they are ours or not."""

import inspect
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from core.base.constraints import Worded
from core.base.estimator import Estimator, clone
from core.base.inputs import (
    Accepts,
    NamedMatrix,
    check_values,
    read_matrix,
    require_in_domain,
    require_square,
)
from core.base.rows import count_rows, take_rows
from core.base.sklearn_protocol import describe_foreign, routes_metadata
from core.base.targets import Weights, weight_argument
from core.numerics.arrays import Indices


@runtime_checkable
class Model(Protocol):
    """Any estimator that keeps scikit-learn's conventions."""

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """Learn from rows."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""


Inner: TypeAlias = Annotated[Model | None, Worded("an estimator, or None")]
Wrapped: TypeAlias = Annotated[Model, Worded("an estimator")]


def roles_of(model: Any) -> set[str]:
    """What a model is."""
    return model.roles if isinstance(model, Estimator) else describe_foreign(model)[0]


def target_roles_of(model: Any) -> set[str]:
    """The roles of what learns from y in a model."""
    return model.target_roles if isinstance(model, Estimator) else roles_of(model)


def accepts_of(model: Any) -> Accepts:
    """What a model takes as X."""
    return model.accepts if isinstance(model, Estimator) else Accepts(**describe_foreign(model)[1])


def is_ours(model: Any) -> bool:
    """Whether a model is ours through and through, so that all it takes is a matrix."""
    children = model._children().values() if isinstance(model, Estimator) else None
    return children is not None and all(is_ours(c) for c in children if hasattr(c, "fit"))


def is_frozen(model: Any) -> bool:
    """Whether a model stays as it was fitted, as scikit-learn's `FrozenEstimator` does."""
    return not isinstance(model, Estimator) and clone(model) is model


def _group_argument(model: Any, groups: Any) -> dict[str, Any]:
    """The keyword that hands groups on to a model's `fit`, if it splits rows itself."""
    takes = groups is not None and (
        "groups" in inspect.signature(model.fit).parameters or hasattr(model, "cv")
    )
    return {"groups": groups} if takes else {}


def fit_arguments(model: Any, weights: Any, groups: Any) -> dict[str, Any]:
    """The keywords that hand weights and groups on to a model's `fit`."""
    if hasattr(model, "steps") and not isinstance(model, Estimator) and not routes_metadata():
        steps = ((name, step) for name, step in model.steps if hasattr(step, "fit"))
        return {
            f"{name}__{key}": value
            for name, step in steps
            for key, value in fit_arguments(step, weights, groups).items()
        }
    return weight_argument(model.fit, weights) | _group_argument(model, groups)


def checked_matrix(model: Any, X: Any) -> NamedMatrix | Any:
    """X read once for all the parts of it that our model will get, and refused by its own rows."""
    accepts = model.accepts
    matrix, names = read_matrix(X, accepts)
    check_values(matrix, accepts, names)
    require_in_domain(matrix, accepts, names, model)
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
    return X if columns is None else read_matrix(X, Accepts(sparse=True))[0][:, columns]
