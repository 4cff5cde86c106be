"""The array types that the routines exchange."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

Sparse: TypeAlias = Any
"""A SciPy CSR matrix or array with sorted, unique indices."""

Matrix: TypeAlias = Any
"""A two-dimensional float32 or float64 `Array`, or `Sparse`."""

NO_CODES = np.empty(0, np.intp)
"""As the rows' classes, it puts them all in one."""


def to_dense(X: Matrix) -> Array:
    """X as an array, whether or not it is sparse."""
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X)


def is_by_columns(X: Array) -> bool:
    """Whether long columns lie whole in memory, as those of a data frame do."""
    return bool(len(X) > 16 and X.flags.f_contiguous and not X.flags.c_contiguous)


def fold_of(X: Array) -> int:
    """How many rows to read as one, since a loop over a short row does not vectorise."""
    width = X.shape[1]
    if width >= 128 or X.size <= 2**14 * (1 if width < 32 else 8) or not X.flags.c_contiguous:
        return 1
    return max(128 // width // 8, 1) * 8  # so that the long rows fill whole registers


def folded(X: Array, fold: int) -> tuple[Array, Array]:
    """The long rows, and the one or more short ones that are left."""
    cut = (len(X) - 1) // fold * fold
    return X[:cut].reshape(-1, fold * X.shape[1]), X[cut:]


def stored_values(X: Matrix) -> Array:
    """A dense matrix itself, or the values that a sparse one holds."""
    return X if isinstance(X, np.ndarray) else np.asarray(X.data)


def rows_of(X: Matrix, rows: Indices) -> Matrix:
    """`X[rows]`, but with no copy if that is X."""
    if rows.size == X.shape[0] and (rows == np.arange(rows.size)).all():
        return X
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[rows]


def row_span(X: Matrix, start: int, stop: int) -> Matrix:
    """`X[start:stop]`, as a view even of a sparse matrix, which SciPy would copy value by value."""
    if not start and stop >= X.shape[0]:
        return X
    if getattr(X, "format", None) != "csr":
        return X[start:stop]
    bounds = X.indptr[start : stop + 1]
    view, held = type(X)((bounds.size - 1, X.shape[1])), slice(bounds[0], bounds[-1])
    view.data, view.indices, view.indptr = X.data[held], X.indices[held], bounds - bounds[0]
    return view


class NonFiniteError(ArithmeticError):
    """A routine met NaN or an infinity, or its result overflowed."""
