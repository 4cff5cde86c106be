"""What an `importance_getter` parameter stands for."""

from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from core.base import progress
from core.base.declaration import LOCAL, fitted_names
from core.base.errors import ParameterError
from core.base.estimator import Estimator
from core.base.nested import roles_of
from core.base.rows import take_rows
from core.base.table import shown
from core.base.targets import Weights, read_labels_among, read_number_columns
from core.metrics.scorers import Trial
from core.model_selection.folds import Target
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.roles.transformers import Selector, Transformer

Getter: TypeAlias = Literal["auto", "permutation"] | Annotated[str, LOCAL] | Callable[..., Any]

_SOURCES = ("coef_", "feature_importances_")
_PROBES = 1000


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


def permutation_importances(
    model: Any, X: Matrix, target: Target, rows: Indices | None, weights: Weights
) -> Floats:
    """How much worse a model does on its training rows, X, if a column holds other rows' values.

    A regressor loses R squared. A classifier loses the lead of the true class over the next, in
    probability or in a margin of at most 1, which moves even where no prediction does.
    """
    chances = np.ones(X.shape[0]) if weights is None else take_rows(weights, rows)
    chances = chances if target.labelled is None else chances * take_rows(target.labelled, rows)
    count, ends = min(_PROBES, max(2**23 * X.shape[0] // (X.size + 1), 100)), np.cumsum(chances)
    probes, donors = np.searchsorted(
        ends, np.random.default_rng(0).random((2, count)) * ends[-1], "right"
    )
    merit = _merit(model, take_rows(take_rows(target.truth, rows), probes))
    X, others, report = X[probes], X[donors], progress.listener()
    before, losses = merit(X, np.arange(count)), np.zeros(X.shape[1])
    changes = sp.csc_array(others != X)
    others = others if isinstance(others, np.ndarray) else others.tocsc()
    for j in np.flatnonzero(np.diff(changes.indptr)).tolist():
        changed = changes.indices[changes.indptr[j] : changes.indptr[j + 1]].astype(np.intp)
        spoilt = _with_column(X[changed], j, to_dense(others[:, [j]])[changed, 0])
        losses[j] = (before[changed] - merit(spoilt, changed)).sum() / count
        report((j + 1) / losses.size)
    return losses


def _with_column(X: Matrix, j: int, values: Array) -> Matrix:
    if isinstance(X, np.ndarray):
        X[:, j] = values
        return X
    X.data[X.indices == j] = 0
    return X + type(X)((values, np.full(values.size, j), np.arange(values.size + 1)), X.shape)


def _merit(model: Any, y: Any) -> Callable[[Matrix, Indices], Floats]:
    """How well the model does on each of some rows, given as they are and by their places in y."""
    if "classifier" not in roles_of(model):
        truth = read_number_columns(y, None).reshape(len(y), -1)
        spread = np.where((variances := truth.var(axis=0)) > 0, variances, 1.0)
        return lambda X, rows: (
            -np.mean(
                (np.reshape(model.predict(X), (rows.size, -1)) - truth[rows]) ** 2 / spread, axis=1
            )
        )
    classes = np.asarray(model.classes_)
    known = np.isin(np.asarray(y), classes)  # a class weight of 0 can leave a class out
    codes = np.zeros(known.size, np.intp)
    codes[known] = read_labels_among(classes, np.asarray(y)[known], int(known.sum())).codes
    pairwise = "ovo" in (v for k, v in model.get_params().items() if k.endswith("_function_shape"))

    def leads(X: Matrix, rows: Indices) -> Floats:
        trial, own = Trial(model, X, None), codes[rows, np.newaxis] == np.arange(len(classes))
        if hasattr(model, "predict_proba"):
            scores = trial.probabilities
        elif hasattr(model, "decision_function") and not (pairwise and len(classes) > 2):
            scores = trial.scores / (2 if len(classes) == 2 else 1)
        else:
            scores = 1.0 * (trial.predictions[:, np.newaxis] == classes)
        return np.asarray(
            np.clip(scores[own] - np.where(own, -np.inf, scores).max(axis=1), -1, 1) * known[rows]
        )

    return leads


def _weights(owner: str, model: Any, width: int) -> Array:
    """A pipeline's are its last step's, traced back by name through the steps before."""
    for source in _SOURCES:
        if hasattr(model, source):
            return to_dense(getattr(model, source))
    if hasattr(model, "best_estimator_"):
        return _weights(owner, model.best_estimator_, width)
    if not hasattr(model, "steps"):
        raise _no_importances(owner, model)
    given = names = getattr(
        model, "feature_names_in_", np.char.add("x", np.arange(width).astype(str))
    )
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
