"""The Nyström feature map, after Williams and Seeger (2001)."""

import warnings
from contextlib import nullcontext
from dataclasses import field
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from core.base import progress
from core.base.declaration import Finite, Jobs, NonNegative, derived, estimator, fitted
from core.base.errors import ParameterError
from core.base.forms import Like, Places
from core.base.inputs import Accepts
from core.base.memory import require_square_fits
from core.base.randomness import Seed, random_state
from core.base.targets import Weights, weighted_rows
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.blas import one_blas_thread
from core.numerics.devices import float_type, host_rows, to_host
from core.pairwise.model import Degree, PairwiseKernel, PairwiseModel, Product
from core.roles.transformers import Transformer

_BRIEF = 700  # landmarks, up to which a second BLAS thread gains less than its spinning costs


@estimator
class Nystroem(PairwiseModel, Transformer):
    """Features from the kernel against a sample of rows, whose inner products approximate it."""

    kernel: PairwiseKernel = field(default="rbf", kw_only=False)
    """The kernel. With "precomputed", X holds each row's kernel against the training rows."""
    gamma: NonNegative | None = None
    """The kernel's rate. By default 1 / columns, or 1 for chi2."""
    coef0: Finite | None = None
    """The constant inside the polynomial and sigmoid kernels. By default 1."""
    degree: Degree | None = None
    """The power of the polynomial kernel. By default 3."""
    n_components: Annotated[int, Ge(1)] = 100
    """How many rows to draw as landmarks, and so how many features to make."""
    random_state: Seed = None
    """The seed of that draw."""
    n_jobs: Jobs = None
    """Accepted for compatibility: every core is used."""

    components_: Matrix = fitted(Like("landmarks columns"))
    """The landmarks."""
    component_indices_: Indices = fitted(Places("landmarks"))
    """Their positions in the training data."""
    normalization_: Array = fitted(Like("landmarks landmarks"))
    """The inverse square root of their kernel matrix."""
    _root: Floats = fitted("landmarks landmarks")
    """The same in doubles, which the sums need whatever the type of the data."""

    _effort = 1.0

    @property
    def accepts(self) -> Accepts:
        takes = super().accepts
        return takes if takes.pairwise or callable(self.kernel) else takes._replace(device=True)

    def check_params(self) -> None:
        super().check_params()
        own = (self.gamma, self.coef0, self.degree)
        if (callable(self.kernel) or self.kernel == "precomputed") and own != (None,) * 3:
            raise ParameterError(
                "Nystroem: gamma, coef0 and degree do nothing with a precomputed kernel or a "
                "function, which takes kernel_params."
            )

    def check_room(self, rows: int, room: float | None = None) -> None:
        advice = "Lower the n_components of Nystroem."
        require_square_fits(min(rows, int(self.n_components)), 5, room, advice)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, then transform the same rows. That is most of the work, so it reports progress."""
        self.fit(X, y, sample_weight)
        found = self._apply(lambda X: self._features(X, float_type(X), progress.listener()), X)
        return self._contain(found, X)

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        rows = self._landmarks(*weighted_rows(X.shape[0], weights))
        self._settle_kernel(X)
        upper = self._upper_triangle(X, rows)
        with one_blas_thread() if rows.size <= _BRIEF else nullcontext():
            self._root = _inverse_root(upper)
        self.normalization_ = self._root.astype(float_type(X), copy=False)
        own = host_rows(X, rows)
        self.components_, self.component_indices_ = own.copy() if own is X else own, rows

    def _landmarks(self, rows: Indices, weights: Floats) -> Indices:
        """Distinct rows, each drawn with a chance in proportion to its weight."""
        if self.n_components > rows.size:
            warnings.warn(
                f"n_components={self.n_components} is more than the {rows.size} rows, so every row "
                "is a landmark, and there are that many features.",
                stacklevel=5,
            )
        draw = random_state(self.random_state)
        if weights.min() == weights.max():
            order = draw.permutation(rows.size)
        else:  # the first to finish, of clocks that run at those rates
            order = np.argsort(np.log(draw.standard_exponential(rows.size)) - np.log(weights))
        landmarks: Indices = rows[order[: self.n_components]]
        return landmarks

    @derived
    def _features(self) -> Product:
        # Large entries cancel in the product, which then needs doubles for single data too.
        sizes = np.linalg.norm(self._root, axis=0)
        mild = self._kernel[0] in ("rbf", "laplacian", "chi2") and sizes.max() < 10
        root = to_host(self.normalization_) if mild else self._root
        return self._product(to_host(self.components_), to_host(self.component_indices_), root)

    def _transform(self, X: Matrix) -> Array:
        return self._features(X, float_type(X))

    def _names_out(self, names: Array) -> Array:
        return self._numbered(len(self._root))


def _inverse_root(upper: Floats) -> Floats:
    """Directions that are only rounding are left out. A negative eigenvalue keeps its sign."""
    values, vectors = np.linalg.eigh(upper, "U")
    kept = np.abs(values) > 16 * np.finfo(float).eps * np.abs(values).max()
    values, vectors = values[kept], vectors[:, kept]
    root: Floats = (vectors * (np.sign(values) / np.sqrt(np.abs(values)))) @ vectors.T
    return root
