"""Naive Bayes for columns of measurements."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from core.base.declaration import NonNegative, derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.table import listed
from core.base.targets import Labels, Weights, read_labels, read_labels_among
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.finite import require_finite
from core.numerics.gaussians import JOINT, LOG_POSTERIOR, POSTERIOR, DiagonalGaussians
from core.numerics.statistics import ClassStatistics, class_statistics, is_rounding
from core.roles.predictors import Classifier


@estimator
class GaussianNB(Classifier):
    """Takes each column to be normally distributed within a class, and independent of the rest."""

    priors: Sequence[NonNegative] | None = None
    """The probability of each class, in the order of the sorted labels. By default, its share."""
    var_smoothing: NonNegative | None = None
    """Adds this fraction of the widest column's variance to every variance. By default each
    column gets 1e-9 of its own."""

    class_count_: Array = fitted()
    """The weight of each class."""
    class_prior_: Array = fitted()
    """The probability of each class."""
    theta_: Array = fitted()
    """The mean of each column in each class."""
    var_: Array = fitted()
    """The smoothed variance of each column in each class."""
    epsilon_: Any = fitted()
    """What was added to the variances: a value for each column by default, or else one for all."""
    _moments: Floats = fitted()

    _checks_values = True

    def check_params(self) -> None:
        super().check_params()
        if self.priors is not None and not np.isclose(total := sum(self.priors), 1):
            raise ParameterError(f"GaussianNB: priors must sum to 1, not {total}.")

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows; the result is that of one fit. The first call names all classes."""
        resume = self.__sklearn_is_fitted__()
        if classes is None and not resume:
            raise InputError("The first call to partial_fit must be given all the classes.")
        known = self.classes_ if classes is None else read_labels(classes, len(classes)).classes
        if resume and known.tolist() != self.classes_.tolist():
            raise InputError(f"classes must stay {listed(self.classes_)}; got {listed(known)}.")
        learn = partial(self._fit, earlier=ClassStatistics(self._moments) if resume else None)
        return self._learn(learn, X, y, sample_weight, partial(read_labels_among, known), resume)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""
        return self._apply(lambda X: self._model.scores(X, POSTERIOR), X)

    def predict_log_proba(self, X: Any) -> Array:
        """The log probability of each class."""
        return self._apply(lambda X: self._model.scores(X, LOG_POSTERIOR), X)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """The log density of the row and each class together."""
        return self._apply(lambda X: self._model.scores(X, JOINT), X)

    def _fit(
        self, X: Matrix, y: Labels, weights: Weights, earlier: ClassStatistics | None = None
    ) -> None:
        if self.priors is not None and len(self.priors) != len(y.classes):
            raise ParameterError(
                f"GaussianNB: there are {len(self.priors)} priors for {len(y.classes)} classes."
            )
        moments = class_statistics(X, y.codes, len(y.classes), weights)
        moments = moments if earlier is None else earlier.merged(moments)
        overall = moments.pooled().variance[0]
        require_finite(overall)
        counts = moments.weight[:, 0]

        self.classes_, self._moments = y.classes, moments.cells
        smoothing = self.var_smoothing
        self.epsilon_ = 1e-9 * overall if smoothing is None else smoothing * overall.max()
        self.class_count_ = counts.copy()
        self.class_prior_ = (
            counts / counts.sum() if self.priors is None else np.array(self.priors, float)
        )
        self.theta_ = moments.mean.astype(X.dtype, copy=False)
        self.var_ = (moments.variance + self.epsilon_).astype(X.dtype, copy=False)

    @derived
    def _model(self) -> DiagonalGaussians:
        moments = ClassStatistics(self._moments)
        pooled = moments.pooled()
        overall = pooled.variance
        # Without smoothing, a column that is constant in one class only is a very narrow peak.
        variances = np.maximum(moments.variance + self.epsilon_, 1e-32 * overall)
        if np.ndim(self.epsilon_):
            variances *= ~is_rounding(np.sqrt(overall), pooled.mean)
        return DiagonalGaussians(
            moments.mean, variances, self.class_prior_ * (self.class_count_ > 0)
        )

    def _predict(self, X: Matrix) -> Indices:
        return self._model.winners(X)
