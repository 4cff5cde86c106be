"""The role of a transformer that keeps some of the columns."""

from typing import Any, NamedTuple

import numpy as np

from core.base.declaration import derived, estimator
from core.base.forms import Sizes
from core.base.notices import notify
from core.numerics.arrays import Array, Floats, Indices, Mask, Matrix
from core.numerics.columns import spread_columns, take_columns
from core.roles.transformers import Transformer


class Findings(NamedTuple):
    """What a selector has found out about each column, as far as it has."""

    scores: Floats | None = None
    p_values: Floats | None = None
    ranks: Indices | None = None
    """From 1 for the best; 0 for a column that has no rank."""
    curve: dict[str, Array] | None = None
    """`mean_test_score` and `std_test_score`, against a rising `n_features`."""


def ranks_from(best_first: Indices, width: int) -> Indices:
    """The rank of each column, from the positions of some or all of them in order."""
    ranks = np.zeros(width, np.intp)
    ranks[best_first] = np.arange(1, best_first.size + 1)
    return ranks


@estimator
class Selector(Transformer):
    """A transformer that keeps some columns. A subclass writes `_support`."""

    _role = "selector"

    def get_support(self, indices: bool = False) -> Array:
        """A mask of the kept columns, or their positions."""
        self._require_fitted()
        mask = self._support()
        return np.flatnonzero(mask) if indices else mask

    def findings(self) -> Findings:
        """What the choice rests on."""
        raise NotImplementedError

    def inverse_transform(self, X: Any) -> Matrix:
        """The rows at their first width, with zeros in the dropped columns."""
        self._require_fitted()
        if not self._kept.size:
            return np.zeros((np.shape(X)[0], self.n_features_in_))
        return self._apply(self._widen, X, self._kept.size)

    @derived
    def _kept(self) -> Indices:
        return np.flatnonzero(self._support())

    def _support(self) -> Mask:
        raise NotImplementedError

    def _transform(self, X: Matrix) -> Matrix:
        if not self._kept.size:
            notify("No features were selected: the rule is too strict for this data.")
        return take_columns(X, self._kept, self.accepts.missing)

    def _widen(self, X: Matrix) -> Matrix:
        return spread_columns(X, self._kept, self.n_features_in_, self.accepts.missing)

    def _names_out(self, names: Array) -> Array:
        return names[self._kept]

    def _is_sound(self, sizes: Sizes) -> bool:
        return self._support().shape == (sizes["columns"],)
