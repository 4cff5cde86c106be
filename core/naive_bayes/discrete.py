"""The base of naive Bayes on counts: smoothing and priors."""

import warnings
from collections.abc import Sequence

import numpy as np

from core.base.declaration import NonNegative, estimator, fitted
from core.base.errors import ParameterError
from core.base.targets import Labels, Weights
from core.naive_bayes.base import NaiveBayes
from core.numerics.arrays import Floats, Matrix
from core.numerics.finite import require_finite
from core.roles.predictors import given_priors

_LEAST_ALPHA = 1e-10


@estimator
class DiscreteNB(NaiveBayes):
    """A subclass writes `_count`."""

    alpha: NonNegative | Sequence[NonNegative] = 1.0
    """What is added to every count: one number, or one for each column."""
    force_alpha: bool = True
    """If false, an alpha below 1e-10 is raised to that."""
    fit_prior: bool = True
    """Whether a class's prior is its share of the rows. If not, all are equal."""
    class_prior: Sequence[NonNegative] | None = None
    """The prior of each class, in the order of the sorted labels, instead."""

    class_log_prior_: Floats = fitted("classes")
    """The logarithm of each class's prior."""

    def _count(self, X: Matrix, y: Labels, weights: Weights, resume: bool, alpha: Floats) -> None:
        """Add the rows to the counts, and set the probabilities with an alpha for each column."""
        raise NotImplementedError

    def _absorb(self, X: Matrix, y: Labels, weights: Weights, resume: bool) -> None:
        counts = y.totals(weights) + (self.class_count_ if resume else 0)
        priors = given_priors(self, "class_prior", len(counts))
        if priors is None:
            priors = (
                counts / counts.sum() if self.fit_prior else np.full(len(counts), 1 / len(counts))
            )
        self.classes_, self.class_count_ = y.classes, counts
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            self.class_log_prior_ = np.log(priors)
            self._count(X, y, weights, resume, self._smoothing(X.shape[1]))

    def _smoothing(self, width: int) -> Floats:
        alpha = np.array(self.alpha, float)
        if alpha.ndim and alpha.size != width:
            raise ParameterError(
                f"{type(self).__name__}: alpha has {alpha.size} values for {width} columns."
            )
        if not self.force_alpha and alpha.min() < _LEAST_ALPHA:
            warnings.warn(
                f"alpha is raised to {_LEAST_ALPHA}, as force_alpha is false.", stacklevel=6
            )
            alpha = np.maximum(alpha, _LEAST_ALPHA)
        return np.full(width, alpha)


def log_shares(counts: Floats, totals: Floats, choices: Floats | int) -> Floats:
    """The log of each count's share of its total; of a total of 0, an equal one of `choices`."""
    require_finite(totals)
    logs: Floats = np.log(counts)
    logs -= np.log(totals)
    return logs if totals.all() else np.where(totals > 0, logs, -np.log(choices))


def apart_from_zeros(logs: Floats, totals: Floats) -> Floats:
    """Logarithms with a row for each class, as the two halves that `rule_out` takes."""
    zeros = logs == -np.inf
    return np.concatenate((np.where(zeros, -np.log(np.maximum(totals, 5e-324)), logs), zeros))
