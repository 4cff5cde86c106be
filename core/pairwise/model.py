"""The base of the models that take any pairwise kernel, by name or as a function of two rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import Finite, NonNegative, estimator, fitted, parameters
from core.base.errors import ParameterError
from core.base.estimator import Estimator
from core.base.forms import Sizes
from core.base.inputs import SPARSE, Accepts
from core.base.wording import shown
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.devices import host_rows
from core.numerics.kernels.matrix import KernelProduct
from core.numerics.kernels.square import kernel_square
from core.numerics.products import Multiplier
from core.pairwise.kernels import call_kernel, check_kernel_matrix, compiled_kernel

PairwiseKernel: TypeAlias = (
    Literal[
        "linear",
        "poly",
        "polynomial",
        "rbf",
        "sigmoid",
        "laplacian",
        "cosine",
        "chi2",
        "additive_chi2",
        "precomputed",
    ]
    | Callable[..., Any]
)
Degree: TypeAlias = Annotated[float, Ge(0), Le(1000)]
Product: TypeAlias = Callable[..., Array]
"""Takes rows and the type of float to answer in, as `KernelProduct` does."""

_SETTINGS = ("gamma", "coef0", "degree")
_COUNTS = Accepts(least=0)
_KERNEL_VALUES = Accepts(True, pairwise=True)


@estimator
class PairwiseModel(Estimator):
    """A subclass declares `gamma`, `coef0` and `degree`."""

    kernel: PairwiseKernel = "rbf"
    """The kernel. With "precomputed", X holds each row's kernel against the training rows."""
    kernel_params: Mapping[str, Any] | None = None
    """A kernel function's keywords; for a named kernel, values for gamma, coef0 and degree."""

    _kernel: Any = fitted((str, NonNegative, Finite, Degree))
    """As in `fit`: its name, gamma, coef0 and degree; or a function and its keywords."""

    @property
    def accepts(self) -> Accepts:
        if self.kernel == "precomputed":
            return _KERNEL_VALUES
        return _COUNTS if self.kernel in ("chi2", "additive_chi2") else SPARSE

    def check_params(self) -> None:
        super().check_params()
        allowed = {p.name: p.constraint for p in parameters(type(self)) if p.name in _SETTINGS}
        for name, value in ({} if callable(self.kernel) else self.kernel_params or {}).items():
            if name not in allowed or not allowed[name].allows(value):
                rule = f"is {allowed[name].wording}" if name in allowed else "is not one of them"
                raise ParameterError(
                    f"{type(self).__name__}: kernel_params can hold gamma, coef0 and degree; "
                    f"{shown(name)} {rule}, and got {shown(value)}."
                )

    def _settle_kernel(self, X: Matrix) -> None:
        if callable(self.kernel):
            self._kernel = (self.kernel, dict(self.kernel_params or {}), 0.0, 1.0)
            return
        usual = {"gamma": 1.0 if self.kernel == "chi2" else 1 / X.shape[1], "coef0": 1, "degree": 3}
        own = {p.name: getattr(self, p.name) for p in parameters(type(self)) if p.name in usual}
        defaults = {p.name: p.default for p in parameters(type(self))}
        changed = {name: value for name, value in own.items() if value != defaults[name]}
        for given in (self.kernel_params or {}, changed):
            usual |= {name: value for name, value in given.items() if value is not None}
        self._kernel = (self.kernel, *(float(usual[name]) for name in _SETTINGS))

    def _upper_triangle(self, X: Matrix, rows: Indices) -> Floats:
        """The kernel matrix of some training rows, in a new array, from its diagonal up."""
        if self.kernel == "precomputed":
            return check_kernel_matrix(to_dense(X))[np.ix_(rows, rows)]
        if (compiled := compiled_kernel(self._kernel)) is not None:
            return kernel_square(compiled, host_rows(X, rows), whole=False)
        return call_kernel(partial(self._each_pair, upper=True), X[rows], X[rows])

    def _product(self, basis: Matrix, rows: Indices, matrix: Floats) -> Product:
        """The kernel against `basis`, which is those training `rows`, times a matrix."""
        if (compiled := compiled_kernel(self._kernel)) is not None:
            return KernelProduct(compiled, basis, matrix)
        multiplier, longest = Multiplier(matrix), max(2**20 // rows.size, 1)

        def product(X: Matrix, kind: Any, report: Any = None) -> Array:
            blocks = (X[top : top + longest] for top in range(0, X.shape[0], longest))
            if callable(self._kernel[0]):
                values = (call_kernel(self._each_pair, block, basis) for block in blocks)
            else:
                values = (block[:, rows] for block in blocks)
            return np.concatenate([multiplier(block, kind) for block in values])

        return product

    def _each_pair(self, A: Matrix, B: Matrix, upper: bool = False) -> Floats:
        function, keywords, *_ = self._kernel
        first, second = (
            [M[i] if isinstance(M, np.ndarray) else M[[i]] for i in range(M.shape[0])]
            for M in (A, B)
        )
        values = np.zeros((len(first), len(second)))
        for i, a in enumerate(first):
            for j in range(i * upper, len(second)):
                values[i, j] = to_dense(function(a, second[j], **keywords)).item()
        return values

    def _is_sound(self, sizes: Sizes) -> bool:
        return bool(self._kernel[0] == self.kernel)
