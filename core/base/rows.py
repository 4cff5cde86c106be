"""Picks rows out of whatever a caller passed, and keeps its column names."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from core.base.inputs import NamedMatrix
from core.base.table import Column, Table
from core.numerics.arrays import Indices


def count_rows(X: Any) -> int:
    """The number of rows."""
    X = X.values if isinstance(X, NamedMatrix | Column) else X
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Indices | slice | None) -> Any:
    """Those rows, or all, in a container of the same kind where it has one. None stays None."""
    if X is None or rows is None:
        return X
    if isinstance(X, NamedMatrix):
        return NamedMatrix(take_rows(X.values, rows), X.names)
    if isinstance(X, Column):
        missing = take_rows(X.missing, rows)
        gaps = missing if missing is not None and missing.any() else None
        return X._replace(values=X.values[rows], missing=gaps)
    if isinstance(X, Table):
        return Table(X.names, tuple(take_rows(column, rows) for column in X.columns))
    if isinstance(X, list | tuple):
        return X[rows] if isinstance(rows, slice) else [X[row] for row in rows.tolist()]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "num_rows") and not isinstance(rows, slice):
        return X.take(rows)
    if sp.issparse(X):
        matrix: Any = X
        return matrix.tocsr()[rows]
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]
