"""The importance of a column to any model, from what shuffling it costs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.base import progress
from core.base.nested import roles_of, scores_pairs
from core.base.rows import take_rows
from core.base.targets import Weights, read_labels_among, read_number_columns
from core.metrics.scorers import Trial
from core.model_selection.folds import Target
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense

_PROBES = 1000


def permutation_importances(
    model: Any, X: Matrix, target: Target, rows: Indices | None, weights: Weights
) -> Floats:
    """How much worse a model does on its training rows, X, if a column holds other rows' values.

    A regressor loses R squared. A classifier loses the lead of the true class over the next, in
    probability or in a margin of at most 1, which moves even where no prediction does.
    """
    chances = np.ones(X.shape[0]) if weights is None else take_rows(weights, rows)
    chances = chances if target.labelled is None else chances * take_rows(target.labelled, rows)
    count, ends = min(_PROBES, max(2**23 * X.shape[0] // (X.size + 1), 100)), np.cumsum(chances)
    probes, donors = np.searchsorted(
        ends, np.random.default_rng(0).random((2, count)) * ends[-1], "right"
    )
    merit = _merit(model, take_rows(take_rows(target.truth, rows), probes))
    X, others, report = X[probes], X[donors], progress.listener()
    before, losses = merit(X, np.arange(count)), np.zeros(X.shape[1])
    changes = sp.csc_array(others != X)
    others = others if isinstance(others, np.ndarray) else others.tocsc()
    for j in np.flatnonzero(np.diff(changes.indptr)).tolist():
        changed = changes.indices[changes.indptr[j] : changes.indptr[j + 1]].astype(np.intp)
        spoilt = _with_column(X[changed], j, to_dense(others[:, [j]])[changed, 0])
        losses[j] = (before[changed] - merit(spoilt, changed)).sum() / count
        report((j + 1) / losses.size)
    return losses


def _with_column(X: Matrix, j: int, values: Array) -> Matrix:
    if isinstance(X, np.ndarray):
        X[:, j] = values
        return X
    X.data[X.indices == j] = 0
    return X + type(X)((values, np.full(values.size, j), np.arange(values.size + 1)), X.shape)


def _merit(model: Any, y: Any) -> Callable[[Matrix, Indices], Floats]:
    """How well the model does on each of some rows, given as they are and by their places in y."""
    if "classifier" not in roles_of(model):
        truth = read_number_columns(y, None).reshape(len(y), -1)
        spread = np.where((variances := truth.var(axis=0)) > 0, variances, 1.0)
        return lambda X, rows: (
            -np.mean(
                (np.reshape(model.predict(X), (rows.size, -1)) - truth[rows]) ** 2 / spread, axis=1
            )
        )
    classes = np.asarray(model.classes_)
    known = np.isin(np.asarray(y), classes)  # a class weight of 0 can leave a class out
    codes = np.zeros(known.size, np.intp)
    codes[known] = read_labels_among(classes, np.asarray(y)[known], int(known.sum())).codes
    pairwise = scores_pairs(model)

    def leads(X: Matrix, rows: Indices) -> Floats:
        trial, own = Trial(model, X, None), codes[rows, np.newaxis] == np.arange(len(classes))
        if hasattr(model, "predict_proba"):
            scores = trial.probabilities
        elif hasattr(model, "decision_function") and not (pairwise and len(classes) > 2):
            scores = trial.scores / (2 if len(classes) == 2 else 1)
        else:
            scores = 1.0 * (trial.predictions[:, np.newaxis] == classes)
        return np.asarray(
            np.clip(scores[own] - np.where(own, -np.inf, scores).max(axis=1), -1, 1) * known[rows]
        )

    return leads
