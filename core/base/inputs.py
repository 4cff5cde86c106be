"""Turns what a caller passes as X into a matrix, or says why it cannot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from core.base.errors import InputError
from core.base.table import Column, Table, default_names
from core.base.wording import position, shown
from core.numerics.arrays import Array, Matrix, NonFiniteError, stored_values
from core.numerics.devices import Device, is_foreign, to_host
from core.numerics.finite import any_outside, require_finite

Names = tuple[str, ...]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Accepts(NamedTuple):
    """What an estimator takes as X, beyond a dense matrix of finite numbers."""

    sparse: bool = False
    missing: bool = False
    vector: bool = False
    """A flat array, as the only column."""
    pairwise: bool = False
    """The columns stand for the training rows."""
    least: float | None = None
    """The lowest value that a cell may have."""
    whole: bool = False
    """With `least`: cells are codes, so none may be a fraction."""
    device: bool = False
    """An array of another library is computed on where it is, and not copied to NumPy."""
    table: bool = False
    """Text and dates are taken too, so X is read as a `Table` unless it is an array of numbers."""


DENSE, SPARSE, COUNTS = Accepts(), Accepts(sparse=True), Accepts(sparse=True, least=0)
GAPPY = Accepts(sparse=True, missing=True)
ANYTHING = Accepts(sparse=True, missing=True, table=True)


class NamedMatrix(NamedTuple):
    """A dense or sparse matrix with a name for each column."""

    values: Matrix
    names: Names | None


def read_matrix(X: Any, accepts: Accepts) -> tuple[Matrix, Names | None]:
    """X as a contiguous float matrix or canonical CSR, and its column names if it has any.

    The values are not looked at: see `check_values`.
    """
    names = None
    if accepts.table and not isinstance(X, NamedMatrix) and not sp.issparse(X):
        return _read_mixed(X, accepts)
    if type(X) is not np.ndarray:
        if isinstance(X, NamedMatrix):
            return read_matrix(X.values, accepts)[0], X.names
        if sp.issparse(X):
            X = _read_sparse(X, accepts)
            _require_cells(X.shape)
            return X, None
        if accepts.device and is_foreign(X) and X.ndim == 2:
            _require_cells(X.shape)
            return Device(X).as_floats(X), None
        X, names = _read_other(to_host(X))
    if X.ndim == 1 and accepts.vector:
        X = X[:, np.newaxis]
    if X.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but has {X.ndim} dimension(s). Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) is one row."
        )
    if X.dtype not in _FLOATS:
        X = _as_floats(X)
    if not X.size:
        _require_cells(X.shape)
    return (X if X.flags.forc else np.ascontiguousarray(X)), names


def check_values(X: Matrix, accepts: Accepts, names: Sequence[str] | None) -> None:
    """Refuse infinities, and gaps unless they are accepted, by row and column."""
    if not accepts.table:
        with naming_bad_cells(X, accepts, names):
            require_finite(X, accepts.missing)


def check_for(model: Any, X: Matrix, accepts: Accepts, names: Sequence[str] | None) -> None:
    """`check_values` and `require_in_domain`, in one pass."""
    if accepts.least is None:
        check_values(X, accepts, names)
        return
    with naming_bad_cells(X, accepts, names):
        require_in_domain(X, accepts, names, model)


@contextmanager
def naming_bad_cells(X: Matrix, accepts: Accepts, names: Sequence[str] | None) -> Iterator[None]:
    """Turn a routine's `NonFiniteError` into a message that names the cell."""
    try:
        yield
    except NonFiniteError:
        raise non_finite_error(X, accepts, names) from None


def non_finite_error(X: Matrix, accepts: Accepts, names: Sequence[str] | None) -> InputError:
    """Why a routine did not get a finite result from X."""
    X = np.zeros(1) if isinstance(X, Table) else to_host(X)
    values = stored_values(X)
    bad = np.isinf(values) if accepts.missing else ~np.isfinite(values)
    if not bad.any():
        return InputError(
            "The computation overflowed or is undefined: the data or a parameter is too large "
            "or too small."
        )
    row, column = _first_cell(X, bad)
    what = "A missing value (NaN)" if np.isnan(X[row, column]) else "An infinite value"
    where = position(row, column if names is None else names[column])
    count = f" X has {bad.sum()} such cells." if bad.sum() > 1 else ""
    return InputError(f"{what} is in {where}, where a finite number is needed.{count}")


