"""Naive Bayes for columns of measurements."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from core.base.declaration import NonNegative, derived, estimator, fitted
from core.base.errors import ParameterError
from core.base.estimator import clone
from core.base.forms import Like, OneOf
from core.base.inputs import Accepts
from core.base.targets import Labels, Weights
from core.naive_bayes.base import NaiveBayes
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.devices import float_type, to_host
from core.numerics.finite import require_finite
from core.numerics.gaussians import DiagonalGaussians
from core.numerics.statistics import ClassStatistics, class_statistics, is_rounding
from core.numerics.stepwise import Covariance, GaussianClasses
from core.roles.predictors import given_priors
from core.roles.summaries import Stepper, Summarised

_ANY_ARRAY = Accepts(device=True)


class _Classes(NamedTuple):
    labels: Array
    moments: ClassStatistics

    def of_columns(self, columns: Indices) -> "_Classes":
        return self._replace(moments=self.moments.of_columns(columns))


@estimator
class GaussianNB(NaiveBayes, Summarised):
    """Takes each column to be normally distributed within a class, and independent of the rest."""

    priors: Sequence[NonNegative] | None = None
    """The probability of each class, in the order of the sorted labels. By default, its share."""
    var_smoothing: NonNegative | None = None
    """Adds this fraction of the widest column's variance to every variance. By default each
    column gets 1e-9 of its own."""

    class_prior_: Array = fitted(Like("classes"))
    """The probability of each class."""
    theta_: Array = fitted()
    """The mean of each column in each class."""
    var_: Array = fitted()
    """The smoothed variance of each column in each class."""
    epsilon_: Any = fitted(OneOf(float, Like("columns")))
    """What was added to the variances: a value for each column by default, or else one for all."""
    _moments: Floats = fitted("4 classes columns")

    _checks_values = True

    def check_params(self) -> None:
        super().check_params()
        if self.priors is not None and not np.isclose(total := sum(self.priors), 1):
            raise ParameterError(f"GaussianNB: priors must sum to 1, not {total}.")

    @property
    def accepts(self) -> Accepts:
        return _ANY_ARRAY

    def _absorb(self, X: Matrix, y: Labels, weights: Weights, resume: bool) -> None:
        labels, moments = self._statistics(X, y, weights)
        moments = ClassStatistics(self._moments).merged(moments) if resume else moments
        self._adopt(_Classes(labels, moments), float_type(X))

    def _statistics(self, X: Matrix, y: Labels, weights: Weights) -> _Classes:
        return _Classes(y.classes, class_statistics(X, y.codes, len(y.classes), weights))

    def _stepper(self, statistics: _Classes) -> Stepper | None:
        if self.var_smoothing:
            return None  # it then depends on the widest of the columns that are taken
        whole = clone(self)
        whole._adopt(statistics, np.float64)
        no_rows = np.empty((0, whole.theta_.shape[1]))
        with np.errstate(divide="ignore"):
            levels = np.log(whole.class_prior_)
        return GaussianClasses(
            whole.theta_, [Covariance(no_rows, own) for own in whole._variances()], levels
        )

    def _adopt(self, statistics: _Classes, kind: Any) -> None:
        labels, moments = statistics
        priors, overall = given_priors(self, "priors", len(labels)), moments.pooled().variance[0]
        require_finite(overall)
        counts = moments.weight[:, 0]

        self.classes_, self._moments = labels, moments.cells
        smoothing = self.var_smoothing
        self.epsilon_ = 1e-9 * overall if smoothing is None else smoothing * overall.max()
        self.class_count_ = counts.copy()
        self.class_prior_ = counts / counts.sum() if priors is None else priors
        self.theta_ = moments.mean.astype(kind, copy=False)
        self.var_ = (moments.variance + self.epsilon_).astype(kind, copy=False)

    def _variances(self) -> Floats:
        """Those that the densities have, where 0 leaves a column out."""
        moments = ClassStatistics(self._moments)
        pooled = moments.pooled()
        overall, epsilon = pooled.variance, to_host(self.epsilon_)
        # Without smoothing, a column that is constant in one class only is a very narrow peak.
        variances: Floats = np.maximum(moments.variance + epsilon, 1e-32 * overall)
        if np.ndim(epsilon):
            variances *= ~is_rounding(np.sqrt(overall), pooled.mean)
        return variances

    @derived
    def _model(self) -> DiagonalGaussians:
        moments = ClassStatistics(self._moments)
        priors = to_host(self.class_prior_) * (moments.weight[:, 0] > 0)
        return DiagonalGaussians(moments.mean, self._variances(), priors)
