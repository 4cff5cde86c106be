"""Kernel ridge regression."""

import warnings
from collections.abc import Sequence
from dataclasses import field

import numpy as np

from core.base import progress
from core.base.declaration import Finite, NonNegative, derived, estimator, fitted
from core.base.forms import Like, OneOf, Sizes
from core.base.memory import require_square_fits
from core.base.targets import Weights, weighted_rows
from core.numerics import ridge
from core.numerics.arrays import Array, Floats, Indices, Matrix, rows_of, stored_values, to_dense
from core.numerics.columns import copied
from core.numerics.finite import require_finite
from core.numerics.products import Multiplier, dot
from core.pairwise.model import Degree, PairwiseKernel, PairwiseModel, Product
from core.roles.predictors import Regressor, given_alphas

_MOST_FACTORINGS = 8  # one eigendecomposition serves any alpha, at about this many times the cost
_MOST_DENSE_CELLS = 2**25


@estimator
class KernelRidge(PairwiseModel, Regressor):
    """Ridge regression in the feature space of a kernel, for one target or several."""

    alpha: NonNegative | Sequence[NonNegative] = field(default=1, kw_only=False)
    """The strength of the penalty: one for all targets, or one for each."""
    kernel: PairwiseKernel = "linear"
    """The kernel. With "precomputed", X holds each row's kernel against the training rows."""
    gamma: NonNegative | None = None
    """The kernel's rate. By default 1 / columns, or 1 for chi2."""
    degree: Degree = 3
    """The power of the polynomial kernel."""
    coef0: Finite = 1
    """The constant inside the polynomial and sigmoid kernels."""
    fit_intercept: bool = False
    """Whether to add a constant that is not penalised, so that y need not be centred."""

    dual_coef_: Array = fitted(OneOf(Like("rows"), Like("rows targets")))
    """The weight of each training row, with a column for each target if y has columns."""
    intercept_: Floats = fitted(OneOf(float, Like("targets")))
    """The constant for each target; 0 without `fit_intercept`."""
    X_fit_: Matrix = fitted(Like("* *"))
    """The training rows; empty with a precomputed kernel."""
    _dual: Floats = fitted("rows targets")
    """`dual_coef_` in doubles, which the sums need whatever the type of the data."""
    _primal: Floats | None = fitted(OneOf(None, "columns targets"))

    @property
    def takes_several_targets(self) -> bool:
        return True

    def check_room(self, rows: int, room: float | None = None) -> None:
        require_square_fits(0 if self.kernel == "linear" else rows, room=room)

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        rows, own = weighted_rows(len(y), weights)
        Y = y.reshape(len(y), -1)[rows]
        alphas = given_alphas(self, Y.shape[1])
        self._settle_kernel(X)
        with np.errstate(over="ignore", invalid="ignore"):
            solution = self._solve(X, rows, Y, alphas, own)
            self._dual, self._primal = np.zeros((len(y), Y.shape[1])), solution.primal
            self._dual[rows] = solution.dual
            self.dual_coef_ = self._dual.reshape(y.shape).astype(X.dtype, copy=False)
        require_finite(self.dual_coef_)
        if solution.singular:
            message = (
                "The kernel matrix is singular, so this is the least-squares fit. Raise alpha."
            )
            warnings.warn(message, stacklevel=4)
        self.intercept_ = solution.intercept if y.ndim == 2 else solution.intercept[0]
        self.X_fit_ = np.empty((0, 0)) if self.kernel == "precomputed" else copied(X)

    def _solve(
        self, X: Matrix, rows: Indices, Y: Floats, alphas: Floats, weights: Floats
    ) -> ridge.RidgeSolution:
        rest = (weights, bool(self.fit_intercept))
        if self.kernel == "linear":
            if _rows_serve_better(X, rows.size, alphas.min() / weights.max()):
                return ridge.by_rows(to_dense(X[rows]).astype(float, copy=False), Y, alphas, *rest)
            require_square_fits(rows.size)
        dual, intercept = np.empty_like(Y), np.empty(Y.shape[1])
        distinct = np.unique(alphas)
        for turn, alpha in enumerate(distinct):
            progress.listener()(turn / distinct.size)
            same, found = alphas == alpha, None
            for definite in (True, False) if distinct.size <= _MOST_FACTORINGS else ():
                found = found or ridge.by_factoring(
                    self._upper_triangle(X, rows), Y[:, same], alpha, *rest, definite
                )
            if found is None:
                require_square_fits(rows.size, copies=3)
                return ridge.by_eigenvalues(self._upper_triangle(X, rows), Y, alphas, *rest)
            dual[:, same], intercept[same] = found.dual, found.intercept
        return ridge.RidgeSolution(dual, intercept)

    @derived
    def _sums(self) -> Product:
        if self._primal is not None:
            return Multiplier(self._primal)
        rows = np.flatnonzero(self._dual.any(axis=1)) if self._dual.any() else np.arange(1)
        basis = rows_of(self.X_fit_, rows) if self.X_fit_.shape[0] else self.X_fit_
        return self._product(basis, rows, self._dual[rows])

    def _predict(self, X: Matrix) -> Array:
        values = self._sums(X, np.float64) + self.intercept_
        kind = np.float32 if X.dtype == self.dual_coef_.dtype == np.float32 else np.float64
        return (values if self.dual_coef_.ndim == 2 else values[:, 0]).astype(kind, copy=False)

    def _is_sound(self, sizes: Sizes) -> bool:
        needed = self._primal is None and self.kernel != "precomputed"
        whole = self.X_fit_.shape == (sizes["rows"], sizes["columns"])
        return super()._is_sound(sizes) and (whole or not needed)


def _rows_serve_better(X: Matrix, rows: int, penalty: float) -> bool:
    """Whether factoring X is quicker than its kernel matrix, or that would drown the penalty."""
    if X.shape[1] <= rows / 6:
        return (
            isinstance(X, np.ndarray)
            or 4 * X.shape[1] <= rows / 6
            or rows * X.shape[1] <= _MOST_DENSE_CELLS
        )
    values = stored_values(X).ravel("K")
    return bool(dot(values, values) > 1e8 * penalty) and rows * X.shape[1] <= max(
        values.size, _MOST_DENSE_CELLS
    )