def require_in_domain(X: Matrix, accepts: Accepts, names: Sequence[str] | None, model: Any) -> None:
    """Refuse a value that is too low or, if they must be whole, a fraction, by row and column.

    Where there is a least value, the same pass does the work of `require_finite`.
    """
    least, name = accepts.least, model if isinstance(model, str) else type(model).__name__
    if least is None or (is_foreign(X) and Device(X).xp.all((least <= X) & (np.inf > X))):
        return
    X = to_host(X)
    values = stored_values(X)
    if not any_outside(values, least, accepts.whole):
        return
    require_finite(X, accepts.missing)
    if (low := values < np.float64(least)).any():
        rule = f"values above {least:g}" if least else "values of at least 0, such as counts"
        raise InputError(
            f"{'Negative' if least <= 0 else 'Too low'} values in data: "
            f"{describe_cell(X, low, names)}, but {name} needs {rule}. "
            "A MinMaxScaler in front of it would make them so."
        )
    if accepts.whole and (fractions := np.abs(values - np.rint(values)) > 0).any():
        raise InputError(
            f"{describe_cell(X, fractions, names)}, but {name} needs integer codes "
            "0, 1, 2 … for the categories."
        )


def require_square(X: Matrix) -> None:
    """Refuse a precomputed kernel that lacks a column for each training row."""
    if X.shape[0] != X.shape[1]:
        raise InputError(f"A precomputed kernel must be square, but has the shape {X.shape}.")


def describe_cell(X: Matrix, marked: Array, names: Sequence[str] | None) -> str:
    """The first of the marked cells, or stored values, and where it is."""
    row, column = _first_cell(X, marked)
    return (
        f"{shown(X[row, column])} is in {position(row, column if names is None else names[column])}"
    )


def _first_cell(X: Matrix, marked: Array) -> tuple[int, int]:
    first = int(marked.argmax())
    if isinstance(X, np.ndarray):
        return divmod(first, int(X.shape[1]))
    return int(np.searchsorted(X.indptr, first, "right")) - 1, int(X.indices[first])


def _require_cells(shape: tuple[int, ...]) -> None:
    if not shape[0]:
        raise InputError("X has no rows.")
    if not shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def _read_sparse(X: Any, accepts: Accepts) -> Matrix:
    if not accepts.sparse:
        raise InputError("This estimator, as set up, cannot take sparse input; pass X.toarray().")
    if X.ndim != 2:
        raise InputError("Sparse X must have rows and columns.")
    X = X.tocsr()
    if X.dtype not in _FLOATS:
        X = type(X)((_as_floats(X.data), X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _read_mixed(X: Any, accepts: Accepts) -> tuple[Matrix, Names | None]:
    if accepts.vector and not hasattr(X, "shape") and not isinstance(X, str | bytes):
        X = X if hasattr(X, "__getitem__") else list(X)
        if len(X) and not isinstance(X[0], list | tuple | np.ndarray):
            return Table(("x0",), (Column.from_cells("X", X),)), None
    if accepts.vector and hasattr(X, "to_frame"):
        return _read_mixed(X.to_frame(), accepts)[0], None
    table, names = _as_table(X)
    if table is None:
        cells = _as_array(to_host(X))
        cells = cells[:, np.newaxis] if cells.ndim == 1 and accepts.vector else cells
        if cells.ndim != 2 or cells.dtype.kind in "fc" or not cells.size:
            return read_matrix(cells, accepts._replace(table=False))
        if cells.dtype.kind in "iub":
            return cells, None
        own = default_names(cells.shape[1])
        each = (
            Column.from_array(c) if c.dtype.kind == "M" else Column.from_cells(n, c.tolist())
            for n, c in zip(own, cells.T, strict=True)
        )
        table = Table(own, tuple(each))
    _require_cells(table.shape)
    return table, names


def _as_table(X: Any) -> tuple[Table | None, Names | None]:
    """X as a table, if it is a data frame of any kind."""
    if isinstance(X, Table):
        return X, X.names
    if hasattr(X, "iloc") and X.ndim == 2:
        return Table.from_pandas(X), _labels_of(X)
    if hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", ())) == 2:
        import pyarrow as pa

        return _as_table(Table.from_arrow(pa.table(X)))
    return None, None


def _labels_of(frame: Any) -> Names | None:
    labels = tuple(frame.columns.tolist())
    return labels if set(map(type, labels)) == {str} else None


def _read_other(X: Any) -> tuple[Array, Names | None]:
    is_frame = hasattr(X, "iloc") and X.ndim == 2
    if is_frame and all(
        isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in set(X.dtypes)
    ):
        return X.to_numpy(), _labels_of(X)
    table, names = _as_table(X)
    return _as_array(X) if table is None else table.to_matrix(), names


def _as_array(X: Any) -> Array:
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
    try:
        array = np.asarray(X)
    except ValueError:
        raise _ragged_error(X) from None
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def _ragged_error(rows: Any) -> InputError:
    widths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for row, width in enumerate(widths):
        if width != widths[0]:
            return InputError(f"X is ragged: {position(row)} has {width} values, not {widths[0]}.")
    return InputError("The cells of X must be single numbers.")


def _as_floats(X: Array) -> Array:
    if X.dtype.kind in "fiub":
        return X.astype(np.float32 if X.dtype.kind == "f" and X.itemsize <= 4 else np.float64)
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold real numbers.")
    return Table.from_rows(default_names(X.shape[1]), X.tolist()).to_matrix()
