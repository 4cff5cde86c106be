"""What a `score_func` parameter stands for."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from core.base.declaration import check_options, estimator, fitted
from core.base.errors import InputError
from core.base.inputs import COUNTS, SPARSE, Accepts
from core.base.targets import Weights, weight_argument
from core.feature_selection.information import mutual_info_classif, mutual_info_regression
from core.feature_selection.scores import (
    chi2,
    f_classif,
    f_regression,
    r_regression,
)
from core.numerics.arrays import Floats, Mask, Matrix
from core.numerics.columns import take_cells
from core.numerics.finite import require_finite
from core.numerics.statistics import constant_columns
from core.roles.selectors import Selector

OF_LABELS = (f_classif, chi2, mutual_info_classif)
INFORMATION = (mutual_info_classif, mutual_info_regression)
SCORE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (*OF_LABELS, f_regression, r_regression, mutual_info_regression)
}
ScoreName: Any = Literal[tuple(SCORE_FUNCTIONS)]
ScoreFunction: TypeAlias = ScoreName | Callable[..., Any]


def named_function(name: str, **options: Any) -> Callable[..., Any]:
    """A score function with some of its options set. One that draws numbers has the seed 0."""
    function = SCORE_FUNCTIONS[name]
    return partial(function, **({"random_state": 0} if function in INFORMATION else {}) | options)


def bare(function: Any) -> Any:
    """A function without its options."""
    return function.func if isinstance(function, partial) else function


@estimator
class Filter(Selector):
    """Scores each column on its own. A subclass declares `score_func`."""

    scores_: Floats = fitted()
    """The score of each column."""
    pvalues_: Floats | None = fitted()
    """The p-value of each column, if the score has one."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return COUNTS if bare(self._function) is chi2 else SPARSE

    @property
    def target_roles(self) -> set[str]:
        if (function := bare(self._function)) not in SCORE_FUNCTIONS.values():
            return set()
        return {"classifier" if function in OF_LABELS else "regressor"}

    def check_params(self) -> None:
        super().check_params()
        if isinstance(function := self._function, partial) and self.target_roles:
            check_options(function.func, function.keywords)

    @property
    def _function(self) -> Any:
        given = vars(self)["score_func"]
        return (
            named_function(given) if isinstance(given, str) and given in SCORE_FUNCTIONS else given
        )

    def _score(self, function: Any, X: Matrix, y: Any, weights: Weights) -> Mask:
        """Set the scores; return where a column is constant or has none, so that it never wins."""
        if not (known := bare(function) in SCORE_FUNCTIONS.values()):
            require_finite(X)
            y = None if y is None else np.asarray(y)
        try:
            result = function(X, y, **weight_argument(function, weights))
        except InputError:
            require_finite(X)  # a bad cell is reported with its column's name
            raise
        paired = isinstance(result, tuple | list) and np.ndim(result[0])
        scores, p_values = result if paired else (result, None)
        scores = np.asarray(scores, np.float64)
        if scores.shape != (X.shape[1],):
            raise InputError(f"score_func gave the shape {scores.shape} for {X.shape[1]} columns.")
        self.scores_, self.pvalues_ = scores, None if p_values is None else np.asarray(p_values)

        # Ours give a constant column NaN or 0, which would beat a negative correlation.
        useless: Mask = np.isnan(scores)
        centred = known and getattr(function, "keywords", {}).get("center", True)
        if (suspects := np.flatnonzero(scores == 0 if centred else known & ~useless)).size:
            useless[suspects] = constant_columns(take_cells(X, None, suspects), weights)
        return useless
