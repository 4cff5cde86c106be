"""The role of a classifier that takes rows without a label."""

from numbers import Real
from typing import Any

import numpy as np

from core.base.declaration import estimator
from core.base.errors import InputError
from core.base.rows import take_rows
from core.base.table import Column, Table
from core.base.targets import Labels, Weights, read_labels
from core.numerics.arrays import Array, Mask
from core.numerics.devices import to_host
from core.roles.predictors import Classifier


@estimator
class SemiSupervised(Classifier):
    """In the `Labels` that `_fit` gets, a row without a label has the code -1."""

    _role = "semi_supervised"

    def _read_target(self, y: Any, rows: int, weights: Weights) -> Labels:
        return read_partial_labels(y, rows, weights)


def read_partial_labels(y: Any, rows: int, weights: Weights) -> Labels:
    """A gap marks a row without a label. So does -1, except in a `Column`, which knows its gaps."""
    if isinstance(y, Column):
        gaps = y.gaps
    elif (y := _as_cells(y)) is not None and y.shape[1:] in ((), (1,)):
        gaps = _gaps(y.ravel())
    else:
        return read_labels(y, rows, weights)  # which says what is wrong
    if gaps.size != rows:
        raise InputError(f"y has {gaps.size} values for {rows} rows.")
    known = np.flatnonzero(~gaps if weights is None else ~gaps & (weights > 0))
    if not known.size:
        raise InputError("No row has a label. Label at least one row of each class.")
    classes, own = read_labels(take_rows(y, known), known.size)
    codes = np.full(rows, -1)
    codes[known] = own
    return Labels(classes, codes)


def _as_cells(y: Any) -> Array | None:
    if y is None:
        return None
    if isinstance(y, Table):
        raise InputError("y has several columns, but this estimator takes one.")
    if hasattr(y, "iloc") and np.any(y.isna()):
        return np.asarray(y.to_numpy(object, na_value=None))
    mixed = isinstance(y, list | tuple) and len(set(map(type, y))) > 1
    return np.atleast_1d(np.asarray(to_host(y), object if mixed else None))


def _gaps(cells: Array) -> Mask:
    if cells.dtype.kind in "UO" and "-1" in {cell for cell in cells.tolist() if type(cell) is str}:
        raise InputError(
            "y holds the text '-1'. Mark a row without a label by None or by the number -1, "
            "in a list or in an array of objects."
        )
    if cells.dtype.kind == "O":
        return np.array(list(map(_is_gap, cells)), bool)
    return (
        (cells == -1) | np.isnan(cells) if cells.dtype.kind in "fi" else np.zeros(cells.size, bool)
    )


def _is_gap(cell: Any) -> bool:
    if isinstance(cell, Real):
        return bool(cell != cell or cell == -1)
    return cell is None or type(cell).__name__ == "NAType"  # pandas' NA has no truth value
