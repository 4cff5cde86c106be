"""The roles that predict."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from core.base.declaration import NonNegative, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.forms import Cells
from core.base.targets import Labels, Weights, read_labels, read_number_columns, read_numbers
from core.base.wording import listed
from core.metrics.classification import accuracy
from core.metrics.regression import Errors, over_targets
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.devices import Device, is_foreign, to_host

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, NonNegative] | None


@estimator
class Classifier(Estimator):
    """`_fit` gets `Labels` and sets `classes_`; `_predict` returns places in it."""

    classes_: Array = fitted(Cells("classes"))
    """The labels, sorted."""

    _role = "classifier"

    def predict(self, X: Any) -> Any:
        """The label of each row."""
        codes = self._apply(self._predict, X)
        if type(codes) is np.ndarray and type(self.classes_) is np.ndarray:
            return self.classes_.take(codes)
        classes = to_host(self.classes_)
        if not is_foreign(codes) or classes.dtype.kind not in "fib":  # no device holds text
            return classes.take(to_host(codes))
        device = Device(codes)
        return device.xp.take(device.put(classes), codes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows predicted right."""
        return accuracy(y, self.predict(X), sample_weight)

    def _predict(self, X: Matrix) -> Indices:
        raise NotImplementedError

    def _read_target(self, y: Any, rows: int, weights: Weights) -> Labels:
        return read_labels(y, rows, weights)


@estimator
class Regressor(Estimator):
    """`_fit` gets y as floats."""

    _role = "regressor"

    def predict(self, X: Any) -> Array:
        """The value for each row."""
        return self._apply(self._predict, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared."""
        return over_targets(Errors.r2, y, self.predict(X), sample_weight)

    def _predict(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _read_target(self, y: Any, rows: int, weights: Weights) -> Floats:
        return (read_number_columns if self.takes_several_targets else read_numbers)(y, rows)


@estimator
class OutlierDetector(Estimator):
    """`_predict` gives 1 for a row like those that it was fitted on, and -1 for an outlier."""

    _role = "outlier_detector"

    def predict(self, X: Any) -> Array:
        """1 for each ordinary row, and -1 for each outlier."""
        return self._apply(self._predict, X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, then predict the same rows."""
        return self.fit(X, y, sample_weight).predict(X)

    def _predict(self, X: Matrix) -> Array:
        raise NotImplementedError


def require_two_classes(model: Classifier, count: int) -> None:
    """Refuse labels that leave nothing to tell apart."""
    if count < 2:
        raise InputError(
            f"{type(model).__name__} needs two or more classes, "
            f"but y has {count} class with weight."
        )


def given_priors(model: Classifier, parameter: str, classes: int) -> Floats | None:
    """What a parameter gives as the prior of each class, if it is set."""
    if (given := getattr(model, parameter)) is None:
        return None
    priors: Floats = np.array(to_host(given), float)
    if priors.size != classes or not priors.any():
        raise ParameterError(
            f"{type(model).__name__}: {parameter} must hold a prior for each of the {classes} "
            f"classes, not all 0; there are {priors.size} priors."
        )
    return priors


def class_weights(setting: ClassWeight, y: Labels, weights: Weights) -> Floats:
    """The factor that a `class_weight` parameter gives each class."""
    if setting is None:
        return np.ones(len(y.classes))
    if isinstance(setting, str):
        totals = y.totals(weights)
        return float(totals.mean()) / totals
    labels = y.classes.tolist()
    # A fold may lack a class, so a stray key is a mistake only if a class goes without.
    if (stray := [key for key in setting if key not in labels]) and set(labels) - set(setting):
        raise ParameterError(
            f"class_weight names {listed(stray)}, but the classes are {listed(labels)}."
        )
    return np.array([setting.get(label, 1.0) for label in labels], np.float64)


def given_alphas(model: Any, targets: int) -> Floats:
    """A model's `alpha` for each target."""
    alphas = np.array(model.alpha, float).ravel()
    if alphas.size not in (1, targets):
        raise ParameterError(
            f"{type(model).__name__}: alpha has {alphas.size} values for {targets} target(s)."
        )
    return alphas.repeat(targets // alphas.size)
