"""Tests of each column against the target. A weight stands for that many copies of its row."""

from typing import Any

import numpy as np

from core.base.errors import InputError
from core.base.inputs import Accepts, naming_bad_cells, read_matrix
from core.base.targets import read_labels, read_numbers, read_weights
from core.numerics.arrays import Floats
from core.numerics.correlation import correlations
from core.numerics.statistics import class_statistics
from core.numerics.threads import map_ranges

ACCEPTS = Accepts(sparse=True)


def f_classif(X: Any, y: Any, sample_weight: Any = None) -> tuple[Floats, Floats]:
    """The one-way analysis-of-variance F of each column, and its p-value.

    F is NaN for a constant column, and infinite for one that varies only between classes.
    """
    X, names = read_matrix(X, ACCEPTS)
    weights = read_weights(sample_weight, X.shape[0])
    classes, codes = read_labels(y, X.shape[0], weights)
    if len(classes) < 2:
        raise InputError("f_classif compares classes, but y has only one class.")
    with naming_bad_cells(X, ACCEPTS, names):
        moments = class_statistics(X, codes, len(classes), weights)
    freedom = _freedom("f_classif", X.shape[0], weights, len(classes))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        f = moments.between_classes() / moments.squares.sum(axis=0) * (freedom / (len(classes) - 1))
    return f, _tail(f, len(classes) - 1, freedom)


def r_regression(
    X: Any, y: Any, *, center: bool = True, force_finite: bool = True, sample_weight: Any = None
) -> Floats:
    """Pearson's correlation of each column with y. Where it is undefined it is 0, or else NaN."""
    return _correlate(X, y, sample_weight, center, force_finite)[0]


def f_regression(
    X: Any, y: Any, *, center: bool = True, force_finite: bool = True, sample_weight: Any = None
) -> tuple[Floats, Floats]:
    """The F of a straight-line fit of y to each column, and its p-value.

    With `force_finite`, an undefined F is 0 and an infinite one is the largest float.
    """
    r, rows, weights = _correlate(X, y, sample_weight, center, force_finite)
    freedom = _freedom("f_regression", rows, weights, 1 + center)
    with np.errstate(divide="ignore"):
        f = r**2 / ((1 - r) * (1 + r)) * freedom
    return np.nan_to_num(f) if force_finite else f, _tail(f, 1, freedom)


def _correlate(
    X: Any, y: Any, sample_weight: Any, center: bool, force_finite: bool
) -> tuple[Floats, int, Floats | None]:
    """Each column's r, with the number of rows and the checked weights."""
    X, names = read_matrix(X, ACCEPTS)
    weights = read_weights(sample_weight, X.shape[0])
    with naming_bad_cells(X, ACCEPTS, names):
        r = correlations(X, read_numbers(y, X.shape[0]), weights, center)
    return np.nan_to_num(r) if force_finite else r, X.shape[0], weights


def _freedom(test: str, rows: int, weights: Floats | None, used: int) -> float:
    count = rows if weights is None else float(weights.sum())
    if count <= used:
        note = "" if weights is None else " (the sum of sample_weight, as a weight counts as rows)"
        raise InputError(f"{test} needs more than {used} rows here, but has {count:g}{note}.")
    return count - used


def _tail(f: Floats, between: float, within: float) -> Floats:
    from scipy.special import fdtrc  # slow to import, and needed only here

    return np.concatenate(
        map_ranges(lambda a, b: fdtrc(between, within, f[a:b]), f.size, 150 * f.size)
    )
