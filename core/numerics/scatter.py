"""Weighted sums of the outer products of rows."""

import numpy as np

from core.numerics.arrays import NO_CODES, Array, Floats, Indices, Matrix
from core.numerics.devices import Device, is_foreign, to_host
from core.numerics.jit import compiled
from core.numerics.lanes import DOUBLES, aligned, flat, load, scratch, store
from core.numerics.products import TILE_HEIGHT, add_scaled, six_rows
from core.numerics.threads import sum_ranges

NO_TAIL = np.empty((0, 0))
_TILE_WIDTH = 192
_MANY = 400  # rows of a result, beyond which each thread's own copy of it is dear


def scatter(
    X: Matrix,
    rows: Indices,
    weights: Floats,
    centres: Floats | None = None,
    codes: Indices = NO_CODES,
    tail: Floats = NO_TAIL,
) -> Floats:
    """The sum of `weights[i] * outer(v, v)`, where `v` is `X[rows[i]]` and then a 1.

    A dense NumPy row is first lengthened by that of any `tail`, and from a dense row any
    `centres[codes[i]]` is subtracted.
    """
    size = X.shape[1] + tail.shape[1] + 1
    centres = np.zeros((1, size - 1)) if centres is None else centres
    if is_foreign(X):
        device, total = Device(X), np.zeros((size, size))
        for span, block in device.blocks(X, rows):
            block = block - device.take(device.put(centres), codes[span])
            block = device.xp.concat((block, device.xp.ones_like(block[:, :1])), axis=1)
            total += to_host((block.T * device.put(weights[span])) @ block)
        return total
    dense = isinstance(X, np.ndarray)

    def part(start: int, stop: int) -> Floats:
        shifted, panels, sums = scatter_buffers(size, dense * (stop - start))
        own, factors = rows[start:stop], weights[start:stop]
        if dense:
            add_scatter(X, tail, own, factors, centres, codes[start:stop], shifted, panels, sums)
        else:
            _scatter_sparse(X.indptr, X.indices, X.data, own, factors, size - 1, sums)
        return sums

    each = 10 + size * (1 + 0.03 * size) if dense else (X.nnz / X.shape[0] + 2) ** 2 / 2
    lower = sum_ranges(part, rows.size, rows.size * each, 2 if size > _MANY else 8)
    mirror(lower, whole := np.empty((size, size)))
    return whole


def row_products(X: Floats) -> Floats:
    """`X @ X.T` for C-ordered doubles. Where it is brief, no BLAS thread is left spinning."""
    size, width = X.shape

    def part(start: int, stop: int) -> Floats:
        panels, sums = aligned((-(-size // DOUBLES), 256, DOUBLES)), np.zeros((size, size))
        _add_row_products(X, start, stop, panels, sums)
        return sums

    with np.errstate(over="ignore", invalid="ignore"):
        if not TILE_HEIGHT <= size <= _MANY or X.size * size < 2**18:
            return np.asarray(X @ X.T)
        lower = sum_ranges(part, width, X.size * (0.5 + 0.025 * size), 2)
    mirror(lower, whole := np.empty((size, size)))
    return whole


def scatter_buffers(size: int, rows: int) -> tuple[Floats, Floats, Floats]:
    """The last three arguments of `add_scatter`, for a result of this size."""
    padded, depth = -(-size // 24) * 24, min(rows, 128)  # whole tiles, and whole lanes
    panels = aligned((padded // DOUBLES, depth, DOUBLES))
    return aligned((depth, padded)), panels, np.zeros((padded, padded))


@compiled
def mirror(lower: Floats, out: Floats) -> None:
    """Fill a symmetric matrix from a lower triangle."""
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = out[j, i] = lower[i, j]


@compiled
def add_scatter(
    X: Array,
    tail: Floats,
    rows: Indices,
    weights: Floats,
    centres: Floats,
    codes: Indices,
    shifted: Floats,
    panels: Floats,
    sums: Floats,
) -> None:
    """Add `scatter` of dense rows to the lower triangle of `sums`, a block of rows at a time."""
    columns, (depth, padded) = X.shape[1] + tail.shape[1], shifted.shape
    for first in range(0, rows.size, max(depth, 1)):
        count = min(depth, rows.size - first)
        for k in range(count):
            source, target = X[rows[first + k]], shifted[k]
            centre = centres[codes[first + k] if codes.size else 0]
            for j in range(source.size):
                target[j] = source[j] - centre[j]
            for j in range(source.size, columns):
                target[j] = tail[rows[first + k], j - source.size] - centre[j]
            target[columns] = 1.0
        for k in range(count):  # apart, since lanes are slow to load what was just written singly
            for j in range(0, columns + 1, DOUBLES):
                weighted = load(shifted, k * padded + j) * weights[first + k]
                store(panels, j * depth + k * DOUBLES, weighted)
        _add_lower(shifted[:count].T, panels, columns + 1, sums)


@compiled
def _add_row_products(X: Floats, start: int, stop: int, panels: Floats, sums: Floats) -> None:
    last = len(X) - 1
    for first in range(start, stop, panels.shape[1]):
        block = X[:, first : min(first + panels.shape[1], stop)]
        for top in range(0, len(X), 4):  # four rows to a pass; the last may repeat
            a, b = X[top, first:], X[min(top + 1, last), first:]
            c, d = X[min(top + 2, last), first:], X[min(top + 3, last), first:]
            lanes = flat(panels[top // DOUBLES])[top % DOUBLES :]
            for k in range(block.shape[1]):
                at = k * DOUBLES
                lanes[at], lanes[at + 1], lanes[at + 2], lanes[at + 3] = a[k], b[k], c[k], d[k]
        _add_lower(block, panels, len(X), sums)


@compiled
def _add_lower(A: Floats, panels: Floats, size: int, sums: Floats) -> None:
    """Add the products of the first rows of A with those that the panels hold, up to its own."""
    tile, depth = scratch(panels, TILE_HEIGHT, _TILE_WIDTH), panels.shape[1]
    for left in range(0, size, _TILE_WIDTH):
        for top in range(left, size, TILE_HEIGHT):
            width = min(top + TILE_HEIGHT, size, left + _TILE_WIDTH) - left
            first = min(top, len(A) - TILE_HEIGHT)  # the last rows are moved back
            six_rows(A, first, panels, (left * depth, depth, DOUBLES, A.shape[1]), width, tile)
            for r in range(top - first, TILE_HEIGHT):
                add_scaled(tile[r], 1.0, sums[first + r, left : left + width])


@compiled
def _scatter_sparse(
    indptr: Array,
    indices: Array,
    data: Array,
    rows: Indices,
    weights: Floats,
    last: int,
    sums: Floats,
) -> None:
    for k in range(rows.size):
        start, stop = np.uintp(indptr[rows[k]]), np.uintp(indptr[rows[k] + 1])
        sums[last, last] += weights[k]
        for p in range(start, stop):
            value, target = weights[k] * data[p], sums[indices[p]]
            sums[last, indices[p]] += value
            for q in range(start, p + np.uintp(1)):
                target[np.uintp(indices[q])] += value * data[q]
