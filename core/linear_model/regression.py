"""Linear regression with a penalty on the weights."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge

from core.base import progress
from core.base.declaration import Fraction, NonNegative, derived, estimator, fitted
from core.base.errors import InputError
from core.base.inputs import SPARSE, Accepts
from core.base.memory import require_columns_fit
from core.base.randomness import Seed
from core.base.sklearn_protocol import warn_unconverged
from core.base.targets import Weights, weighted_rows
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.columns import shift_full_columns
from core.numerics.finite import require_finite
from core.numerics.least_squares import Squares, non_negative, shrunken
from core.numerics.linear.elastic import ElasticNetSolver, Penalty
from core.numerics.linear.errors import SparseSquares
from core.numerics.linear.solutions import Stop
from core.numerics.products import Multiplier
from core.numerics.statistics import class_statistics
from core.numerics.stepwise import RidgeLine
from core.roles.predictors import Regressor, given_alphas
from core.roles.summaries import Stepper, Summarised

_FEW_CELLS = 2**20  # up to which a sparse matrix is solved sooner as a dense one
_FEW_COLUMNS = 100  # up to which the rows are worth reducing first
_SWEPT_COLUMNS = 250  # the same for a tall table, if each sweep would read it from memory


@estimator
class LinearRegressor(Regressor):
    """Predicts a weighted sum of the columns, for one target or several."""

    fit_intercept: bool = True
    """Whether to add a constant, which is not penalised."""
    copy_X: bool = True
    """Accepted for compatibility: X is never changed."""
    tol: NonNegative = 1e-4
    """The error that an iteration may leave, relative to the spread of y."""
    positive: bool = False
    """Whether to keep every weight at 0 or above."""
    random_state: Seed = None
    """Accepted for compatibility: the result depends on no random numbers."""

    coef_: Array = fitted()
    """The weight of each column; with several targets, a row of them for each."""
    intercept_: Any = fitted()
    """The constant for each target."""
    n_iter_: Any = fitted()
    """The steps that each target took, or None if it was solved directly."""
    _rule: tuple[Floats, Floats] = fitted(("columns targets", "targets"))
    """The weights and constants in doubles, whatever the type of the data."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return SPARSE

    @property
    def takes_several_targets(self) -> bool:
        return True

    def _weighed(self, X: Matrix, y: Floats, weights: Weights) -> tuple[Matrix, Floats, Floats]:
        """The rows that have weight, their targets as columns, and their weights."""
        rows, own = weighted_rows(len(y), weights)
        if rows.size < len(y):
            X, y = X[rows], y[rows]
        return X, y.reshape(rows.size, -1), own

    def _set_rule(self, weights: Floats, levels: Floats, flat: bool, kind: Any) -> None:
        """From a column of weights for each target. `flat` says that y had no columns."""
        require_finite(weights)
        self._rule = (weights, levels)
        self.coef_ = (weights[:, 0] if levels.size == 1 else weights.T).astype(kind, order="C")
        self.intercept_ = (
            (levels[0] if flat else levels).astype(kind) if self.fit_intercept else 0.0
        )

    @derived
    def _product(self) -> Multiplier:
        return Multiplier(*self._rule)

    def _predict(self, X: Matrix) -> Array:
        values = self._product(X, np.result_type(X.dtype, self.coef_.dtype))
        return values[:, 0] if self.coef_.ndim == 1 else values

    def _warn_unless(self, converged: bool, max_iter: int) -> None:
        if not converged:
            warn_unconverged(
                f"The solver did not reach tol={self.tol}: max_iter={max_iter} was reached."
            )


class _Problem(NamedTuple):
    squares: Squares
    flat: bool

    def of_columns(self, columns: Indices) -> "_Problem":
        return self._replace(squares=self.squares.of_columns(columns))


