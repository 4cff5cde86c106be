"""The sample covariance, and three ways to shrink it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Ge

from core.base.declaration import Fraction, derived_late, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.memory import require_columns_fit
from core.base.targets import Weights, read_weights, weighted_rows
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.finite import require_finite
from core.numerics.products import Multiplier
from core.numerics.shrinkage import ledoit_wolf_share, oracle_share, shrunk
from core.numerics.spreads import (
    Spread,
    Whitening,
    centre_and_root,
    covariance_root,
    fourth_moment,
    joined,
    whiten,
)
from core.numerics.threads import map_ranges

_ROUNDING = 3e-7


@estimator
class EmpiricalCovariance(Estimator):
    """The covariance of the columns, divided by the number of rows."""

    store_precision: bool = True
    """Whether to keep the inverse too."""
    assume_centered: bool = False
    """Whether to take each column's mean to be 0."""

    location_: Array = fitted()
    """The mean of each column."""
    covariance_: Array = fitted()
    """The estimate."""
    precision_: Array | None = fitted()
    """Its inverse, on the directions that have any spread; None without `store_precision`."""
    _estimate: tuple[Floats, Floats] = fitted(("columns", "columns columns"))
    """The location and the covariance in doubles."""

    _role = "covariance"
    _checks_values = True
    needs_fourth_moments: ClassVar[bool] = False

    def get_precision(self) -> Array:
        """The inverse of the covariance."""
        self._require_fitted()
        return self._inverse() if self.precision_ is None else self.precision_

    def mahalanobis(self, X: Any) -> Array:
        """Each row's squared distance from the location, in units of the covariance."""
        return self._apply(lambda X: self._distances(X).astype(X.dtype, copy=False), X)

    def score(self, X_test: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows under the Gaussian; minus infinity if it is singular."""
        distances = self._apply(self._distances, X_test)
        mean = np.average(distances, weights=read_weights(sample_weight, distances.size))
        (width, rank), logarithm = self._whitening.matrix.shape, self._whitening.log_determinant
        return (
            -(mean + logarithm + width * math.log(2 * math.pi)) / 2 if rank == width else -math.inf
        )

    def error_norm(
        self,
        comp_cov: Any,
        norm: Literal["frobenius", "spectral"] = "frobenius",
        scaling: bool = True,
        squared: bool = True,
    ) -> float:
        """The squared distance to another covariance; with `scaling`, for each column."""
        self._require_fitted()
        if norm not in ("frobenius", "spectral"):
            raise ParameterError(f"norm must be 'frobenius' or 'spectral'; got {norm!r}.")
        if np.shape(comp_cov) != self.covariance_.shape:
            raise InputError(f"comp_cov must have the shape {self.covariance_.shape}.")
        length = np.linalg.norm(comp_cov - self.covariance_, "fro" if norm == "frobenius" else 2)
        error = float(length) ** 2 / (len(self.covariance_) if scaling else 1)
        return error if squared else math.sqrt(error)

    def from_spread(self, spread: Spread, mean: Floats, count: float) -> tuple[Floats, float]:
        """The estimate, and its shrinkage, for rows of this spread, mean and total weight."""
        if self.assume_centered:
            spread = joined([spread], mean[np.newaxis], np.array([count]))
        return self._shrunk(
            spread.root, lambda unit: spread.fourth(np.full_like(mean, unit)), count
        )

    def _shrunk(
        self, root: Floats, fourth: Callable[[float], float], count: float
    ) -> tuple[Floats, float]:
        """The share is found in the data's own unit, where no fourth power leaves the doubles."""
        sample = root.T @ root / count
        variance = float(sample.diagonal().max()) or 1.0
        moment = fourth(variance**0.5) if self.needs_fourth_moments else 0.0
        share = self._share(sample / variance, moment, count)
        return shrunk(sample, share), share

    def _share(self, sample: Floats, fourth: float, count: float) -> float:
        return 0.0

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        require_columns_fit(X.shape[1], copies=5)
        rows, own = weighted_rows(len(X), weights)
        centre, root = centre_and_root(X, rows, own, not self.assume_centered, 1.0)
        fourth = partial(fourth_moment, X, rows, own, centre)
        covariance, share = self._shrunk(root, fourth, float(own.sum()))
        require_finite(covariance)
        self._estimate = (centre, covariance)
        self.location_, self.covariance_ = (
            part.astype(X.dtype, copy=False) for part in self._estimate
        )
        self._note_share(share)
        self.precision_ = self._inverse() if self.store_precision else None

    def _note_share(self, share: float) -> None:
        pass

    @derived_late
    def _whitening(self) -> Whitening:
        return whiten(covariance_root(self._estimate[1]), _ROUNDING)

    @derived_late
    def _whitened(self) -> Multiplier:
        return Multiplier(self._whitening.matrix, centre=self._estimate[0])

    def _inverse(self) -> Array:
        matrix = self._whitening.matrix
        return (matrix @ matrix.T).astype(self.covariance_.dtype, copy=False)

    def _distances(self, X: Matrix) -> Floats:
        product, distances = self._whitened, np.empty(len(X))

        def part(start: int, stop: int) -> None:
            require_finite(X[start:stop])
            product.fill(X, start, whitened := np.empty((stop - start, product.width)))
            require_finite(whitened)
            np.einsum("ij,ij->i", whitened, whitened, out=distances[start:stop])

        map_ranges(part, len(X), 2 * product.cost(X), longest=max(2**17 // X.shape[1], 48))
        return distances


@estimator
class ShrunkCovariance(EmpiricalCovariance):
    """The sample covariance, pulled by a fixed share towards equal, uncorrelated columns."""

    shrinkage: Fraction = 0.1
    """That share."""

    def _share(self, sample: Floats, fourth: float, count: float) -> float:
        return float(self.shrinkage)


@estimator
class ChosenShrinkage(EmpiricalCovariance):
    """Chooses the share from the data."""

    shrinkage_: float = fitted()
    """The share by which it is pulled towards equal, uncorrelated columns."""

    def _note_share(self, share: float) -> None:
        self.shrinkage_ = share


@estimator
class LedoitWolf(ChosenShrinkage):
    """The sample covariance, shrunk by the share that has the least expected error."""

    block_size: Annotated[int, Ge(1)] = 1000
    """Accepted for compatibility: it changes no result."""

    needs_fourth_moments = True

    def _share(self, sample: Floats, fourth: float, count: float) -> float:
        return ledoit_wolf_share(sample, fourth, count)


@estimator
class OAS(ChosenShrinkage):
    """The sample covariance, shrunk by the share that suits Gaussian rows best."""

    def _share(self, sample: Floats, fourth: float, count: float) -> float:
        return oracle_share(sample, count)
