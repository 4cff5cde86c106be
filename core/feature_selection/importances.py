"""What an `importance_getter` parameter stands for."""

from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from core.base.declaration import LOCAL, fitted_names
from core.base.errors import ParameterError
from core.base.estimator import Estimator
from core.base.nested import roles_of
from core.base.table import default_names
from core.base.wording import shown
from core.numerics.arrays import Array, Floats, to_dense
from core.roles.selectors import Selector
from core.roles.transformers import Transformer

Getter: TypeAlias = Literal["auto", "permutation"] | Annotated[str, LOCAL] | Callable[..., Any]

_SOURCES = ("coef_", "feature_importances_")


def check_getter(owner: str, getter: Any, model: Any) -> None:
    """Refuse a model, not yet fitted, that is sure to have no importances of this kind."""
    needs_predictor = getter == "permutation" or (getter == "auto" and _lacks_weights(model))
    if needs_predictor and roles_of(model).isdisjoint(("classifier", "regressor")):
        raise ParameterError(f"{owner}: estimator must be a classifier or a regressor.")
    if getter == "auto" and _lacks_weights(model):
        raise _no_importances(owner, model)


def last_model(model: Any) -> Any:
    """What makes the predictions, inside any pipelines and searches."""
    if hasattr(model, "steps"):
        return last_model(model.steps[-1][1])
    return last_model(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def own_importances(owner: str, getter: Any, model: Any, width: int, order: float) -> Floats:
    """The size of each column's weight or importance in a fitted model; of several, their norm."""
    if getter == "auto":
        values = _weights(owner, model, width)
    else:
        try:
            values = to_dense((getter if callable(getter) else attrgetter(getter))(model))
        except AttributeError as error:
            raise ParameterError(
                f"{owner}: importance_getter={shown(getter)} failed: {error}"
            ) from None
    if values.ndim not in (1, 2) or values.shape[-1] != width:
        raise ParameterError(
            f"{owner}: importance_getter gave the shape {values.shape} for {width} columns."
        )
    sizes = np.abs(np.atleast_2d(values), dtype=np.float64)
    if len(sizes) == 1:
        return np.asarray(sizes[0])
    unit = sizes.max(axis=0) if order > 2 else 1.0  # a high power would leave the doubles
    with np.errstate(divide="ignore"):
        return np.asarray(unit * np.linalg.norm(sizes / np.where(unit, unit, 1), order, axis=0))


def _weights(owner: str, model: Any, width: int) -> Array:
    """A pipeline's are its last step's, traced back by name through the steps before."""
    for source in _SOURCES:
        if hasattr(model, source):
            return to_dense(getattr(model, source))
    if hasattr(model, "best_estimator_"):
        return _weights(owner, model.best_estimator_, width)
    if not hasattr(model, "steps"):
        raise _no_importances(owner, model)
    given = getattr(model, "feature_names_in_", np.array(default_names(width), object))
    try:
        names = model[:-1].get_feature_names_out(given) if len(model.steps) > 1 else given
        places = dict(zip(given.tolist(), range(width), strict=True))
        kept = [places[name] for name in names]
    except (AttributeError, KeyError):
        raise _no_importances(owner, model) from None
    inner = np.atleast_2d(_weights(owner, model.steps[-1][1], len(kept)))
    values = np.zeros((len(inner), width))
    values[:, kept] = inner
    return values


def _lacks_weights(model: Any) -> bool:
    if not isinstance(model, Estimator) or hasattr(model, "param_grid"):
        return False
    if hasattr(model, "steps"):
        ours = [step for _, step in model.steps[:-1] if isinstance(step, Transformer)]
        keeping = (Transformer._names_out, Selector._names_out)
        mixes = any(type(step)._names_out not in keeping for step in ours)
        return mixes or _lacks_weights(model.steps[-1][1])
    has = not set(_SOURCES).isdisjoint(fitted_names(type(model)))
    return not has or getattr(model, "kernel", "linear") != "linear"


def _no_importances(owner: str, model: Any) -> ParameterError:
    return ParameterError(
        f"{owner}: this {type(model).__name__} has no coef_ or feature_importances_ for the "
        "columns that it is given. Set importance_getter to 'permutation', which suits any model."
    )
