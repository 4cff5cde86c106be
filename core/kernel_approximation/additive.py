"""The feature map of the additive chi-squared kernel."""

from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import Positive, derived, estimator
from core.base.errors import ParameterError
from core.base.inputs import COUNTS, Accepts
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.feature_maps import chi2_features, chi2_gains
from core.roles.transformers import Transformer

_INTERVALS = {1: 0.8, 2: 0.5, 3: 0.4}


@estimator
class AdditiveChi2Sampler(Transformer):
    """A few features for each column of counts, whose inner products approximate 2xy / (x + y)."""

    sample_steps: Annotated[int, Ge(1), Le(1000)] = 2
    """How many points of the spectrum to take. A column gives twice that, less one, features."""
    sample_interval: Positive | None = None
    """The distance between the points. By default 0.8, 0.5 or 0.4, for 1, 2 or 3 steps."""

    needs_fit = False

    @property
    def accepts(self) -> Accepts:
        return COUNTS

    def check_params(self) -> None:
        super().check_params()
        if self.sample_interval is None and self.sample_steps not in _INTERVALS:
            raise ParameterError(
                "AdditiveChi2Sampler: with sample_steps above 3, sample_interval must be given."
            )

    def transform(self, X: Any) -> Any:
        """The transformed rows. It learns nothing but the columns, so it works unfitted too."""
        if self.__sklearn_is_fitted__():
            return super().transform(X)
        return self.__sklearn_clone__().fit_transform(X)

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        pass

    def _transform(self, X: Matrix) -> Matrix:
        return chi2_features(X, *self._sampling)

    @derived
    def _sampling(self) -> tuple[Floats, float]:
        self.check_params()
        interval = float(self.sample_interval or _INTERVALS[self.sample_steps])
        return chi2_gains(int(self.sample_steps), interval), interval

    def _names_out(self, names: Array) -> Array:
        waves = [f"{wave}{step}" for step in range(1, self.sample_steps) for wave in ("cos", "sin")]
        return np.array(
            [f"additivechi2sampler_{name}_{part}" for part in ("sqrt", *waves) for name in names],
            dtype=object,
        )