@estimator
class Ridge(LinearRegressor, Summarised):
    """Least squares, with a penalty on the squares of the weights."""

    alpha: NonNegative | Sequence[NonNegative] = field(default=1.0, kw_only=False)
    """The strength of the penalty: for all targets, or for each. 0 is plain least squares."""
    max_iter: Annotated[int, Ge(1)] | None = None
    """The most steps on large sparse data; by default 5000. Other data is solved directly."""
    solver: Literal["auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"] = "auto"
    """Accepted for compatibility: the solver follows the data."""

    solver_: str = fitted()
    """How it was solved: "cholesky", or on large sparse data "sparse_cg"."""

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        cells = X.shape[0] * X.shape[1]
        exact = self.positive or not np.all(self.alpha)
        if isinstance(X, np.ndarray) or cells <= max(3 * X.nnz, _FEW_CELLS * (64 if exact else 1)):
            self._adopt(
                self._statistics(to_dense(X), y, weights, X.shape[1] <= _FEW_COLUMNS), X.dtype
            )
        elif self.positive:
            raise InputError("Ridge takes large sparse data only without positive; use ElasticNet.")
        else:
            self._iterate(*self._weighed(X, y, weights), y.ndim == 1)

    def _statistics(self, X: Matrix, y: Floats, weights: Weights, fewest: bool = True) -> _Problem:
        require_columns_fit(X.shape[1] if self.positive else min(X.shape), copies=5)
        make = Squares.reduced if fewest and len(X) > X.shape[1] else Squares.of
        squares = make(*self._weighed(X, y, weights), bool(self.fit_intercept))
        return _Problem(squares, y.ndim == 1)

    def _adopt(self, statistics: _Problem, kind: Any) -> None:
        rows, targets, centre, level = statistics.squares
        alphas, weights = given_alphas(self, level.size), np.empty((centre.size, level.size))
        solve = non_negative if self.positive else shrunken
        for alpha in set(alphas.tolist()):
            weights[:, alphas == alpha] = solve(rows, targets[:, alphas == alpha], alpha)
        self._set_rule(weights, level - centre @ weights, statistics.flat, kind)
        self.n_iter_, self.solver_ = None, "cholesky"

    def _stepper(self, statistics: _Problem) -> Stepper | None:
        plain = statistics.flat and not self.positive
        return RidgeLine(statistics.squares, float(given_alphas(self, 1)[0])) if plain else None

    def _iterate(self, X: Matrix, Y: Floats, weights: Floats, flat: bool) -> None:
        problem, most = (
            SparseSquares(X, weights, bool(self.fit_intercept)),
            min(self.max_iter or 5000, 2**62),
        )
        stop = Stop(max(float(self.tol), 1e-12), most, progress.listener())
        alphas = given_alphas(self, Y.shape[1])
        found = [problem.solve(y, alpha, stop) for y, alpha in zip(Y.T, alphas, strict=True)]
        coefficients, constants, steps, converged = zip(*found, strict=True)
        self._set_rule(np.vstack(coefficients).T, np.hstack(constants), flat, X.dtype)
        self.n_iter_, self.solver_ = np.array(steps), "sparse_cg"
        self._warn_unless(all(converged), most)


@estimator
class SparseRegressor(LinearRegressor):
    """Has a penalty on the sizes of the weights, which leaves many of them at 0."""

    alpha: NonNegative = field(default=1.0, kw_only=False)
    """The strength of the penalty, against half the mean squared error."""
    max_iter: Annotated[int, Ge(1)] = 1000
    """The most sweeps over the columns."""
    precompute: bool = False
    """Accepted for compatibility: the solver follows the data."""
    selection: Literal["cyclic", "random"] = "cyclic"
    """Accepted for compatibility: the order of the columns does not change the solution."""

    dual_gap_: Any = fitted()
    """For each target, a bound on how far the objective is above its least."""

    l1_ratio = 1.0

    @property
    def sparse_coef_(self) -> Matrix:
        """`coef_` as a sparse matrix."""
        return sp.csr_matrix(np.atleast_2d(self.coef_))

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        X, Y, own = self._weighed(X, y, weights)
        own /= own.sum()
        alpha, share = float(self.alpha), float(self.l1_ratio)
        penalty = Penalty(alpha * share, alpha * (1 - share), bool(self.positive))
        (columns, targets, centre, level), offsets = self._columns(X, Y, own)
        solver, most = ElasticNetSolver(columns, offsets, penalty), min(int(self.max_iter), 2**62)
        found = [
            solver.solve(target, Stop(float(self.tol), most, note))
            for target, note in zip(targets.T, progress.listeners(level.size), strict=True)
        ]
        coefficients, gaps, sweeps, converged = zip(*found, strict=True)
        matrix, one = np.column_stack(coefficients), level.size == 1
        self._set_rule(matrix, level - centre @ matrix, y.ndim == 1, X.dtype)
        self.n_iter_, self.dual_gap_ = (
            (sweeps[0], gaps[0]) if one else (list(sweeps), np.array(gaps))
        )
        self._warn_unless(all(converged), most)

    def _columns(self, X: Matrix, Y: Floats, shares: Floats) -> tuple[Squares, Floats]:
        """The problem with its columns as rows, and their offsets, as the solver takes them."""
        intercept = bool(self.fit_intercept)
        if isinstance(X, np.ndarray):
            if X.shape[1] <= max(min(_FEW_COLUMNS, len(X) - 1), min(_SWEPT_COLUMNS, len(X) // 20)):
                found = Squares.reduced(X, Y, shares, intercept)
            else:
                found = Squares.of(X, Y, shares, intercept, "F")
            return found._replace(rows=np.ascontiguousarray(found.rows.T)), 0 * found.centre
        centre, level = (class_statistics(Z, weights=shares).mean[0] * intercept for Z in (X, Y))
        X, shifted = shift_full_columns(X, centre)
        columns, roots = X.T.tocsr().astype(np.float64), np.sqrt(shares)
        columns.data *= roots[columns.indices]
        return Squares(columns, (Y - level) * roots[:, np.newaxis], centre, level), centre - shifted


@estimator
class Lasso(SparseRegressor):
    """Least squares, with a penalty on the sizes of the weights that leaves many of them at 0."""


@estimator
class ElasticNet(SparseRegressor):
    """Least squares with both penalties, so that correlated columns are kept together."""

    l1_ratio: Fraction = 0.5
    """The share of the penalty that is on the weights' sizes; the rest is on half their squares."""
