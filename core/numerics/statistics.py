"""Weighted counts, means and squared deviations of every column, by class, in one pass.

A mean is held as a value from the data (its origin) plus a small offset, so a column of
timestamps loses nothing and a constant column has a variance of exactly 0. Groups merge by the
update of Chan, Golub and LeVeque, "Algorithms for computing the sample variance" (1983).
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from core.numerics.arrays import (
    NO_CODES,
    Array,
    Floats,
    Indices,
    Mask,
    Matrix,
    NonFiniteError,
    Sparse,
    fold_of,
    folded,
    is_by_columns,
)
from core.numerics.devices import Device, is_foreign, to_host
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.lanes import flat
from core.numerics.threads import map_ranges

_WEIGHT, _ORIGIN, _OFFSET, _SQUARES = range(4)
_NONE = np.empty(0)
_STRIP = 1024  # columns, whose sums stay in the cache

CANCELLED = 1e-3
"""Plain sums of squares are quicker, and serve unless less than this share of one is left."""


class ClassStatistics(NamedTuple):
    """The moments of each class and column. Every property has the shape (classes, columns)."""

    cells: Floats

    @classmethod
    def of(cls, weight: Array, mean: Array, variance: Array) -> "ClassStatistics":
        """The statistics that have these values."""
        cells = np.zeros((4, *mean.shape))
        cells[_WEIGHT], cells[_ORIGIN], cells[_SQUARES] = weight, mean, weight * variance
        return cls(cells)

    @property
    def weight(self) -> Floats:
        """The total weight of the values that are not missing."""
        return self.cells[_WEIGHT, ...]

    @property
    def mean(self) -> Floats:
        """The weighted mean, or 0 where there is no value."""
        return self.cells[_ORIGIN, ...] + self.cells[_OFFSET, ...]

    @property
    def squares(self) -> Floats:
        """The weighted sum of squared deviations from the mean."""
        return self.cells[_SQUARES, ...]

    @property
    def variance(self) -> Floats:
        """The population variance, or 0 where there is no value."""
        return self.squares / np.maximum(self.weight, 5e-324)

    def merged(self, other: "ClassStatistics") -> "ClassStatistics":
        """The statistics of both sets of rows together."""
        cells = self.cells.copy()
        _merge(cells, other.cells)
        return ClassStatistics(cells)

    def of_columns(self, columns: Indices) -> "ClassStatistics":
        """The statistics of some of the columns."""
        return ClassStatistics(self.cells.take(columns, axis=2))

    def pooled(self) -> "ClassStatistics":
        """The statistics of all classes as one."""
        cells = np.zeros((4, 1, self.cells.shape[2]))
        _merge(cells, self.cells)
        return ClassStatistics(cells)

    def means_less(self, other: "ClassStatistics") -> Floats:
        """The difference of the means, which loses nothing to an offset that they share."""
        gaps = self.cells[_ORIGIN : _OFFSET + 1] - other.cells[_ORIGIN : _OFFSET + 1]
        return gaps[0, ...] + gaps[1, ...]

    def between_classes(self) -> Floats:
        """For each column, the squared deviations of the class means from the overall mean."""
        _spread_of_means(self.cells, out := np.empty(self.cells.shape[2]))
        return out


def class_statistics(
    X: Matrix,
    codes: Indices | None = None,
    classes: int = 1,
    weights: Floats | None = None,
    *,
    allow_nan: bool = False,
) -> ClassStatistics:
    """The moments of X, where row `i` is of class `codes[i]`. NaN, if allowed, is left out.

    Raises `NonFiniteError` for any other value that is not finite, so X needs no other scan.
    """
    if is_foreign(X):
        return _on_device(X, codes, classes, np.ones(X.shape[0]) if weights is None else weights)
    codes, scale = NO_CODES if codes is None else codes, _NONE if weights is None else weights
    if not isinstance(X, np.ndarray):
        require_finite(X, allow_nan)
        cells = _in_parts(partial(_of_entries, X, codes, classes, scale), X, classes, 5)
    elif classes == 1 and weights is None and (fold := fold_of(X)) > 1:
        whole, rest = folded(X, fold)
        cells = class_statistics(whole, allow_nan=allow_nan).cells.reshape(4, fold, -1)
        found = ClassStatistics(cells).pooled()
        cells = found.merged(class_statistics(rest, allow_nan=allow_nan)).cells
    else:
        gappy = allow_nan and bool(np.isnan(X[: 1 + 256 // X.shape[1]]).any())
        cells = _of_dense(X, codes, classes, scale, gappy)
        if allow_nan and not gappy and np.isnan(cells).any():
            cells = _of_dense(X, codes, classes, scale, True)
    require_finite(cells)
    return ClassStatistics(cells)


def _in_parts(part: Callable[[int, int], Floats], X: Matrix, classes: int, cost: float) -> Floats:
    # Every part has cells of its own, so there are parts only where values outnumber cells.
    worth = min(X.size * cost, X.size / (classes * X.shape[1]) * 20_000)
    first, *rest = map_ranges(part, X.shape[0], worth)
    for cells in rest:
        _merge(first, cells)
    return first


def _of_dense(X: Array, codes: Indices, classes: int, weights: Floats, gappy: bool) -> Floats:
    scan, cost = (_scan_gappy_blocks, 1.0) if gappy else (_scan_blocks, 0.5)
    width = X.shape[1]

    def add(cells: Floats, start: int, stop: int, left: int, right: int) -> Floats:
        scan(X, codes, weights, start, stop, left, np.empty((5, classes, right - left)), cells)
        return cells

    if width > max(2 * _STRIP, len(X) // classes):  # parts of rows would be all merging
        cells = np.zeros((4, classes, width))
        map_ranges(partial(add, cells, 0, len(X)), width, X.size * cost, longest=_STRIP)
        return cells
    return _in_parts(
        lambda a, b: add(np.zeros((4, classes, width)), a, b, 0, width), X, classes, cost
    )


def _of_entries(
    X: Sparse, codes: Indices, classes: int, weights: Floats, start: int, stop: int
) -> Floats:
    shape = (classes, X.shape[1])
    totals, sums, cells = np.zeros(classes), np.zeros((*shape, 4)), np.zeros((4, *shape))
    _scan_entries(X.indptr, X.indices, X.data, codes, weights, start, stop, totals, sums, cells)
    return cells


def _on_device(X: Any, codes: Indices | None, classes: int, weights: Floats) -> ClassStatistics:
    require_finite(X)
    device, cells = Device(X), np.zeros((4, classes, X.shape[1]))
    for c in range(classes):
        rows = np.flatnonzero((codes is None or codes == c) & (weights > 0))
        for part, block in device.blocks(X, rows):
            own, found = weights[rows[part]], np.zeros_like(cells)
            shares, origin = device.put(own / own.sum()), block[int(own.argmax()), :]
            offset = shares @ (block - origin)
            variance = shares @ (block - origin - offset) ** 2
            found[_WEIGHT, c], found[_SQUARES, c] = own.sum(), to_host(variance) * own.sum()
            found[_ORIGIN, c], found[_OFFSET, c] = to_host(origin), to_host(offset)
            _merge(cells, found)
    require_finite(cells)
    return ClassStatistics(cells)


def column_range(X: Array, weights: Floats | None = None) -> Floats:
    """The least and greatest value of each column, as two rows; NaN where it has no value."""
    scale = _NONE if weights is None else weights

    def part(start: int, stop: int) -> Floats:
        extremes = np.repeat([[np.inf], [-np.inf]], X.shape[1], axis=1)
        _scan_extremes(X, scale, start, stop, extremes[0], extremes[1])
        return extremes

    def of_columns(start: int, stop: int) -> Floats:
        ends = ((np.fmin, np.inf), (np.fmax, -np.inf))
        return np.array([pick.reduce(X[:, start:stop], initial=end) for pick, end in ends], float)

    if weights is None and is_by_columns(X):
        low, high = np.hstack(map_ranges(of_columns, X.shape[1], X.size * 0.6))
    else:
        parts = np.array(map_ranges(part, len(X), X.size * 0.4))
        low, high = parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)
    if (low == -np.inf).any() or (high == np.inf).any():
        raise NonFiniteError
    return np.where(low <= high, [low, high], np.nan)


def constant_columns(X: Matrix, weights: Floats | None) -> Mask:
    """Where the rows that have weight all hold one value, or all hold none."""
    moments = class_statistics(X, weights=weights, allow_nan=True)
    held, total = moments.weight[0], X.shape[0] if weights is None else weights.sum()
    return np.asarray((moments.squares[0] == 0) & ((held == 0) | (held > total * (1 - 1e-12))))


def is_rounding(spread: Floats, level: Floats) -> Mask:
    """Where a spread is no more than the rounding error of values at that level."""
    return spread <= 2 * np.finfo(float).eps * np.abs(level)


@compiled
def _scan_extremes(
    X: Array, weights: Floats, start: int, stop: int, low: Floats, high: Floats
) -> None:
    for i in range(start, stop):
        row = X[i]
        for j in range(low.size if not weights.size or weights[i] > 0 else 0):
            low[j], high[j] = (
                np.fmin(low[j], np.float64(row[j])),
                np.fmax(high[j], np.float64(row[j])),
            )


@compiled
def _class_and_weight(codes: Indices, weights: Floats, i: int) -> tuple[int, float]:
    return codes[i] if codes.size else 0, weights[i] if weights.size else 1.0


@compiled
def _absorb(
    cells: Floats, c: int, j: int, weight: float, origin: float, offset: float, squares: float
) -> None:
    """Merge a group of values into one cell."""
    held = cells[_WEIGHT, c, j]
    if weight > held:  # the heavier side lends its origin, so a light outlier never does
        origin, cells[_ORIGIN, c, j] = cells[_ORIGIN, c, j], origin
        offset, cells[_OFFSET, c, j] = cells[_OFFSET, c, j], offset
        weight, held = held, weight
    cells[_WEIGHT, c, j] = held + weight
    cells[_SQUARES, c, j] += squares
    if weight > 0:
        step = (origin - cells[_ORIGIN, c, j]) + (offset - cells[_OFFSET, c, j])
        share = weight / (held + weight)
        cells[_OFFSET, c, j] += step * share
        cells[_SQUARES, c, j] += step * step * held * share


@compiled
def _merge(into: Floats, cells: Floats) -> None:
    """Merge class by class, or all classes into one if that is all there is room for."""
    for c in range(cells.shape[1]):
        target = min(c, into.shape[1] - 1)
        for j in range(cells.shape[2]):
            _absorb(into, target, j, cells[0, c, j], cells[1, c, j], cells[2, c, j], cells[3, c, j])


@compiled
def _spread_of_means(cells: Floats, out: Floats) -> None:
    for j in range(out.size):
        heaviest, total, mean, out[j] = 0, 0.0, 0.0, 0.0
        for c in range(cells.shape[1]):
            heaviest = c if cells[_WEIGHT, c, j] > cells[_WEIGHT, heaviest, j] else heaviest
        origin, offset = cells[_ORIGIN, heaviest, j], cells[_OFFSET, heaviest, j]
        for turn in range(2):
            for c in range(cells.shape[1]):
                weight = cells[_WEIGHT, c, j]
                step = (cells[_ORIGIN, c, j] - origin) + (cells[_OFFSET, c, j] - offset)
                if turn:
                    out[j] += weight * (step - mean / total) ** 2
                else:
                    total, mean = total + weight, mean + weight * step


@compiled
def _scan_blocks(
    X: Array,
    codes: Indices,
    weights: Floats,
    start: int,
    stop: int,
    left: int,
    sums: Floats,
    cells: Floats,
) -> None:
    classes, width, totals = cells.shape[1], sums.shape[2], sums[3:, :, 0]
    block = max(4096, 128 * classes)
    for top in range(start, stop, block):
        bottom = min(top + block, stop)
        for c in range(classes):
            totals[0, c] = totals[1, c] = 0.0
        for i in range(top, bottom):  # each class is shifted by its heaviest row in the block
            c, weight = _class_and_weight(codes, weights, i)
            totals[0, c] += weight
            if weight > totals[1, c]:
                totals[1, c] = weight
                for j in range(width):
                    sums[0, c, j], sums[1, c, j], sums[2, c, j] = X[i, left + j], 0.0, 0.0
        for i in range(top, bottom):
            c, weight = _class_and_weight(codes, weights, i)
            row, origin, first, second = X[i, left:], sums[0, c], sums[1, c], sums[2, c]
            for j in range(width if weight > 0 else 0):
                step = row[j] - origin[j]
                first[j] += weight * step
                second[j] += weight * step * step
        for c in range(classes):
            for j in range(width if totals[0, c] > 0 else 0):
                offset = sums[1, c, j] / totals[0, c]
                squares = abs(sums[2, c, j] - offset * sums[1, c, j])
                _absorb(cells, c, left + j, totals[0, c], sums[0, c, j], offset, squares)


@compiled
def _scan_gappy_blocks(
    X: Array,
    codes: Indices,
    weights: Floats,
    start: int,
    stop: int,
    left: int,
    sums: Floats,
    cells: Floats,
) -> None:
    """As `_scan_blocks`, but NaN is left out, so each cell has a weight and origin of its own."""
    classes, width, every = cells.shape[1], sums.shape[2], flat(sums)
    block = max(4096, 128 * classes)
    for top in range(start, stop, block):
        for k in range(every.size):
            every[k] = 0.0
        for i in range(top, min(top + block, stop)):
            c, weight = _class_and_weight(codes, weights, i)
            row, origin, heaviest, lighter = X[i, left:], sums[0, c], sums[4, c], 0
            for j in range(width):
                lighter |= heaviest[j] < weight
            for j in range(width if lighter else 0):
                if heaviest[j] < weight and not np.isnan(row[j]):
                    origin[j], heaviest[j] = row[j], weight
        for i in range(top, min(top + block, stop)):
            c, weight = _class_and_weight(codes, weights, i)
            row, origin, first, second = X[i, left:], sums[0, c], sums[1, c], sums[2, c]
            held = sums[3, c]
            for j in range(width if weight > 0 else 0):
                gap, step = row[j] != row[j], row[j] - origin[j]
                step, own = 0.0 if gap else step, 0.0 if gap else weight
                held[j] += own
                first[j] += own * step
                second[j] += own * step * step
        for c in range(classes):
            for j in range(width):
                offset = sums[1, c, j] / sums[3, c, j] if sums[3, c, j] else 0.0
                squares = abs(sums[2, c, j] - offset * sums[1, c, j])
                _absorb(cells, c, left + j, sums[3, c, j], sums[0, c, j], offset, squares)


@compiled
def _scan_entries(
    indptr: Array,
    indices: Array,
    data: Array,
    codes: Indices,
    weights: Floats,
    start: int,
    stop: int,
    totals: Floats,
    sums: Floats,
    cells: Floats,
) -> None:
    """`sums[c, j]` gathers the weight, origin and two shifted sums of a cell's stored values.

    Until the end, the cell's own weight holds that of its NaNs.
    """
    for i in range(start, stop):
        c, weight = _class_and_weight(codes, weights, i)
        totals[c] += weight
        own = sums[c]
        for p in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1] if weight > 0 else 0)):
            j, value = np.uintp(indices[p]), np.float64(data[p])
            if np.isnan(value):
                cells[_WEIGHT, c, j] += weight
                continue
            held, step = own[j, 0], value - own[j, 1]
            if weight > held:  # it outweighs all before it, so the origin moves to it
                own[j, 3] += step * (step * held - 2 * own[j, 2]) if held else 0.0
                own[j, 2] -= step * held
                own[j, 1], step = value, 0.0
            own[j, 0] = held + weight
            own[j, 2] += weight * step
            own[j, 3] += weight * step * step
    for c in range(totals.size):
        for k in range(sums.shape[1]):
            held, origin, first, second = sums[c, k, 0], sums[c, k, 1], sums[c, k, 2], sums[c, k, 3]
            gaps, offset = cells[_WEIGHT, c, k], first / held if held else 0.0
            absent = totals[c] - held - gaps  # the weight of the zeros that are not stored
            cells[_WEIGHT, c, k] = absent if not gaps or absent > 1e-12 * totals[c] else 0.0
            _absorb(cells, c, k, held, origin, offset, abs(second - offset * first))
