"""What the kernel SVMs share: their parameters, their kernel and the options of their solver."""

import math
import warnings
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import LOCAL, NonNegative, Positive, estimator, fitted
from core.base.errors import ConvergenceWarning, InputError
from core.base.estimator import Estimator
from core.base.inputs import Accepts
from core.base.sklearn_protocol import recognisable
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.dual import SolverOptions
from core.numerics.finite import require_finite
from core.numerics.kernels.gram import GivenGram, Gram, KernelGram
from core.numerics.kernels.operands import Layout
from core.numerics.kernels.tiles import KINDS, Kernel
from core.numerics.statistics import class_statistics

_ROWS, _KERNEL_VALUES = Accepts(sparse=True), Accepts(pairwise=True)


@estimator
class KernelMachine(Estimator):
    """A model that is a weighted sum of kernels against some of its training rows."""

    kernel: Literal["linear", "poly", "rbf", "sigmoid", "precomputed"] | Callable[..., Any] = "rbf"
    """The kernel. With "precomputed", X holds each row's kernel against the training rows."""
    degree: Annotated[int, Ge(0), Le(1000)] = 3
    """The power of the polynomial kernel."""
    gamma: Literal["scale", "auto"] | NonNegative = "scale"
    """The kernel's rate. "auto" is 1 / columns, and "scale" divides that by the variance of X."""
    coef0: Annotated[float, Ge(-1e300), Le(1e300)] = 0.0
    """The constant inside the polynomial and sigmoid kernels."""
    shrinking: bool = True
    """Whether the solver sets settled rows aside for a while. It changes only the speed."""
    tol: Positive = 1e-3
    """The largest violation of optimality that is accepted."""
    cache_size: Positive = 200
    """The most memory, in MiB, that the solver holds kernel values in."""
    verbose: Annotated[bool | int, LOCAL] = False
    """Whether to print a summary of the fit."""
    max_iter: Annotated[int, Ge(-1)] = -1
    """The most solver steps for one problem, or -1 for no limit."""

    support_: Array = fitted()
    """The positions of the support vectors in the training data."""
    support_vectors_: Matrix = fitted()
    """Those rows; empty with a precomputed kernel."""
    n_support_: Array = fitted()
    """How many of them each class has."""
    dual_coef_: Matrix = fitted()
    """The signed weight of each support vector."""
    intercept_: Floats = fitted()
    """The constant of each decision function."""
    n_iter_: Array = fitted()
    """The solver steps that each problem took."""
    fit_status_: int = fitted()
    """0 if every problem was solved to `tol`, or else 1."""
    shape_fit_: tuple[int, int] = fitted()
    """The shape of the training data."""
    _kernel: Any = fitted()
    """The kernel as it was in `fit`: its name or function, gamma, coef0 and degree."""

    @property
    def accepts(self) -> Accepts:
        return _KERNEL_VALUES if self.kernel == "precomputed" else _ROWS

    def _prepare_kernel(self, X: Matrix, weights: Weights) -> tuple[Any, Gram, Floats]:
        """The settled kernel, its matrix on X, and what was subtracted from X to compute it."""
        kernel = (self.kernel, self._settle_gamma(X, weights), float(self.coef0), int(self.degree))
        if (compiled := compiled_kernel(kernel)) is None:
            matrix = call_kernel(self.kernel, X, X) if callable(self.kernel) else X
            return kernel, GivenGram(_check_kernel_matrix(matrix)), np.zeros(0)
        layout = Layout(compiled, X if weights is None else X[weights > 0])
        return kernel, KernelGram(layout, layout.rows(X)), layout.centre

    def _settle_gamma(self, X: Matrix, weights: Weights) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto" or self.kernel not in ("rbf", "poly", "sigmoid"):
            return float(1 / X.shape[1])
        columns = class_statistics(X, weights=weights)
        spread = columns.mean[0] - columns.mean[0, 0]
        with np.errstate(over="ignore"):
            variance = float(columns.variance.mean() + spread.var())
        gamma = float(1 / X.shape[1] / variance) if variance else 1.0
        require_finite(np.array([variance, gamma]))
        return gamma

    def _solver_options(self) -> SolverOptions:
        max_steps = math.inf if self.max_iter == -1 else min(self.max_iter, 2**62)
        memory = min(self.cache_size, 2**30) * 2**20
        return SolverOptions(float(self.tol), max_steps, memory, bool(self.shrinking))

    def _record(self, X: Matrix, support: Indices, steps: Indices, converged: bool) -> None:
        """Set what does not depend on the kind of machine, and warn if a problem is unsolved."""
        if self.verbose:
            print(f"{steps.size} problem(s), {steps.sum()} steps, {support.size} support vectors")
        self.support_ = support.astype(np.int32)
        kept = np.empty((0, 0)) if self.kernel == "precomputed" else X[support]
        self.support_vectors_ = kept.astype(np.float64, copy=False)
        self.n_iter_ = steps
        self.shape_fit_ = X.shape
        self.fit_status_ = int(not converged)
        if self.fit_status_:
            limited = self.max_iter in self.n_iter_
            cause = f"max_iter={self.max_iter} was reached" if limited else "rounding stopped it"
            message = (
                f"The solver did not reach tol={self.tol}: {cause}. Scaling the columns helps."
            )
            warnings.warn(message, recognisable(ConvergenceWarning), stacklevel=5)


def compiled_kernel(kernel: Any) -> Kernel | None:
    """A settled kernel as the tile routine takes it, or None if the caller computes it."""
    name, *settings = kernel
    return Kernel(KINDS[name], *settings) if isinstance(name, str) and name in KINDS else None


def call_kernel(function: Callable[..., Any], A: Matrix, B: Matrix) -> Floats:
    """A caller's kernel function, with its result checked."""
    values = np.ascontiguousarray(to_dense(function(A, B)), np.float64)
    if values.shape != (wanted := (A.shape[0], B.shape[0])):
        raise InputError(f"The kernel function returned the shape {values.shape}, not {wanted}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel function returned NaN or an infinity.")
    return values


def _check_kernel_matrix(matrix: Array) -> Floats:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"A precomputed kernel must be square, but has the shape {matrix.shape}.")
    matrix = np.ascontiguousarray(matrix, np.float64)
    # The solver can cycle for ever on an asymmetric matrix. One probe finds that in two passes.
    probe = np.random.default_rng(0).random(len(matrix))
    left, right = probe @ matrix, matrix @ probe
    if np.abs(left - right).max() > 1e-4 * (np.abs(left).max() + np.abs(matrix.diagonal()).max()):
        raise InputError("A precomputed kernel must be symmetric.")
    return matrix
