"""Correlations of columns with a target, and of ranks."""

import numpy as np

from core.numerics.arrays import Array, Floats, Matrix, to_dense
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.products import dot
from core.numerics.statistics import CANCELLED, class_statistics
from core.numerics.threads import sum_ranges


def correlations(X: Matrix, y: Floats, weights: Floats | None, center: bool = True) -> Floats:
    """Pearson's r of each column with y (the cosine, if not centred); NaN where it is undefined.

    Raises `NonFiniteError` unless X is finite.
    """
    own = np.ones(y.size) if weights is None else weights
    total, heaviest, dense = own.sum(), int(own.argmax()), isinstance(X, np.ndarray)
    if center:
        y = y - y[heaviest]
        y -= dot(own, y) / total
    pulls, origin = own * y, np.zeros(X.shape[1])
    if weights is not None:
        require_finite(X)
    if dense and center:
        origin += X[heaviest]

    def part(start: int, stop: int) -> Floats:
        if dense:
            _add_rows(X, origin, own, pulls, start, stop, sums := np.zeros((3, X.shape[1])))
            return sums
        sums = np.zeros((X.shape[1], 4))
        _add_entries(X.indptr, X.indices, X.data, own, pulls, start, stop, sums)
        return sums.T

    most = min(max(X.size // X.shape[1] // 32 * 2, 1), 8)  # every part has sums of its own
    found = sum_ranges(part, y.size, X.size * (0.5 if dense else 2), most)
    require_finite(found)
    sums, raw, products = found[:3]
    squares = raw - sums * (sums / total) * center
    if (unsure := np.flatnonzero(squares < CANCELLED * raw)).size:
        rows = np.flatnonzero(own)
        for columns in np.array_split(unsure, 1 + unsure.size * y.size // 2**22):
            cells = to_dense(X[:, columns])[rows]
            moments = class_statistics(cells, weights=own[rows])
            squares[columns] = moments.squares[0]
            products[columns] = pulls[rows] @ (cells - moments.mean)
    scale = np.sqrt(squares) * np.sqrt(dot(pulls, y))
    require_finite(scale)
    return np.asarray(np.clip(products / np.where(scale > 0, scale, np.nan), -1, 1))


def rank_correlation(x: Floats, y: Floats, weights: Floats | None) -> float:
    """Spearman's rho, with a weight standing for that many copies of its row; 0 if undefined."""
    rho = correlations(_ranks(x, weights)[:, np.newaxis], _ranks(y, weights), weights)
    return float(np.nan_to_num(rho[0]))


def _ranks(values: Floats, weights: Floats | None) -> Floats:
    groups = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(groups, weights)
    return (np.cumsum(sizes) - sizes / 2)[groups]


@compiled
def _add_rows(
    X: Array, origin: Floats, weights: Floats, pulls: Floats, start: int, stop: int, sums: Floats
) -> None:
    first, second, products = sums[0], sums[1], sums[2]
    for i in range(start, stop):
        row, weight, pull = X[i], weights[i], pulls[i]
        for j in range(origin.size if weight else 0):
            step = row[j] - origin[j]
            first[j] += weight * step
            second[j] += weight * step * step
            products[j] += pull * step


@compiled
def _add_entries(
    indptr: Array,
    indices: Array,
    data: Array,
    weights: Floats,
    pulls: Floats,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    for i in range(start, stop):
        weight, pull = weights[i], pulls[i]
        for p in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1] if weight else 0)):
            own, value = sums[np.uintp(indices[p])], np.float64(data[p])
            own[0] += weight * value
            own[1] += weight * value * value
            own[2] += pull * value
