"""Copies, shifts and sorts the columns of a matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import (
    Array,
    Floats,
    Indices,
    Matrix,
    NonFiniteError,
    Sparse,
    is_by_columns,
)
from core.numerics.finite import any_bad, require_finite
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
    """Those columns, which rise. Any column can raise `NonFiniteError`, as in `require_finite`."""
    if not isinstance(X, np.ndarray):
        require_finite(X, allow_nan)
        return _sparse_columns(X, columns)
    if is_by_columns(X):
        return _take_lines(X.T, columns, allow_nan).T
    if not X.flags.c_contiguous:
        require_finite(X, allow_nan)
        return X[:, columns]
    out = np.empty((len(X), columns.size), X.dtype)

    def part(start: int, stop: int) -> None:
        _copy(X[start:stop], columns, out[start:stop])
        require_finite(X[start:stop], allow_nan)  # while the rows are still in the cache

    map_ranges(part, len(X), X.size * 0.5, longest=max(2**17 // X.shape[1], 1))
    return out


def _take_lines(lines: Array, chosen: Indices, allow_nan: bool) -> Array:
    out = np.empty((chosen.size, lines.shape[1]), lines.dtype)
    slots = np.full(len(lines), -1)
    slots[chosen] = np.arange(chosen.size)

    def part(start: int, stop: int) -> None:
        if _copy_lines(lines[start:stop], slots[start:stop], allow_nan, out):
            raise NonFiniteError

    map_ranges(part, len(lines), lines.size * 0.5)
    return out


def _sparse_columns(X: Sparse, columns: Indices) -> Sparse:
    places, starts = np.full(X.shape[1], -1, X.indices.dtype), np.zeros_like(X.indptr)
    places[columns] = np.arange(columns.size)
    rows, cost = X.shape[0], X.nnz * 1.0
    map_ranges(
        lambda a, b: _count_kept(X.indptr[a : b + 1], X.indices, places, starts[a + 1 :]),
        rows,
        cost,
    )
    np.cumsum(starts, out=starts)
    indices, data = np.empty(starts[-1], X.indices.dtype), np.empty(starts[-1], X.dtype)

    def part(a: int, b: int) -> None:
        own = slice(starts[a], starts[b])
        _keep(X.indices[X.indptr[a] :], X.data[X.indptr[a] :], places, indices[own], data[own])

    map_ranges(part, rows, cost)
    return type(X)((data, indices, starts), (rows, columns.size))


def spread_columns(X: Matrix, columns: Indices, width: int, allow_nan: bool) -> Matrix:
    """Undo `take_columns`, with the same check, and zeros in the other columns."""
    if not isinstance(X, np.ndarray):
        require_finite(X, allow_nan)
        indices = np.empty((1, X.indices.size), X.indices.dtype if width < 2**31 else np.int64)
        _copy(columns[np.newaxis], X.indices, indices)
        return type(X)((X.data.copy(), indices[0], X.indptr.copy()), (X.shape[0], width))
    if is_by_columns(X):
        require_finite(X, allow_nan)
        lines = np.zeros((width, len(X)), X.dtype)
        lines[columns] = X.T
        return lines.T
    is_huge = len(X) * width > 2**22  # the system then hands out pages that are 0 already
    X, out = np.ascontiguousarray(X), (np.zeros if is_huge else np.empty)((len(X), width), X.dtype)

    def part(start: int, stop: int) -> None:
        require_finite(X[start:stop], allow_nan)
        if not is_huge:
            out[start:stop] = 0
        _spread(X[start:stop], columns, out[start:stop])

    map_ranges(part, len(X), out.size * 0.5 + len(X))
    return out


def take_cells(X: Matrix, rows: Indices | None, columns: Indices) -> Matrix:
    """Those columns of those rows, or of all."""
    if not isinstance(X, np.ndarray):
        return X[:, columns] if rows is None else X[:, columns][rows]
    if rows is None and is_by_columns(X):
        return X.T.take(columns, axis=0).T
    out = np.empty((len(X if rows is None else rows), columns.size), X.dtype)
    if rows is None:
        map_ranges(lambda a, b: _copy(X[a:b], columns, out[a:b]), len(out), out.size + len(out))
    else:
        map_ranges(lambda a, b: _pick(X, rows[a:b], columns, out[a:b]), len(out), out.size)
    return out


def copied(X: Matrix) -> Matrix:
    """A copy, by rows, for a model to keep."""
    if not isinstance(X, np.ndarray):
        return X.copy()
    out = np.empty(X.shape, X.dtype)
    map_ranges(lambda a, b: np.copyto(out[a:b], X[a:b]), len(X), X.size * 0.8)
    return out


def joined_columns(blocks: Sequence[Array]) -> Array:
    """`np.hstack`, a band of rows at a time, so that narrow blocks fill the result in the cache."""
    width, height = sum(block.shape[1] for block in blocks), len(blocks[0])
    by_columns = sum(block.shape[1] for block in blocks if is_by_columns(block))
    kind = np.result_type(*{block.dtype for block in blocks})
    out = np.empty((height, width), kind, "F" if 2 * by_columns > width else "C")

    def part(start: int, stop: int) -> None:
        np.concatenate([block[start:stop] for block in blocks], axis=1, out=out[start:stop])

    map_ranges(part, height, out.size + 4 * height * len(blocks))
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
def place_codes(codes: Array, starts: Indices, sizes: Indices, places: Indices) -> bool:
    """With a row for each column of codes, set each place to its column's start plus its code, or
    to -1 unless that is a whole number below the column's size. Return whether any is -1."""
    odd = 0
    for j in range(starts.size):
        own, found, start, size = codes[j], places[j], starts[j], sizes[j]
        for i in range(own.size):
            sound = (own[i] >= 0) & (own[i] < size) & (own[i] == np.rint(own[i]))
            code = np.int32(own[i] if sound else 0)
            found[i], odd = start + code if sound else -1, odd | (not sound)
    return bool(odd)


