"""Copies and shifts the columns of a matrix."""

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, Sparse
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges


def take_columns(X: Matrix, columns: Indices, allow_nan: bool) -> Matrix:
    """`X[:, columns]`. Raises `NonFiniteError` as `require_finite` does, for any column."""
    if not isinstance(X, np.ndarray) or not X.flags.c_contiguous:
        require_finite(X, allow_nan)
        return X[:, columns]
    out = np.empty((len(X), columns.size), X.dtype)

    def part(start: int, stop: int) -> None:
        _copy(X[start:stop], columns, out[start:stop])
        require_finite(X[start:stop], allow_nan)  # while the rows are still in the cache

    map_ranges(part, len(X), X.size * 0.5, longest=max(2**17 // X.shape[1], 1))
    return out


def shift_full_columns(X: Sparse, centre: Floats) -> tuple[Sparse, Floats]:
    """X less `centre` in the columns that every row holds, and what was subtracted.

    Only such a column can sit far from 0, and shifting it keeps the matrix as sparse as it was.
    """
    centre = np.where(np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0], centre, 0.0)
    if centre.any():
        X = type(X)((X.data - centre[X.indices], X.indices, X.indptr), shape=X.shape)
    return X, centre


@compiled
def _copy(X: Array, columns: Indices, out: Array) -> None:
    for i in range(len(X)):
        for j in range(columns.size):
            out[i, j] = X[i, np.uintp(columns[j])]
