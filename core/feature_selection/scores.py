"""Tests of each column against the target. A weight stands for that many copies of its row."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.base.declaration import check_options
from core.base.errors import InputError
from core.base.inputs import (
    COUNTS,
    SPARSE,
    naming_bad_cells,
    read_matrix,
    require_in_domain,
)
from core.base.targets import Labels, Weights, read_labels, read_numbers, read_weights
from core.numerics.anova import split_variation
from core.numerics.arrays import Floats, Matrix
from core.numerics.correlation import correlations
from core.numerics.counts import chi_squared, class_sums
from core.numerics.threads import map_ranges


def f_classif(X: Any, y: Any, sample_weight: Any = None) -> tuple[Floats, Floats]:
    """The one-way analysis-of-variance F of each column, and its p-value.

    F is NaN for a constant column, and infinite for one that varies only between classes.
    """
    X, names = read_matrix(X, SPARSE)
    weights, (classes, codes) = _classes("f_classif", X, y, sample_weight)
    with naming_bad_cells(X, SPARSE, names):
        between, within = split_variation(X, codes, len(classes), weights)
    freedom = _freedom("f_classif", X.shape[0], weights, len(classes))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        f = between / within * (freedom / (len(classes) - 1))
    return f, _tail(f, len(classes) - 1, freedom)


def f_oneway(*groups: Any) -> tuple[Floats, Floats]:
    """`f_classif`, for the rows of each class given apart."""
    if len(groups) < 2:
        raise InputError("f_oneway compares groups, so it needs at least two.")
    parts = [read_matrix(group, SPARSE._replace(vector=True))[0] for group in groups]
    if len({part.shape[1] for part in parts}) > 1:
        raise InputError("The groups of f_oneway must have the same number of columns.")
    sparse = not all(isinstance(part, np.ndarray) for part in parts)
    X = sp.vstack([sp.csr_array(part) for part in parts]) if sparse else np.vstack(parts)
    return f_classif(X, np.repeat(np.arange(len(parts)), [part.shape[0] for part in parts]))


def chi2(X: Any, y: Any, sample_weight: Any = None) -> tuple[Floats, Floats]:
    """The chi-squared statistic of each column's counts against the classes, and its p-value.

    It is NaN for a column of zeros.
    """
    from scipy.special import chdtrc, erfc

    X, names = read_matrix(X, COUNTS)
    weights, labels = _classes("chi2", X, y, sample_weight)
    with naming_bad_cells(X, COUNTS, names):
        require_in_domain(X, COUNTS, names, "chi2")
        statistic = chi_squared(
            class_sums(X, labels.codes, len(labels.classes), weights), labels.totals(weights)
        )
    if len(labels.classes) == 2:  # the general tail is slowest at one degree of freedom
        return statistic, erfc(np.sqrt(statistic / 2))
    return statistic, _in_parts(partial(chdtrc, len(labels.classes) - 1), statistic)


def r_regression(
    X: Any, y: Any, *, center: bool = True, force_finite: bool = True, sample_weight: Any = None
) -> Floats:
    """Pearson's correlation of each column with y. Where it is undefined it is 0, or else NaN."""
    check_options(r_regression, {"center": center, "force_finite": force_finite})
    return _correlate(X, y, sample_weight, center, force_finite)[0]


def f_regression(
    X: Any, y: Any, *, center: bool = True, force_finite: bool = True, sample_weight: Any = None
) -> tuple[Floats, Floats]:
    """The F of a straight-line fit of y to each column, and its p-value.

    With `force_finite`, an undefined F is 0 and an infinite one is the largest float.
    """
    check_options(f_regression, {"center": center, "force_finite": force_finite})
    r, rows, weights = _correlate(X, y, sample_weight, center, force_finite)
    freedom = _freedom("f_regression", rows, weights, 1 + center)
    with np.errstate(divide="ignore"):
        f = r**2 / ((1 - r) * (1 + r)) * freedom
    return np.minimum(f, sys.float_info.max) if force_finite else f, _tail(f, 1, freedom)


def _classes(test: str, X: Matrix, y: Any, sample_weight: Any) -> tuple[Weights, Labels]:
    weights = read_weights(sample_weight, X.shape[0])
    labels = read_labels(y, X.shape[0], weights)
    if len(labels.classes) < 2:
        raise InputError(f"{test} compares classes, but y has only one class.")
    return weights, labels


def _correlate(
    X: Any, y: Any, sample_weight: Any, center: bool, force_finite: bool
) -> tuple[Floats, int, Floats | None]:
    """Each column's r, with the number of rows and the checked weights."""
    X, names = read_matrix(X, SPARSE)
    weights = read_weights(sample_weight, X.shape[0])
    with naming_bad_cells(X, SPARSE, names):
        r = correlations(X, read_numbers(y, X.shape[0]), weights, center)
    return np.where(r == r, r, 0.0) if force_finite else r, X.shape[0], weights


def _freedom(test: str, rows: int, weights: Floats | None, used: int) -> float:
    count = rows if weights is None else float(weights.sum())
    if count <= used:
        note = "" if weights is None else " (the sum of sample_weight, as a weight counts as rows)"
        raise InputError(f"{test} needs more than {used} rows here, but has {count:g}{note}.")
    return count - used


def _tail(f: Floats, between: float, within: float) -> Floats:
    from scipy.special import fdtrc  # slow to import

    return _in_parts(partial(fdtrc, between, within), f)


def _in_parts(tail: Callable[..., Any], values: Floats) -> Floats:
    """A tail is slow, so the threads share the statistics that are defined."""
    out, defined = values.copy(), np.flatnonzero(values == values)

    def part(start: int, stop: int) -> None:
        out[defined[start:stop]] = tail(values[defined[start:stop]])

    map_ranges(part, defined.size, 150 * defined.size)
    return out
