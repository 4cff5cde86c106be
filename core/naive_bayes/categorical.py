"""Naive Bayes for columns of category codes."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from core.base.declaration import derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.forms import Places, Sizes
from core.base.inputs import Accepts
from core.base.notices import notify
from core.base.targets import Labels, Weights
from core.base.wording import listed
from core.naive_bayes.discrete import DiscreteNB, apart_from_zeros, log_shares
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.counts import CategoryScores, category_counts, largest_codes

_CODES = Accepts(least=0, whole=True)
_MOST_COUNTS = 50_000_000

_Count = Annotated[int, Ge(1), Le(_MOST_COUNTS)]


@estimator
class CategoricalNB(DiscreteNB):
    """Takes each column to hold codes 0, 1, 2 … with chances of their own in each class."""

    min_categories: _Count | Sequence[_Count] | None = None
    """The fewest categories that a column is taken to have: one number, or one for each."""

    n_categories_: Indices = fitted(Places("columns"))
    """How many categories each column has. A later code past them is left out, with a warning."""
    _counts: Floats = fitted("classes codes")
    """A row for each class, and a column for each category of each column in turn."""
    _logs: Floats = fitted("classes codes")

    @property
    def accepts(self) -> Accepts:
        return _CODES

    @property
    def category_count_(self) -> list[Floats]:
        """For each column, the weight of each category in each class."""
        return np.hsplit(self._counts, _starts(self.n_categories_)[1:-1])

    @property
    def feature_log_prob_(self) -> list[Floats]:
        """For each column, the smoothed log probability of each category in each class."""
        return np.hsplit(self._logs, _starts(self.n_categories_)[1:-1])

    def _count(self, X: Matrix, y: Labels, weights: Weights, resume: bool, alpha: Floats) -> None:
        sizes = self._sizes(X, weights, len(y.classes), self.n_categories_ if resume else 1)
        starts = _starts(sizes)
        counts = category_counts(X, starts, y.codes, len(y.classes), weights).T.copy()
        if resume:
            moves = np.repeat(starts[:-1] - _starts(self.n_categories_)[:-1], self.n_categories_)
            counts[:, np.arange(moves.size) + moves] += self._counts
        self.n_categories_, self._counts = sizes, counts
        totals = self.class_count_[:, np.newaxis] + np.repeat(alpha * sizes, sizes)
        self._logs = log_shares(
            counts + np.repeat(alpha, sizes), totals, np.repeat(1.0 * sizes, sizes)
        )

    def _sizes(self, X: Matrix, weights: Weights, classes: int, earlier: Indices | int) -> Indices:
        least = np.array(1 if self.min_categories is None else self.min_categories)
        if least.ndim and least.size != X.shape[1]:
            raise ParameterError(
                f"CategoricalNB: min_categories has {least.size} values for {X.shape[1]} columns."
            )
        sizes = np.maximum(np.maximum(largest_codes(X, weights) + 1, least), earlier)
        if sizes.sum() * classes > _MOST_COUNTS:
            raise InputError(
                f"Column {sizes.argmax()} (counting from 0) has codes up to "
                f"{sizes.max() - 1:.12g}, which takes more than {_MOST_COUNTS:,} counts. "
                "Number its categories 0, 1, 2 …"
            )
        return np.asarray(sizes, np.intp)

    @derived
    def _model(self) -> CategoryScores:
        logs, levels, classes = self._logs, self.class_log_prior_, len(self.classes_)
        if logs.min() == -np.inf:
            logs = apart_from_zeros(logs, self.class_count_[:, np.newaxis])
            levels = np.append(levels, np.zeros(classes))
        return CategoryScores(logs.T.copy(), _starts(self.n_categories_), levels, classes)

    def _answer(self, X: Matrix, kind: int) -> Array:
        if (unseen := largest_codes(X, None) >= self.n_categories_).any():
            names = self._names_in()
            columns = np.flatnonzero(unseen) if names is None else names[unseen]
            notify(
                f"Column {listed(columns)} holds a category that was not seen in fit; it is left "
                "out."
            )
        return self._model(X, kind)

    def _is_sound(self, sizes: Sizes) -> bool:
        return bool(self.n_categories_.all() and self.n_categories_.sum() == sizes["codes"])


def _starts(sizes: Indices) -> Indices:
    return np.concatenate(([0], np.cumsum(sizes)))
