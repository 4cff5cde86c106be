"""Random Fourier features."""

import math
from numbers import Real
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import Finite, NonNegative, derived, estimator, fitted
from core.base.forms import Like
from core.base.inputs import SPARSE, Accepts
from core.base.randomness import Seed, random_state
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.draws import normal_draws, secant_draws
from core.numerics.feature_maps import Waves
from core.pairwise.kernels import scaled_gamma
from core.roles.transformers import Transformer

Components: TypeAlias = Annotated[int, Ge(1), Le(1_000_000)]


@estimator
class FourierSampler(Transformer):
    """A subclass draws frequencies from its kernel's spectrum."""

    n_components: Components = 100
    """How many features to make. The error falls as one over its square root."""
    random_state: Seed = None
    """The seed of the random frequencies."""

    random_weights_: Array = fitted(Like("columns features"))
    """The frequency of each feature along each column."""
    random_offset_: Array = fitted(Like("features"))
    """The phase of each feature."""

    def _frequencies(self, draw: Any, X: Matrix, weights: Weights) -> Floats:
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        draw = random_state(self.random_state)
        with np.errstate(over="ignore"):
            drawn = self._frequencies(draw, X, weights).astype(X.dtype, copy=False)
        self.random_weights_ = drawn.reshape(X.shape[1], -1)
        self.random_offset_ = draw.uniform(0, 2 * np.pi, self.n_components).astype(X.dtype)

    @derived
    def _waves(self) -> Waves:
        return Waves(self.random_weights_, self.random_offset_)

    def _names_out(self, names: Array) -> Array:
        return self._numbered(self.random_offset_.size)


@estimator
class RBFSampler(FourierSampler):
    """Random waves whose inner products approximate the RBF kernel."""

    gamma: Literal["scale"] | NonNegative = 1.0
    """The kernel's rate. "scale" is 1 over the columns and the variance of X."""

    @property
    def accepts(self) -> Accepts:
        return SPARSE

    def _frequencies(self, draw: Any, X: Matrix, weights: Weights) -> Floats:
        gamma = scaled_gamma(X, weights) if isinstance(self.gamma, str) else self.gamma
        return normal_draws(draw, X.shape[1] * int(self.n_components), (2.0 * float(gamma)) ** 0.5)

    def _transform(self, X: Matrix) -> Array:
        return self._waves(X)


@estimator
class SkewedChi2Sampler(FourierSampler):
    """Random waves whose inner products approximate the skewed chi-squared kernel."""

    skewedness: Finite = 1.0
    """What is added to each value before its logarithm; values must lie above its negative."""

    @property
    def accepts(self) -> Accepts:
        known = isinstance(self.skewedness, Real)  # scikit-learn asks before parameters are checked
        return Accepts(least=math.nextafter(-self.skewedness, math.inf) if known else None)

    def _frequencies(self, draw: Any, X: Matrix, weights: Weights) -> Floats:
        return secant_draws(draw, X.shape[1] * int(self.n_components))

    def _transform(self, X: Matrix) -> Array:
        return self._waves(X, lambda block: np.log(np.add(block, self.skewedness, dtype=float)))
