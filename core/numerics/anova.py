"""Splits each column's squared deviations into those between classes and those within them."""

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.statistics import CANCELLED, class_statistics
from core.numerics.threads import sum_ranges


def split_variation(X: Matrix, codes: Indices, classes: int, weights: Floats | None) -> Floats:
    """The two, as rows. Raises `NonFiniteError` unless X is finite."""
    if isinstance(X, np.ndarray):
        return _exactly(X, codes, classes, weights)
    own, out = np.ones(codes.size) if weights is None else weights, np.empty((3, X.shape[1]))
    if weights is not None:
        require_finite(X)

    def part(start: int, stop: int) -> Floats:
        sums = np.zeros((X.shape[1], classes + 1))
        _add_entries(X.indptr, X.indices, X.data, codes, own, start, stop, sums)
        return sums

    most = 2 if X.nnz > 2 * X.shape[1] * classes else 1  # every part has sums of its own
    sums = sum_ranges(part, codes.size, 2.0 * X.nnz, most)
    _split(sums, np.bincount(codes, own, classes).astype(float), out)
    require_finite(out)
    if (unsure := np.flatnonzero(out[1] < CANCELLED * out[2])).size:
        out[:2, unsure] = _exactly(X[:, unsure], codes, classes, weights)
    return out[:2]


def _exactly(X: Matrix, codes: Indices, classes: int, weights: Floats | None) -> Floats:
    moments = class_statistics(X, codes, classes, weights)
    return np.array([moments.between_classes(), moments.squares.sum(axis=0)])


@compiled
def _add_entries(
    indptr: Array,
    indices: Array,
    data: Array,
    codes: Indices,
    weights: Floats,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    """A column's row of `sums` holds the sum of its squares, and then its sum in each class."""
    for i in range(start, stop):
        weight, c = weights[i], np.uintp(codes[i] + 1)
        for p in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1] if weight else 0)):
            own, value = sums[np.uintp(indices[p])], np.float64(data[p])
            own[0] += weight * value * value
            own[c] += weight * value


@compiled
def _split(sums: Floats, totals: Floats, out: Floats) -> None:
    whole = 0.0
    for total in totals:
        whole += total
    for j in range(len(sums)):
        mean = between = explained = 0.0
        for c in range(totals.size):
            mean += sums[j, c + 1]
        mean /= whole
        for c in range(totals.size if sums[j, 0] else 0):
            own = sums[j, c + 1] / totals[c]
            between = between + totals[c] * (own - mean) ** 2
            explained = explained + own * sums[j, c + 1]
        out[0, j], out[1, j], out[2, j] = between, sums[j, 0] - explained, sums[j, 0]
