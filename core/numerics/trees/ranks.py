"""Columns as the ranks of their values, which is all that a split depends on.

A key is a rank shifted up by 32 bits, with a row in the lower half. Keys sort by counting.
"""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.columns import SortedColumns
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges

ROW = 2**32 - 1
"""The mask of a key's row. As a row, it stands for all those that a sparse column lacks."""
BUCKETS = 2**11


class Ranks(NamedTuple):
    """Column `j` has the entries from `starts[j]` on, by row. Without `rows`, it has every row."""

    starts: Indices
    rows: Array
    ranks: Array
    levels: Floats
    """The distinct values of column `j` in order, NaN last, from `starts[j] + j` on."""
    zeros: Array
    """The rank of 0 in each sparse column."""

    @classmethod
    def of(cls, X: Matrix) -> "Ranks":
        """Rank a matrix. A sparse one stays so where that saves much memory."""
        (height, width), zeros = X.shape, np.zeros(X.shape[1], np.int32)
        if not isinstance(X, np.ndarray) and height * width > max(12 * X.nnz, 2**22):
            columns = SortedColumns.of(X)
            starts, rows, _ = columns
            ranks, levels = np.empty(rows.size, np.int32), np.empty(rows.size + width)
            _rank(columns, True, ranks, levels, zeros)
            order = np.argsort(np.repeat(np.arange(width) * height, np.diff(starts)) + rows)
            return cls(starts, rows[order].astype(np.int32), ranks[order], levels, zeros)
        ranks, levels = np.empty(height * width, np.int32), np.empty((height + 1) * width)
        X = X if isinstance(X, np.ndarray) else X.tocsc()

        def part(start: int, stop: int) -> None:
            columns = SortedColumns.of(to_dense(X[:, start:stop]))
            _rank(columns, False, ranks[start * height :], levels[start * (height + 1) :], zeros)

        map_ranges(part, width, 30.0 * ranks.size, longest=max(2**20 // height, 1))
        return cls(np.arange(width + 1) * height, np.empty(0, np.int32), ranks, levels, zeros)


@compiled
def _rank(columns: SortedColumns, sparse: bool, ranks: Array, levels: Floats, zeros: Array) -> None:
    starts, rows, values = columns
    for j in range(starts.size - 1):
        own, rank, zero_is_due = levels[starts[j] + j :], -1, sparse
        for p in range(starts[j], starts[j + 1] + 1):
            if zero_is_due and (p == starts[j + 1] or not values[p] < 0):
                rank, zero_is_due = rank + 1, False
                own[rank], zeros[j] = 0.0, rank
            if p < starts[j + 1]:
                rank += rank < 0 or not (values[p] == own[rank] or np.isnan(own[rank]))
                own[rank], ranks[p if sparse else starts[j] + rows[p]] = values[p], rank


@compiled
def rank_at(data: Ranks, j: int, row: int) -> int:
    """The rank of one cell."""
    low, stop = data.starts[j], data.starts[j + 1]
    if not data.rows.size:
        return int(np.intp(data.ranks[np.uintp(low + row)]))
    span = stop - low
    while span > 1:
        half = span >> 1
        low, span = low + half * (data.rows[np.uintp(low + half)] <= row), span - half
    return int(data.ranks[low] if span and data.rows[low] == row else data.zeros[j])


@compiled
def gather_keys(data: Ranks, j: int, rows: Array, homes: Array, node: int, keys: Indices) -> int:
    """Set the keys of a node's rows, whose `homes` are that node; return how many there are."""
    start, stop, count = data.starts[j], data.starts[j + 1], 0
    if not data.rows.size:
        column = data.ranks[start:stop]
        for p in range(rows.size):
            keys[p] = np.intp(column[np.uintp(rows[p])]) << 32 | rows[p]
        return int(rows.size)
    if stop - start < 12 * rows.size:
        for p in range(start, stop):
            keys[count] = np.intp(data.ranks[p]) << 32 | data.rows[p]
            count += homes[np.uintp(data.rows[p])] == node
    else:
        for row in rows:
            rank = rank_at(data, j, row)
            keys[count] = rank << 32 | row
            count += rank != data.zeros[j]
    keys[count] = np.intp(data.zeros[j]) << 32 | ROW
    return int(count + (count < rows.size))


@compiled
def sort_keys(keys: Indices, count: int, buckets: Array) -> int:
    """Sort the first keys of `keys[0]` by rank. Return which of the two lines then holds them, or
    -1 if they have but one rank."""
    line, low, high = 0, keys[0, 0], keys[0, 0]
    for p in range(count):
        low, high = min(low, keys[0, p]), max(high, keys[0, p])
    low, span = low >> 32 << 32, (high >> 32) - (low >> 32)
    if not span:
        return -1
    if count <= 20:  # each key is put straight into its place
        for p in range(count):
            place = 0
            for q in range(count):
                place += keys[0, q] < keys[0, p]
            keys[1, np.uintp(place)] = keys[0, p]
        return 1
    bits = most = 1
    while span >> bits:
        bits += 1
    while 1 << most < min(2 * count, BUCKETS):
        most += 1
    step = -(-bits // -(-bits // most))
    for shift in range(32, 32 + bits, step):
        source, target, mask, total = keys[line], keys[1 - line], (1 << step) - 1, 0
        for b in range(mask + 1):
            buckets[b] = 0
        for p in range(count):
            buckets[np.uintp((source[p] - low) >> shift & mask)] += 1
        for b in range(mask + 1):
            buckets[b], total = total, total + buckets[b]
        for p in range(count):
            bucket = np.uintp((source[p] - low) >> shift & mask)
            target[np.uintp(buckets[bucket])] = source[p]
            buckets[bucket] += 1
        line = 1 - line
    return line