@compiled
def _copy(X: Array, columns: Indices, out: Array) -> None:
    for i in range(len(X)):
        for j in range(columns.size):
            out[i, j] = X[i, np.uintp(columns[j])]


@compiled
def _copy_lines(lines: Array, slots: Indices, allow_nan: bool, out: Array) -> bool:
    """Copy those that have a slot; return whether any line holds a bad value."""
    for j in range(slots.size):
        line, bad = lines[j], False
        if slots[j] < 0:
            bad = any_bad(line, allow_nan)
        else:
            target = out[slots[j]]
            for i in range(line.size):
                target[i] = line[i]
                bad |= (abs(line[i]) == np.inf) | ((line[i] != line[i]) & (not allow_nan))
        if bad:
            return True
    return False


@compiled
def _count_kept(starts: Array, indices: Array, places: Array, counts: Array) -> None:
    for i in range(starts.size - 1):
        count = 0
        for p in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            count += places[np.uintp(indices[p])] >= 0
        counts[i] = count


@compiled
def _keep(indices: Array, data: Array, places: Array, kept: Array, values: Array) -> None:
    at = p = np.uintp(0)
    while at < np.uintp(kept.size):  # each entry is written, as a test would be mispredicted
        kept[at], values[at] = (place := places[np.uintp(indices[p])]), data[p]
        at, p = at + np.uintp(place >= 0), p + np.uintp(1)


@compiled
def _pick(X: Array, rows: Indices, columns: Indices, out: Array) -> None:
    for i in range(rows.size):
        _copy(X[rows[i] : rows[i] + 1], columns, out[i : i + 1])


@compiled
def _spread(X: Array, columns: Indices, out: Array) -> None:
    for i in range(len(X)):
        for j in range(columns.size):
            out[i, np.uintp(columns[j])] = X[i, j]
