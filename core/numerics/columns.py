"""Copies, shifts and sorts the columns of a matrix."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, Sparse
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges


class SortedColumns(NamedTuple):
    """The values of each column in rising order, with NaN last; of a sparse one, all but the 0s."""

    starts: Indices
    rows: Indices
    values: Floats

    @classmethod
    def of(cls, X: Matrix) -> "SortedColumns":
        """Sort a dense or sparse matrix."""
        if isinstance(X, np.ndarray):
            lines = np.array(X.T, np.float64, order="C")
            rows = np.argsort(lines)
            lines.sort()
            return cls(np.arange(len(lines) + 1) * len(X), rows.ravel(), lines.ravel())
        X = X.tocsc(copy=True)
        X.eliminate_zeros()
        order = np.lexsort((X.data, np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))))
        starts, rows = X.indptr.astype(np.intp), X.indices[order].astype(np.intp)
        return cls(starts, rows, X.data[order].astype(np.float64))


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


def spread_columns(X: Array, columns: Indices, width: int) -> Array:
    """Undo `take_columns` on dense rows, with zeros in the other columns."""
    X, out = np.ascontiguousarray(X), np.zeros((len(X), width), X.dtype)
    map_ranges(lambda a, b: _spread(X[a:b], columns, out[a:b]), len(X), out.size * 0.5)
    return out


def take_cells(X: Matrix, rows: Indices | None, columns: Indices) -> Matrix:
    """Those columns of those rows, or of all."""
    if not isinstance(X, np.ndarray):
        return X[:, columns] if rows is None else X[:, columns][rows]
    rows = np.arange(len(X)) if rows is None else rows
    out = np.empty((rows.size, columns.size), X.dtype)
    map_ranges(lambda a, b: _pick(X, rows[a:b], columns, out[a:b]), rows.size, out.size)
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


@compiled
def _pick(X: Array, rows: Indices, columns: Indices, out: Array) -> None:
    for i in range(rows.size):
        _copy(X[rows[i] : rows[i] + 1], columns, out[i : i + 1])


@compiled
def _spread(X: Array, columns: Indices, out: Array) -> None:
    for i in range(len(X)):
        for j in range(columns.size):
            out[i, np.uintp(columns[j])] = X[i, j]
