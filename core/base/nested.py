"""What an estimator that holds others needs of them, whether they are ours or not."""

import inspect
from typing import Annotated, Any, Protocol, TypeAlias, runtime_checkable

from core.base.constraints import Worded
from core.base.estimator import Estimator, clone
from core.base.inputs import (
    Accepts,
)
from core.base.sklearn_protocol import describe_foreign, routes_metadata
from core.base.targets import weight_argument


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


def check_params_of(model: Any) -> None:
    """`check_params`, if the model is ours. Any other checks its own in `fit`."""
    if isinstance(model, Estimator):
        model.check_params()


def check_room_of(model: Any, rows: int, room: float | None) -> None:
    """`check_room`, if the model is ours."""
    if isinstance(model, Estimator):
        model.check_room(rows, room)


def scores_pairs(model: Any) -> bool:
    """Whether a model's decision scores are for pairs of classes."""
    return "ovo" in (v for k, v in model.get_params().items() if k.endswith("_function_shape"))


def fit_transformed(step: Any, X: Any, y: Any, arguments: dict[str, Any]) -> Any:
    """What a transformer makes of the rows that it is fitted on."""
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **arguments)
    return step.fit(X, y, **arguments).transform(X)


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
