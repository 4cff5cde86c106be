"""Naive Bayes for columns of counts, and of flags."""

from functools import partial

import numpy as np

from core.base.declaration import Finite, derived, estimator, fitted
from core.base.errors import InputError
from core.base.inputs import COUNTS, SPARSE, Accepts, describe_cell
from core.base.targets import Labels, Weights
from core.naive_bayes.discrete import DiscreteNB, apart_from_zeros, log_shares
from core.numerics.arrays import Array, Floats, Matrix, stored_values
from core.numerics.counts import CountScores, class_sums, to_flags
from core.numerics.posteriors import LinearScores, Scores


@estimator
class SummingNB(DiscreteNB):
    """Keeps the sum of each column in each class."""

    feature_count_: Floats = fitted("classes columns")
    """That sum, with a row for each class."""
    feature_log_prob_: Floats = fitted("classes columns")
    """The smoothed log probability of each column in each class."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return COUNTS

    def _add(self, sums: Floats, resume: bool) -> Floats:
        self.feature_count_ = sums + self.feature_count_ if resume else sums
        return self.feature_count_


@estimator
class MultinomialNB(SummingNB):
    """Takes a row to count draws from its class's distribution over the columns, as words do."""

    def _count(self, X: Matrix, y: Labels, weights: Weights, resume: bool, alpha: Floats) -> None:
        counts = self._add(class_sums(X, y.codes, len(y.classes), weights), resume) + alpha
        self.feature_log_prob_ = log_shares(counts, counts.sum(axis=1, keepdims=True), alpha.size)

    @derived
    def _model(self) -> Scores:
        logs, levels = self.feature_log_prob_, self.class_log_prior_
        if logs.min() > -np.inf:
            return LinearScores(logs.T, levels)
        halves = apart_from_zeros(logs, self.feature_count_.sum(axis=1, keepdims=True))
        return CountScores(halves.T, np.append(levels, np.zeros(levels.size)))


@estimator
class ComplementNB(SummingNB):
    """Scores a class by how badly all the others explain the counts, which suits uneven classes."""

    norm: bool = False
    """Whether to scale each class's weights to add up to 1."""

    feature_all_: Floats = fitted()
    """The sum of each column over all classes."""

    def _count(self, X: Matrix, y: Labels, weights: Weights, resume: bool, alpha: Floats) -> None:
        counts = self._add(class_sums(X, y.codes, len(y.classes), weights), resume)
        self.feature_all_ = counts.sum(axis=0)
        others = self.feature_all_ - counts
        others += np.maximum(alpha, 1e-300)
        logs = log_shares(others, others.sum(axis=1, keepdims=True), alpha.size)
        totals = logs.sum(axis=1, keepdims=True) if self.norm else -1.0
        logs /= np.where(totals, totals, 1.0)
        self.feature_log_prob_ = logs

    @derived
    def _model(self) -> Scores:
        # The method of Rennie, Shih, Teevan and Karger (2003) has no prior, but a class that has no
        # rows yet, or a prior of 0, must not win.
        possible = (self.class_count_ > 0) & (self.class_log_prior_ > -np.inf)
        return LinearScores(
            self.feature_log_prob_.T, np.where(possible | ~possible.any(), 0, -np.inf)
        )


@estimator
class BernoulliNB(SummingNB):
    """Takes each column to be a flag, whose absence is evidence too."""

    binarize: Finite | None = 0.0
    """A value above this counts as 1, and any other as 0. With None, X must hold only those."""

    _absent: Floats = fitted("classes columns")
    """The log probability of a 0."""

    _checks_values = False

    @property
    def accepts(self) -> Accepts:
        return SPARSE

    @property
    def _threshold(self) -> float:
        return float(self.binarize or 0)

    def _count(self, X: Matrix, y: Labels, weights: Weights, resume: bool, alpha: Floats) -> None:
        self._require_flags(X)
        sums = class_sums(to_flags(X, self._threshold), y.codes, len(y.classes), weights)
        ones = self._add(sums if self._threshold >= 0 else _rest(y.totals(weights), sums), resume)
        totals = self.class_count_[:, np.newaxis] + 2 * alpha
        self.feature_log_prob_ = log_shares(ones + alpha, totals, 2)
        self._absent = log_shares(_rest(self.class_count_, ones) + alpha, totals, 2)

    @derived
    def _model(self) -> Scores:
        on, off = (self.feature_log_prob_, self._absent)[:: 1 if self._threshold >= 0 else -1]
        levels = self.class_log_prior_
        kind: type[LinearScores] = LinearScores
        if min(on.min(), off.min()) == -np.inf:
            on, off = (
                apart_from_zeros(logs, self.class_count_[:, np.newaxis]) for logs in (on, off)
            )
            levels, kind = np.append(levels, np.zeros(levels.size)), CountScores
        flags = partial(to_flags, threshold=self._threshold)
        return kind((on - off).T, levels + off.sum(axis=1), prepare=flags)

    def _answer(self, X: Matrix, kind: int) -> Array:
        self._require_flags(X)
        return self._model(X, kind)

    def _require_flags(self, X: Matrix) -> None:
        values = stored_values(X)
        if self.binarize is None and (others := (values != 0) & (values != 1)).any():
            raise InputError(
                f"{describe_cell(X, others, self._names_in())}, but with binarize=None every value "
                "must be 0 or 1. Set binarize to a threshold."
            )


def _rest(totals: Floats, sums: Floats) -> Floats:
    """What each class's total leaves of its sums, with what is only rounding as 0."""
    rest = totals[:, np.newaxis] - sums
    rest *= rest > 1e-13 * totals[:, np.newaxis]
    return rest
