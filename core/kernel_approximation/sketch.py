"""The feature map of the polynomial kernel."""

from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import NonNegative, derived, estimator, fitted
from core.base.forms import Cells, Places, Sizes
from core.base.inputs import SPARSE, Accepts
from core.base.randomness import Seed, random_state
from core.base.targets import Weights
from core.kernel_approximation.fourier import Components
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.feature_maps import tensor_sketch
from core.roles.transformers import Transformer


@estimator
class PolynomialCountSketch(Transformer):
    """Hashed products of columns, whose inner products approximate the polynomial kernel."""

    gamma: NonNegative = 1.0
    """The factor on the inner product in the kernel."""
    degree: Annotated[int, Ge(1), Le(1000)] = 2
    """The kernel's power."""
    coef0: NonNegative = 0.0
    """The constant inside the kernel."""
    n_components: Components = 100
    """How many features to make; ten times the columns is a fair start."""
    random_state: Seed = None
    """The seed of the hashes."""

    indexHash_: Indices = fitted(Places("degree hashed"))
    """For each factor of the power, the feature that each column is added to."""
    bitHash_: Array = fitted(Cells("degree hashed"))
    """The sign that it is added with."""
    _settings: tuple[float, float, int] = fitted((NonNegative, NonNegative, Components))
    """gamma, coef0 and n_components as they were in `fit`."""

    @property
    def accepts(self) -> Accepts:
        return SPARSE

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        draw, shape = random_state(self.random_state), (self.degree, X.shape[1] + bool(self.coef0))
        self.indexHash_ = draw.randint(0, self.n_components, shape)
        self.bitHash_ = 2 * draw.randint(0, 2, shape) - 1
        self._settings = (float(self.gamma), float(self.coef0), int(self.n_components))

    @derived
    def _hashes(self) -> tuple[Indices, Floats]:
        """The places and factors of the columns, and then of the constant."""
        gamma, coef0, _ = self._settings
        columns = np.arange(self.n_features_in_ + 1)
        factors = self.bitHash_.take(columns, axis=1, mode="clip") * gamma**0.5
        factors[:, -1] = self.bitHash_[:, -1] * coef0**0.5
        return self.indexHash_.take(columns, axis=1, mode="clip"), factors

    def _transform(self, X: Matrix) -> Array:
        return tensor_sketch(X, *self._hashes, self._settings[2])

    def _names_out(self, names: Array) -> Array:
        return self._numbered(self._settings[2])

    def _is_sound(self, sizes: Sizes) -> bool:
        return bool(self.indexHash_.max() < self._settings[2])
