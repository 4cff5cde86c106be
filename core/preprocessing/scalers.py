"""Scalers: each maps every column by a straight line, and leaves gaps as they are."""

from dataclasses import field
from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from core.base.declaration import LOCAL, derived, estimator, fitted
from core.base.errors import ParameterError
from core.base.forms import OneOf
from core.base.inputs import GAPPY, Accepts
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.finite import require_finite
from core.numerics.rescaling import Rescaling
from core.numerics.statistics import ClassStatistics, class_statistics, column_range, is_rounding
from core.roles.transformers import Transformer

_DENSE = Accepts(missing=True)


@estimator
class Scaler(Transformer):
    """A subclass writes `_fit`, which can resume, and `_forward`."""

    copy: Annotated[bool, LOCAL] = True
    """If false, arrays of floats are overwritten with their result."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return _DENSE

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows; the result is that of one fit."""
        resume = self.__sklearn_is_fitted__()
        learn = partial(self._fit, resume=resume)
        return self._learn(learn, X, y, sample_weight, self._read_target, resume)

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """The scaled rows."""
        in_place = not (self.copy if copy is None else copy)
        return self._contain(self._apply(lambda X: self._forward(X, in_place), X), X)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Matrix:
        """Scaled rows, back in their first units."""
        in_place = not (self.copy if copy is None else copy)
        return self._apply(lambda X: self._forward.inverse()(X, in_place), X)

    def _fit(self, X: Matrix, y: Any, weights: Weights, resume: bool = False) -> None:
        raise NotImplementedError

    @derived
    def _forward(self) -> Rescaling:
        raise NotImplementedError


@estimator
class StandardScaler(Scaler):
    """Gives each column a mean of 0 and a variance of 1."""

    with_mean: bool = True
    """Whether to subtract the mean. Sparse data stays sparse only without."""
    with_std: bool = True
    """Whether to divide by the standard deviation."""

    mean_: Floats | None = fitted(OneOf(None, "columns"))
    """The mean of each column."""
    var_: Floats | None = fitted()
    """The variance of each column."""
    scale_: Floats | None = fitted(OneOf(None, "columns"))
    """The standard deviation of each column, or 1 for a constant one."""
    n_samples_seen_: Any = fitted()
    """The weight of the rows seen; one for each column if gaps make them differ."""
    _moments: Floats = fitted("4 1 columns")

    @property
    def accepts(self) -> Accepts:
        return _DENSE if self.with_mean else GAPPY

    def _fit(self, X: Matrix, y: Any, weights: Weights, resume: bool = False) -> None:
        moments = class_statistics(X, weights=weights, allow_nan=True)
        moments = ClassStatistics(self._moments).merged(moments) if resume else moments
        seen = moments.weight[0]
        mean = np.where(seen > 0, moments.mean[0], np.nan)
        variance = np.where(seen > 0, moments.variance[0], np.nan)

        self._moments = moments.cells
        self.n_samples_seen_ = seen[0] if np.ptp(seen) <= 1e-12 * seen[0] else seen.copy()
        self.mean_ = mean if self.with_mean or self.with_std else None
        self.var_ = variance if self.with_std else None
        self.scale_ = _unless_constant(np.sqrt(variance), mean) if self.with_std else None

    @derived
    def _forward(self) -> Rescaling:
        zeros = np.zeros(self.n_features_in_)
        mean = self.mean_ if self.with_mean and self.mean_ is not None else zeros
        return Rescaling(mean, zeros + 1 if self.scale_ is None else self.scale_)


@estimator
class MinMaxScaler(Scaler):
    """Maps the range of each column onto one interval."""

    feature_range: tuple[float, float] = field(default=(0, 1), kw_only=False)
    """The lower and the upper end of that interval."""
    clip: bool = False
    """Whether later values beyond the training range are cut to the interval."""

    data_min_: Floats = fitted("columns")
    """The least value of each column."""
    data_max_: Floats = fitted("columns")
    """The greatest value of each column."""
    data_range_: Floats = fitted("columns")
    """Their difference."""
    scale_: Floats = fitted(OneOf(None, "columns"))
    """The factor on each column."""
    min_: Floats = fitted()
    """What is added after that."""
    n_samples_seen_: int = fitted()
    """The number of rows seen."""
    _interval: tuple[float, float] = fitted((float, float))

    def check_params(self) -> None:
        super().check_params()
        low, high = self.feature_range
        if not 0 < high - low < np.inf:
            raise ParameterError(
                f"MinMaxScaler: feature_range must be finite and rising; got ({low}, {high})."
            )

    def _fit(self, X: Matrix, y: Any, weights: Weights, resume: bool = False) -> None:
        low, high = column_range(X, weights)
        rows = len(X) if weights is None else np.count_nonzero(weights)
        if resume:
            low, high = np.fmin(low, self.data_min_), np.fmax(high, self.data_max_)
            rows += self.n_samples_seen_
        with np.errstate(over="ignore"):
            require_finite(high - low, allow_nan=True)
        self.data_min_, self.data_max_, self.data_range_ = low, high, high - low
        self.n_samples_seen_ = int(rows)
        self._interval = (float(self.feature_range[0]), float(self.feature_range[1]))
        self.scale_ = (self.feature_range[1] - self.feature_range[0]) / self._span()
        self.min_ = self.feature_range[0] - low * self.scale_

    def _span(self) -> Floats:
        return _unless_constant(self.data_range_, self.data_min_)

    @derived
    def _forward(self) -> Rescaling:
        low, high = self._interval
        limits = (low, high) if self.clip else (-np.inf, np.inf)
        return Rescaling(self.data_min_, self._span(), low, high - low, limits)


def _unless_constant(spread: Floats, level: Array) -> Floats:
    """The spread, or 1 for a constant column."""
    return np.where(is_rounding(spread, level), 1.0, spread)
