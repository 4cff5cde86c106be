"""Selectors that keep the columns whose own scores pass a rule."""

import math
import warnings
from dataclasses import field
from fractions import Fraction as Ratio
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Le

from core.base.constraints import constraint
from core.base.declaration import Fraction, NonNegative, estimator, fitted
from core.base.errors import ParameterError
from core.base.targets import Weights
from core.base.wording import shown
from core.feature_selection.scores import f_classif, r_regression
from core.feature_selection.scoring import INFORMATION, Filter, ScoreFunction, bare
from core.numerics.arrays import Indices, Mask, Matrix
from core.roles.selectors import Findings, ranks_from

Mode: TypeAlias = Literal["percentile", "k_best", "fpr", "fdr", "fwe"]
Count: TypeAlias = Annotated[int, Ge(0)] | Literal["all"]
Percentage: TypeAlias = Annotated[float, Ge(0), Le(100)]

_BY_SCORE: dict[str, Any] = {"percentile": Percentage, "k_best": Count}


@estimator
class UnivariateFilter(Filter):
    """A subclass writes `_rule`."""

    score_func: ScoreFunction = field(default=f_classif, kw_only=False)
    """The score of a column. For labels: f_classif, chi2 or mutual_info_classif. For a number:
    f_regression, r_regression or mutual_info_regression."""

    ranking_: Indices = fitted()
    """The place of each column, from 1 for the best. Of equal scores the later column leads, but
    under a percentile the earlier."""

    def check_params(self) -> None:
        super().check_params()
        if self._rule[0] not in _BY_SCORE and bare(self._function) in (r_regression, *INFORMATION):
            raise self._lacks_p_values()

    def findings(self) -> Findings:
        return Findings(self.scores_, self.pvalues_, self.ranking_)

    @property
    def _rule(self) -> tuple[Mode, Any]:
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        useless, (mode, param) = self._score(self._function, X, y, weights), self._rule
        if mode not in _BY_SCORE and self.pvalues_ is None:
            raise self._lacks_p_values()
        if mode == "k_best" and param != "all" and param > X.shape[1]:
            warnings.warn(f"k={param}, but X has {X.shape[1]} columns: all are kept.", stacklevel=4)
        places = np.arange(useless.size)[:: 1 if mode == "percentile" else -1]
        keys = np.where(useless, np.nan, -self.scores_)[places]  # NaN sorts last
        self.ranking_ = ranks_from(places[np.argsort(keys, kind="stable")], places.size)

    def _support(self) -> Mask:
        (mode, param), width = self._rule, self.ranking_.size
        if mode == "k_best":
            return self.ranking_ <= (width if param == "all" else min(int(param), width))
        if mode == "percentile":
            return self.ranking_ <= self._above_percentile(Ratio(str(param)) / 100)
        assert self.pvalues_ is not None
        if mode != "fdr":
            return self.pvalues_ < float(param if mode == "fpr" else param / width)
        ordered = np.sort(self.pvalues_)
        passed = ordered[ordered <= param / width * np.arange(1, width + 1)]
        return self.pvalues_ <= float(passed.max(initial=-1))

    def _above_percentile(self, share: Ratio) -> int:
        """How many columns are above the percentile or, up to their share, equal to it."""
        width = self.ranking_.size
        ordered = np.empty(width)
        ordered[self.ranking_ - 1] = np.where(np.isnan(self.scores_), -np.inf, self.scores_)
        place = (width - 1) * share
        upper, lower = ordered[math.floor(place)], ordered[math.ceil(place)]
        if upper != lower:
            return math.ceil(place)
        equal = np.flatnonzero(ordered == upper)
        return int(min(max(math.floor(width * share), equal[0]), equal[-1] + 1))

    def _lacks_p_values(self) -> ParameterError:
        name = getattr(bare(self._function), "__name__", "this one")
        return ParameterError(
            f"{type(self).__name__}: score_func must give p-values, and {name} gives none. Use "
            "f_classif, f_regression or chi2, or SelectKBest."
        )


@estimator
class SelectKBest(UnivariateFilter):
    """Keeps the columns with the highest scores."""

    k: Count = 10
    """How many columns to keep."""

    @property
    def _rule(self) -> tuple[Mode, Any]:
        return "k_best", self.k


@estimator
class SelectPercentile(UnivariateFilter):
    """Keeps a share of the columns, those with the highest scores."""

    percentile: Percentage = 10
    """The percentage of the columns to keep."""

    @property
    def _rule(self) -> tuple[Mode, Any]:
        return "percentile", self.percentile


@estimator
class SelectFpr(UnivariateFilter):
    """Keeps the columns whose p-value is below a level, which bounds the false positive rate."""

    alpha: Fraction = 0.05
    """The share of useless columns that may be expected to pass."""

    @property
    def _rule(self) -> tuple[Mode, Any]:
        return "fpr", self.alpha


@estimator
class SelectFdr(UnivariateFilter):
    """Keeps columns by Benjamini and Hochberg's rule, which bounds the false discovery rate."""

    alpha: Fraction = 0.05
    """The share of the kept columns that may be expected to be useless."""

    @property
    def _rule(self) -> tuple[Mode, Any]:
        return "fdr", self.alpha


@estimator
class SelectFwe(UnivariateFilter):
    """Keeps columns by Bonferroni's rule, which bounds the family-wise error rate."""

    alpha: Fraction = 0.05
    """The chance that any useless column passes."""

    @property
    def _rule(self) -> tuple[Mode, Any]:
        return "fwe", self.alpha


@estimator
class GenericUnivariateSelect(UnivariateFilter):
    """Any of the other rules, chosen by a parameter so that a search can compare them."""

    mode: Mode = "percentile"
    """The rule."""
    param: NonNegative | Literal["all"] = 1e-5
    """That rule's `percentile`, `k` or `alpha`."""

    def check_params(self) -> None:
        super().check_params()
        if not (allowed := constraint(_BY_SCORE.get(self.mode, Fraction))).allows(self.param):
            raise ParameterError(
                f"GenericUnivariateSelect: with mode={self.mode!r}, param must be "
                f"{allowed.wording}; got {shown(self.param)}."
            )

    @property
    def _rule(self) -> tuple[Mode, Any]:
        return self.mode, self.param
