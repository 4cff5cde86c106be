"""Selectors that score each column on its own."""

import warnings
from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

from core.base.declaration import estimator, fitted
from core.base.errors import InputError
from core.base.inputs import Accepts
from core.base.targets import Weights, weight_argument
from core.feature_selection.scores import ACCEPTS, f_classif, f_regression, r_regression
from core.numerics.arrays import Floats, Indices, Mask, Matrix
from core.numerics.finite import require_finite
from core.numerics.statistics import class_statistics
from core.roles.transformers import Selector

_SCORE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (f_classif, f_regression, r_regression)
}
ScoreName: Any = Literal[tuple(_SCORE_FUNCTIONS)]


@estimator
class UnivariateFilter(Selector):
    """A subclass chooses from `scores_`, `pvalues_` or `ranking_`."""

    score_func: ScoreName | Callable[..., Any] = field(default=f_classif, kw_only=False)
    """The score of a column: f_classif for labels, f_regression or r_regression for numbers."""

    scores_: Floats = fitted()
    """The score of each column."""
    pvalues_: Floats | None = fitted()
    """The p-value of each column, if the score has one."""
    ranking_: Indices = fitted()
    """The place of each column, from 1 for the best. Of equal scores, the later column leads."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return ACCEPTS

    @property
    def needs_target(self) -> bool:
        return self._function() in _SCORE_FUNCTIONS.values()

    def _function(self) -> Any:
        given = self.score_func
        return _SCORE_FUNCTIONS.get(given) if isinstance(given, str) else given

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        function = self._function()
        if not self.needs_target:
            require_finite(X)
            y = None if y is None else np.asarray(y)
        try:
            result = function(X, y, **weight_argument(function, weights))
        except InputError:
            require_finite(X)  # a bad cell is reported with its column's name
            raise
        scores, p_values = (
            result if isinstance(result, tuple | list) and np.ndim(result[0]) else (result, None)
        )
        scores = np.asarray(scores, np.float64)
        if scores.shape != (X.shape[1],):
            raise InputError(f"score_func gave the shape {scores.shape} for {X.shape[1]} columns.")

        # A constant column scores NaN or 0, and 0 would beat a negative correlation.
        useless, suspects = np.isnan(scores), np.flatnonzero(scores == 0)
        if suspects.size:
            useless[suspects] = class_statistics(X[:, suspects], weights=weights).squares[0] == 0
        worst_first = np.lexsort((np.where(useless, 0, scores), ~useless))
        self.scores_, self.pvalues_ = scores, None if p_values is None else np.asarray(p_values)
        self.ranking_ = np.empty(scores.size, np.intp)
        self.ranking_[worst_first] = np.arange(scores.size, 0, -1)


@estimator
class SelectKBest(UnivariateFilter):
    """Keeps the columns with the highest scores."""

    k: Annotated[int, Ge(0)] | Literal["all"] = 10
    """How many columns to keep."""

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        super()._fit(X, y, weights)
        if self.k != "all" and self.k > X.shape[1]:
            warnings.warn(
                f"k={self.k}, but X has {X.shape[1]} columns: all are kept.", stacklevel=4
            )

    def _support(self) -> Mask:
        return self.ranking_ <= (self.ranking_.size if self.k == "all" else self.k)
