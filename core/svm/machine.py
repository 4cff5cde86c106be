"""What the kernel SVMs share: their parameters, their kernel and the options of their solver."""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import (
    Finite,
    NonNegative,
    Positive,
    Verbose,
    derived,
    estimator,
    fitted,
)
from core.base.estimator import Estimator
from core.base.forms import Like, Places, Sizes
from core.base.inputs import SPARSE, Accepts
from core.base.memory import require_square_fits
from core.base.sklearn_protocol import warn_unconverged
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.dual import SolverOptions
from core.numerics.kernels.gram import GivenGram, Gram, KernelGram
from core.numerics.kernels.operands import Layout
from core.numerics.kernels.square import deep_square, is_deep
from core.pairwise.kernels import call_kernel, check_kernel_matrix, compiled_kernel, scaled_gamma
from core.svm.decision import Decision, SupportSet

_KERNEL_VALUES = Accepts(pairwise=True)


@estimator
class KernelMachine(Estimator):
    """A model that is a weighted sum of kernels against some of its training rows."""

    kernel: Literal["linear", "poly", "rbf", "sigmoid", "precomputed"] | Callable[..., Any] = "rbf"
    """The kernel. With "precomputed", X holds each row's kernel against the training rows."""
    degree: Annotated[int, Ge(0), Le(1000)] = 3
    """The power of the polynomial kernel."""
    gamma: Literal["scale", "auto"] | NonNegative = "scale"
    """The kernel's rate. "auto" is 1 / columns, and "scale" divides that by the variance of X."""
    coef0: Finite = 0.0
    """The constant inside the polynomial and sigmoid kernels."""
    shrinking: bool = True
    """Whether the solver sets settled rows aside for a while. It changes only the speed."""
    tol: Positive = 1e-3
    """The largest violation of optimality that is accepted."""
    cache_size: Positive = 200
    """The most memory, in MiB, that the solver holds kernel values in."""
    verbose: Verbose = False
    """Whether to print a summary of the fit."""
    max_iter: Annotated[int, Ge(-1)] = -1
    """The most solver steps for one problem, or -1 for no limit."""

    support_: Array = fitted(Places("support?"))
    """The positions of the support vectors in the training data."""
    support_vectors_: Matrix = fitted(Like("* *"))
    """Those rows; empty with a precomputed kernel."""
    n_support_: Array = fitted(Places("groups"))
    """How many of them each class has."""
    dual_coef_: Matrix = fitted(Like("rivals support?"))
    """The signed weight of each support vector."""
    intercept_: Floats = fitted("pairs")
    """The constant of each decision function."""
    n_iter_: Any = fitted()
    """The solver steps that each problem took."""
    fit_status_: int = fitted()
    """0 if every problem was solved to `tol`, or else 1."""
    shape_fit_: tuple[int, int] = fitted()
    """The shape of the training data."""
    _kernel: Any = fitted((str, NonNegative, Finite, Annotated[int, Ge(0), Le(1000)]))
    """The kernel as it was in `fit`: its name or function, gamma, coef0 and degree."""

    _sums_to_zero: ClassVar[bool] = True
    """Whether the weights do, so that the intercept absorbs a shift of the linear kernel."""
    _obstacle: ClassVar[str] = "rounding stopped it"

    @property
    def accepts(self) -> Accepts:
        return _KERNEL_VALUES if self.kernel == "precomputed" else SPARSE

    @property
    def coef_(self) -> Matrix:
        """With the linear kernel, the weight of each column in each decision function."""
        self._require_fitted()
        if self._kernel[0] != "linear":
            raise AttributeError("coef_ exists only with kernel='linear'.")
        return self._sign * self._support_set().normals()

    def check_room(self, rows: int, room: float | None = None) -> None:
        require_square_fits(rows if callable(self.kernel) else 0, room=room)

    @property
    def _sign(self) -> int:
        """The public attributes are this times the solver's."""
        return 1

    def _support_set(self) -> SupportSet:
        raise NotImplementedError

    @derived
    def _decision(self) -> Decision:
        return Decision(self._kernel, self._support_set(), self._sign * self.intercept_)

    def _prepare_kernel(self, X: Matrix, weights: Weights) -> tuple[Any, Gram, Floats]:
        """The settled kernel, its matrix on X, and what was subtracted from X to compute it."""
        kernel = (self.kernel, self._settle_gamma(X, weights), float(self.coef0), int(self.degree))
        if (compiled := compiled_kernel(kernel)) is None:
            matrix = call_kernel(self.kernel, X, X) if callable(self.kernel) else X
            return kernel, GivenGram(check_kernel_matrix(matrix)), np.zeros(0)
        layout = Layout(compiled, X if weights is None else X[weights > 0], self._sums_to_zero)
        count = X.shape[0]
        every = weights is None or weights.all()  # a row without weight may hold anything
        if every and is_deep(layout, count) and 32 * count**2 <= self._solver_options().memory:
            return kernel, GivenGram(deep_square(layout, X)), layout.centre
        return kernel, KernelGram(layout, layout.rows(X)), layout.centre

    def _settle_gamma(self, X: Matrix, weights: Weights) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto" or self.kernel not in ("rbf", "poly", "sigmoid"):
            return float(1 / X.shape[1])
        return scaled_gamma(X, weights)

    def _solver_options(self) -> SolverOptions:
        max_steps = math.inf if self.max_iter == -1 else min(self.max_iter, 2**62)
        memory = min(self.cache_size, 2**30) * 2**20
        return SolverOptions(float(self.tol), max_steps, memory, bool(self.shrinking))

    def _record(
        self, X: Matrix, support: Indices, dual: Floats, intercepts: Floats, centre: Floats
    ) -> None:
        """Set the solution's attributes. `centre` is what `_prepare_kernel` subtracted."""
        self.support_ = support.astype(np.int32)
        kept = np.empty((0, 0)) if self.kernel == "precomputed" else X[support]
        self.support_vectors_ = kept.astype(np.float64, copy=False)
        self.shape_fit_ = X.shape
        dual = self._sign * dual[:, support]
        self.dual_coef_ = dual if isinstance(X, np.ndarray) else type(X)(dual)
        if self.kernel == "linear":
            intercepts = intercepts - self._support_set().normals() @ centre
        self.intercept_ = self._sign * intercepts

    def _record_steps(self, steps: Any, converged: bool) -> None:
        """Set what the solver did, and warn if a problem is unsolved."""
        self.n_iter_, self.fit_status_ = steps, int(not converged)
        if self.verbose:
            print(f"{np.sum(steps)} steps, {self.support_.size} support vectors")
        if not converged:
            cause = self._obstacle
            if np.any(steps == self.max_iter):
                cause = f"max_iter={self.max_iter} was reached"
            warn_unconverged(
                f"The solver did not reach tol={self.tol}: {cause}. Scaling the columns helps."
            )

    def _is_sound(self, sizes: Sizes) -> bool:
        classes, support = sizes.get("classes", 2), sizes["support?"]
        vectors = (0, 0) if self.kernel == "precomputed" else (support, sizes["columns"])
        return bool(
            self._kernel[0] == self.kernel
            and self.support_vectors_.shape == vectors
            and self.n_support_.sum() == support
            and sizes["groups"] == sizes.get("classes", 1)
            and (sizes["rivals"], sizes["pairs"]) == (classes - 1, math.comb(classes, 2))
        )
