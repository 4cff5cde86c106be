"""Counts how often each column is named in each row, into a sparse matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Sparse
from core.numerics.jit import compiled

_COLUMN = 2**32 - 1  # the bits of a cell that hold its column; the rest hold its row


def sorted_cells(first: int, lengths: Indices, columns: Array) -> Array:
    """The cells that `columns` name: that many for each row from `first` on, where -1 is none."""
    cells = np.empty(columns.size, np.int64)
    cells = cells[: _name_cells(first, lengths, columns, cells)]
    cells.sort()
    return cells


def counted(cells: Array, shape: tuple[int, int]) -> Sparse:
    """The matrix of how often each of some sorted cells stands."""
    kind: Any = np.int32 if cells.size < 2**31 else np.int64
    starts, columns = np.zeros(shape[0] + 1, kind), np.empty(cells.size, kind)
    size = _count(cells, starts, columns, counts := np.zeros(cells.size))
    return sp.csr_matrix((counts[:size], columns[:size], starts), shape)


@compiled
def _name_cells(first: int, lengths: Indices, columns: Array, cells: Array) -> int:
    start = size = 0
    for i in range(lengths.size):
        for column in columns[start : start + lengths[i]]:
            cells[size] = (first + i) << 32 | column
            size += column >= 0
        start += lengths[i]
    return size


@compiled
def _count(cells: Array, starts: Array, columns: Array, counts: Floats) -> int:
    size = 0
    for k in range(cells.size):
        size += k == 0 or cells[k] != cells[k - 1]
        columns[size - 1], starts[(cells[k] >> 32) + 1] = cells[k] & _COLUMN, size
        counts[size - 1] += 1
    for i in range(1, starts.size):  # a row without cells ends where the one before it does
        starts[i] = max(starts[i], starts[i - 1])
    return size
