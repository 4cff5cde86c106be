"""Walks a fitted scikit-learn model, and builds the one that predicts the same."""

import dataclasses
import warnings
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.archives.values import encode
from core.base.declaration import EXPORTED, parameters
from core.base.errors import CoreError, ParameterError
from core.base.estimator import Estimator
from core.base.forms import flaw_of
from core.compose.pipeline import Pipeline
from core.conversion import predictors, transformers
from core.conversion.rules import Rule, Unconvertible
from core.feature_selection.scoring import SCORE_FUNCTIONS, bare

_RULES: dict[str, Rule] = predictors.RULES | transformers.RULES


def from_sklearn(model: Any) -> Any:
    """A fitted scikit-learn estimator or pipeline as one of this library's, with the same
    predictions. A search becomes its best model. `ParameterError` names a step that cannot be."""
    return _convert(model, ())


def _convert(model: Any, path: tuple[str, ...], fitted: bool = True) -> Any:
    if model is None or isinstance(model, Estimator | str):
        return model
    name = type(model).__name__
    try:
        if not type(model).__module__.startswith("sklearn."):
            raise Unconvertible("it is not one of scikit-learn's own estimators")
        if name.endswith("SearchCV") or name == "FrozenEstimator":
            inner = (
                model.estimator
                if name == "FrozenEstimator" or not fitted
                else model.best_estimator_
            )
            return _convert(inner, path, fitted)
        if name == "FunctionTransformer" and model.func is None:
            return "passthrough"
        if name == "Pipeline":
            return _pipeline(model.steps, path, fitted)
        if name not in _RULES:
            raise Unconvertible("this library has no estimator that predicts as it does")
        return _build(model, _RULES[name], path, fitted)
    except (Unconvertible, AttributeError) as error:
        cause = (
            error
            if isinstance(error, Unconvertible)
            else f"it is not fitted, or lacks {error.name}"
        )
        where = f"The step {'__'.join(path)!r}, a {name}," if path else f"This {name}"
        raise ParameterError(f"{where} cannot be converted: {cause}.") from None


def _pipeline(given: list[Any], path: tuple[str, ...], fitted: bool) -> Any:
    steps: list[Any] = []
    for name, step in given:
        before = type(steps[-1][1]).__name__ if steps else None
        if (before, type(step).__name__) == ("CountVectorizer", "TfidfTransformer"):
            steps[-1] = (steps[-1][0], transformers.with_tfidf(steps[-1][1], step))
        elif (ours := _convert(step, (*path, name), fitted)) not in (None, "passthrough"):
            steps.append((name, ours))
            if fitted and "Forest" in type(ours).__name__ and before and before.endswith("Scaler"):
                warnings.warn(
                    "If the scaler before this forest was given float32, a value that lies on a "
                    "tree's cut can round to its other side here.",
                    stacklevel=4,
                )
    return Pipeline(steps) if steps else "passthrough"


def _build(model: Any, rule: Rule, path: tuple[str, ...], fitted: bool) -> Any:
    def inner(part: Any, name: str, fitted: bool = fitted) -> Any:
        return _convert(part, (*path, name), fitted)

    cls = EXPORTED[rule.becomes or type(model).__name__]
    ours = _with_parameters(cls, model.get_params(deep=False), rule, partial(inner, fitted=False))
    if not fitted:
        return ours
    if callable(getattr(model, "kernel", None)):
        raise Unconvertible("its kernel is a function")
    for field in dataclasses.fields(cls):
        if not field.init and field.name.endswith("_") and hasattr(model, field.name):
            setattr(ours, field.name, _copied(getattr(model, field.name)))
    rule.finish(ours, model, inner)
    ours.n_features_in_ = int(getattr(ours, "n_features_in_", None) or model.n_features_in_)
    try:
        ours.check_params()
    except CoreError as error:
        raise Unconvertible(str(error).rstrip(".")) from None
    if flaw := flaw_of(ours):
        raise Unconvertible(flaw)
    ours._derive()
    if "selector" in ours.roles and not np.array_equal(ours.get_support(), model.get_support()):
        raise Unconvertible("its choice of columns does not follow from its scores")
    return ours


def _with_parameters(cls: Any, given: dict[str, Any], rule: Rule, inner: Any) -> Any:
    """A parameter that only steered the fit is left at its default if it has no meaning here."""
    params = {}
    for name, _, _, allowed in (p for p in parameters(cls) if p.name in given):
        value = given[name]
        if hasattr(value, "get_params") and name != "covariance_estimator":
            value = inner(value, name)
        elif name == "transformers":
            value = [(own, inner(step, own), columns) for own, step, columns in value]
        elif name == "missing_values" and repr(value) == "<NA>":
            value = np.nan
        elif name == "score_func":
            known = getattr(bare(value), "__name__", None) in SCORE_FUNCTIONS
            value = bare(value).__name__ if known else None
        steers = rule.only_steers is None or name in (*rule.only_steers, "random_state")
        if not steers or (allowed.allows(value) and _is_data(value)):
            params[name] = value
    if given.get("probability") is True:
        warnings.warn(
            "The SVM keeps its predictions and scores, but not its probabilities.", stacklevel=5
        )
    return cls(**params | rule.parameters)


def _is_data(value: Any) -> bool:
    """Whether an archive can hold it."""
    try:
        encode(value, [])
    except ParameterError:
        return False
    return True


def _copied(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.array(value, float if value.dtype.kind == "f" else None, order="C")
    if sp.issparse(value):
        return sp.csr_matrix(value, dtype=float).sorted_indices()  # type: ignore[call-overload]
    return list(map(_copied, value)) if isinstance(value, list) else value
