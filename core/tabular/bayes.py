"""Naive Bayes on a table of mixed columns."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from core.base.declaration import NonNegative, Positive, derived, estimator, fitted
from core.base.errors import InputError
from core.base.forms import Each, Places
from core.base.inputs import Accepts, NamedMatrix, read_matrix
from core.base.table import Table, column_of
from core.base.targets import Labels, Weights
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.counts import class_sums
from core.numerics.gaps import GappyGaussians
from core.numerics.posteriors import LOG_POSTERIOR, GivenScores
from core.numerics.statistics import class_statistics, is_rounding
from core.preprocessing.categories import Levels, tally
from core.roles.predictors import given_priors
from core.roles.probabilistic import Generative
from core.tabular.readings import (
    Chosen,
    Reading,
    as_documents,
    measurements,
    names_of,
    places_of,
    plain,
    readings_of,
)
from core.text.vectorizers import CountVectorizer

_TABLE = Accepts(missing=True, table=True)


@estimator
class MixedNB(Generative):
    """Naive Bayes on a table as it is. Numbers and dates are Gaussian, text and flags are
    categories, and free text is a bag of words. A gap, or a category that was not seen, is left
    out."""

    alpha: Positive = 1.0
    """What is added to the count of every category and word."""
    priors: Sequence[NonNegative] | None = None
    """The probability of each class, in the order of the sorted labels. By default, its share."""
    var_smoothing: Positive = 1e-9
    """The share of a column's own variance that is added to its variance in each class."""
    categorical: Chosen = None
    """The names or positions of columns that hold categories, whatever they look like."""

    class_count_: Floats = fitted()
    """The weight of each class."""
    class_prior_: Floats = fitted("classes")
    """The probability of each class."""
    treatments_: list[str] = fitted()
    """What each column is taken for, in words."""
    _readings: list[tuple[Any, ...]] = fitted(Each((str, bool | None), "columns"))
    _gaussians: tuple[Indices, Floats, Floats] = fitted(
        (Places("numbers?", "columns"), "classes numbers?", "classes numbers?")
    )
    """The columns, and their means and spreads in each class. A spread of 0 leaves a column out."""
    _categories: dict[int, tuple[Array, Floats]] = fitted()
    """By column, the levels and a row of log probabilities for each, then two rows of zeros."""
    _words: dict[int, tuple[CountVectorizer, Floats]] = fitted()

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return _TABLE

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the rows of X. A weight stands for that many copies of its row."""
        data, names = read_matrix(X, _TABLE)

        def learn(X: Matrix, y: Labels, weights: Weights) -> None:
            self._fit_columns(X, names_of(X, names), y, weights)

        return self._learn(learn, NamedMatrix(data, names), y, sample_weight, self._read_target)

    def _fit_columns(self, X: Matrix, names: Sequence[str], y: Labels, weights: Weights) -> None:
        readings, classes = readings_of(X, names, weights, self.categorical), len(y.classes)
        for j, column in enumerate(X.columns if isinstance(X, Table) else ()):
            readings[j] = Reading("category") if column.kind == "boolean" else readings[j]
        self.classes_, self.class_count_ = y.classes, y.totals(weights)
        self._readings = plain(readings)
        priors = given_priors(self, "priors", classes)
        priors = self.class_count_ if priors is None else priors
        self.class_prior_ = priors / priors.sum()
        self._fit_gaussians(X, names, y, weights)

        categories, words, treatments = {}, {}, ["a Gaussian in each class"] * len(names)
        for j in places_of(readings, "category", "words").tolist():
            column = column_of(X, j)
            if readings[j].role == "category":
                levels = tally(column, weights)[0]
                cells = (Levels(levels)(column) + 2) * classes + y.codes
                counts = np.bincount(cells, weights, (levels.size + 2) * classes)
                shares = self._log_shares(counts.reshape(-1, classes)[2:])
                categories[j] = (levels, np.vstack((shares, np.zeros((2, classes)))))
                treatments[j] = f"{levels.size} categories"
            else:
                treatments[j] = "left out: it has no words"
                with suppress(InputError):
                    vectorizer = CountVectorizer(dtype=np.float64)
                    counts = vectorizer.fit_transform(as_documents(column), None, weights)
                    words[j] = (
                        vectorizer,
                        self._log_shares(class_sums(counts, y.codes, classes, weights).T),
                    )
                    treatments[j] = f"counts of {counts.shape[1]} words"
        self._categories, self._words, self.treatments_ = categories, words, treatments

    def _log_shares(self, counts: Array) -> Floats:
        smoothed = counts + float(self.alpha)
        return np.asarray(np.log(smoothed / smoothed.sum(axis=0)))

    def _fit_gaussians(self, X: Matrix, names: Sequence[str], y: Labels, weights: Weights) -> None:
        places = places_of(self._readings, "number", "date")
        means = spreads = np.empty((len(y.classes), 0))
        if places.size:
            values = measurements(X, names, places, self._dated, self._readings)[0]
            moments = class_statistics(values, y.codes, len(y.classes), weights, allow_nan=True)
            pooled, known = moments.pooled(), moments.weight > 0
            # A class without values gets those of all rows.
            means = np.where(known, moments.mean, pooled.mean)
            variances = (
                np.where(known, moments.variance, pooled.variance)
                + self.var_smoothing * pooled.variance
            )
            spreads = np.sqrt(variances) * ~is_rounding(np.sqrt(pooled.variance), pooled.mean)
        self._gaussians = (places, means, spreads)

    @derived
    def _dated(self) -> Indices:
        return places_of(self._readings, "date")

    @derived
    def _model(self) -> Any:
        return GivenScores(len(self.classes_))

    @derived
    def _densities(self) -> GappyGaussians:
        with np.errstate(divide="ignore", over="ignore"):
            return GappyGaussians(*self._gaussians[1:], np.log(self.class_prior_))

    @derived
    def _finders(self) -> dict[int, Levels]:
        return {j: Levels(levels) for j, (levels, _) in self._categories.items()}

    def _answer(self, X: Matrix, kind: int) -> Array:
        names = names_of(X, self._names_in())
        values = measurements(X, names, self._gaussians[0], self._dated, self._readings)[0]
        logs = self._densities(values)
        for j, (_, table) in self._categories.items():
            logs += table[self._finders[j](column_of(X, j))]
        for j, (vectorizer, table) in self._words.items():
            logs += vectorizer.transform(as_documents(column_of(X, j))) @ table
        answers: Array = self._model(logs, kind)
        single = getattr(X, "dtype", None) == np.float32 and answers.ndim == 2
        if single and kind == LOG_POSTERIOR:
            answers[answers > -(2.0**-25)] = 0  # as the probability rounds to 1
        return answers.clip(-3e38).astype(np.float32) if single else answers
