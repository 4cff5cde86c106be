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


def stored_values(X: Matrix) -> Array:
    """A dense matrix itself, or the values that a sparse one holds."""
    return X if isinstance(X, np.ndarray) else np.asarray(X.data)


def rows_of(X: Matrix, rows: Indices) -> Matrix:
    """`X[rows]`, but with no copy if that is X."""
    return X if rows.size == X.shape[0] and (rows == np.arange(rows.size)).all() else X[rows]


class NonFiniteError(ArithmeticError):
    """A routine met NaN or an infinity, or its result overflowed."""
