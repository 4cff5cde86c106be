"""Puts numbers, one-hot codes and sparse blocks side by side."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Matrix, Sparse
from core.numerics.jit import compiled


def side_by_side(
    numbers: Array, codes: Array, sizes: Indices, blocks: Sequence[Sparse], sparse: bool
) -> Matrix:
    """Column `k` of the codes becomes `sizes[k]` columns; a code of that size marks none."""
    if not sparse and not sizes.size and not blocks:
        return numbers
    rows, width = len(numbers), numbers.shape[1] + int(sizes.sum())
    counts = np.count_nonzero(numbers, axis=1) + np.count_nonzero(codes < sizes, axis=1)
    starts = np.append(0, np.cumsum(counts))
    for block in blocks:
        starts += block.indptr
    kind = np.int32 if starts[-1] < 2**31 else np.int64
    indices, data, ends = np.empty(starts[-1], kind), np.empty(starts[-1]), starts[:-1].copy()
    _put_cells(np.ascontiguousarray(numbers, np.float64), codes, sizes, ends, indices, data)
    for block in blocks:
        _put_block(block.indptr, block.indices, block.data, width, ends, indices, data)
        width += block.shape[1]
    if sparse:
        return sp.csr_array((data, indices, starts.astype(kind)), (rows, width))
    _spread(starts, indices, data, out := np.zeros((rows, width)))
    return out


@compiled
def _put_cells(
    numbers: Floats, codes: Array, sizes: Indices, ends: Indices, indices: Array, data: Floats
) -> None:
    for i in range(ends.size):
        at, first = ends[i], numbers.shape[1]
        for j in range(numbers.shape[1]):
            if numbers[i, j]:
                indices[at], data[at], at = j, numbers[i, j], at + 1
        for k in range(sizes.size):
            if codes[i, k] < sizes[k]:
                indices[at], data[at], at = first + codes[i, k], 1.0, at + 1
            first += sizes[k]
        ends[i] = at


@compiled
def _put_block(
    starts: Array,
    columns: Array,
    values: Floats,
    first: int,
    ends: Indices,
    indices: Array,
    data: Floats,
) -> None:
    for i in range(ends.size):
        for p in range(starts[i], starts[i + 1]):
            indices[ends[i]], data[ends[i]] = first + columns[p], values[p]
            ends[i] += 1


@compiled
def _spread(starts: Indices, indices: Array, data: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for p in range(starts[i], starts[i + 1]):
            out[i, indices[p]] = data[p]
