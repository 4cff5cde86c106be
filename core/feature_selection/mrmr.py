"""Minimum redundancy, maximum relevance, after the quotient scheme of Ding and Peng (2005).

Theirs divides by the mean size of the correlations. Then chance correlations near 0 decide among
unrelated columns, and a copy of a strong column still wins; so here it starts at 1
and has no bound.
"""

import warnings
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from core.base import progress
from core.base.declaration import estimator, fitted
from core.base.targets import Weights, read_vector
from core.feature_selection.scores import f_classif, f_regression
from core.feature_selection.scoring import Filter, ScoreFunction
from core.feature_selection.univariate import Count
from core.numerics.arrays import Floats, Indices, Mask, Matrix, to_dense
from core.numerics.correlation import correlations
from core.roles.selectors import Findings, ranks_from


@estimator
class SelectMRMR(Filter):
    """Picks columns one by one: each the most telling, for how little it repeats those before."""

    score_func: ScoreFunction | None = field(default=None, kw_only=False)
    """A column's relevance. By default f_classif, or f_regression if y holds fractions, or over ten
    numbers with under ten rows each. Its size is divided by 1 plus the sum of r^2 / (1 - r^2), for
    its correlations with the columns before."""
    k: Count = 10
    """How many columns to keep."""

    order_: Indices = fitted()
    """The positions of the kept columns, in the order that they were picked."""

    @property
    def needs_target(self) -> bool:
        return self.score_func is None or super().needs_target

    def findings(self) -> Findings:
        return Findings(self.scores_, self.pvalues_, ranks_from(self.order_, self.scores_.size))

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        function, width = self._function or _default_for(y), X.shape[1]
        count = width if isinstance(self.k, str) else min(int(self.k), width)
        if count != self.k != "all":
            warnings.warn(f"k={self.k}, but X has {width} columns: all are kept.", stacklevel=4)
        with progress.stage(0, 1 / (count or 1)):
            useless = self._score(function, X, y, weights)
        order, redundancy = np.empty(count, np.intp), np.zeros(width)
        for turn in range(count):
            if turn:
                progress.listener()(turn / count)
                redundancy += _overlap(X, int(order[turn - 1]), weights)
            merits = np.where(useless, -1.0, np.abs(self.scores_) / (1 + redundancy))
            merits[order[:turn]] = -np.inf
            best = merits.max()  # of those that only rounding parts from it, the first wins
            order[turn] = (merits >= (best * (1 - 1e-12) if best > 0 else best)).argmax()
        self.order_ = order

    def _support(self) -> Mask:
        return ranks_from(self.order_, self.scores_.size) > 0


def _default_for(y: Any) -> Callable[..., Any]:
    values = read_vector(y, None, "y")
    if values.dtype.kind not in "fiu":
        return f_classif
    measured = (values % 1).any() or np.unique(values).size > max(10, values.size / 10)
    return f_regression if measured else f_classif


def _overlap(X: Matrix, j: int, weights: Weights) -> Floats:
    """The variance that each column shares with one of them, over what it does not share."""
    column = to_dense(X[:, [j]])[:, 0].astype(np.float64)
    shared = np.square(np.nan_to_num(correlations(X, column, weights)))
    return np.asarray(shared / np.where(shared < 1 - 1e-12, 1 - shared, 1e-200))
