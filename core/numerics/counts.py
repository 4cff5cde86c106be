"""Counts by class, and the scores of tables of category codes."""

from collections.abc import Callable

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, stored_values
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.posteriors import LinearScores, Scores, rule_out
from core.numerics.products import add_scaled
from core.numerics.threads import sum_ranges

_NONE = np.empty(0)


def class_sums(X: Matrix, codes: Indices, classes: int, weights: Floats | None) -> Floats:
    """For each class, the weighted sum of its rows."""
    scale, dense = _NONE if weights is None else weights, isinstance(X, np.ndarray)

    def part(start: int, stop: int) -> Floats:
        sums = np.zeros((classes, X.shape[1]))
        if dense:
            _add_rows(X, codes, scale, start, stop, sums)
        else:
            _add_entries(X.indptr, X.indices, X.data, codes, scale, start, stop, sums)
        return sums

    # Every part has sums of its own, so there are parts only where values outnumber those.
    most = int(min(max(X.size / (classes * X.shape[1]) // 4 * 2, 1), 8))
    total = sum_ranges(part, X.shape[0], X.size * (0.4 if dense else 1.5), most)
    require_finite(total)
    return total


def chi_squared(sums: Floats, totals: Floats) -> Floats:
    """Pearson's statistic of each column of class sums, against the classes' shares of the rows."""
    out: Floats = sums.sum(axis=0)
    _departures(sums, totals / totals.sum(), out, departures := np.zeros(out.size))
    with np.errstate(invalid="ignore"):
        out *= departures * (departures > 1e-26)  # less than that is rounding
    return out


def to_flags(X: Matrix, threshold: float) -> Matrix:
    """1 where a value is on the other side of the threshold from 0, so that sparse stays sparse."""
    values = stored_values(X)
    compare = np.greater if threshold >= 0 else np.less_equal
    flags = compare(values, np.float64(threshold)).view(np.uint8)
    return flags if isinstance(X, np.ndarray) else type(X)((flags, X.indices, X.indptr), X.shape)


def largest_codes(X: Array, weights: Floats | None) -> Floats:
    """The largest value of each column among the rows that have weight."""
    largest = np.zeros(X.shape[1])
    _scan_codes(X, _NONE if weights is None else weights, largest)
    return largest


def category_counts(
    X: Array, starts: Indices, codes: Indices, classes: int, weights: Floats | None
) -> Floats:
    """A row of class weights for each category; those of column `j` begin at `starts[j]`."""

    def part(start: int, stop: int) -> Floats:
        counts = np.zeros((starts[-1], classes))
        _add_codes(X, starts, codes, _NONE if weights is None else weights, start, stop, counts)
        return counts

    most = 2 if X.size > 4 * starts[-1] * classes else 1
    return sum_ranges(part, len(X), 1.5 * X.size, most)


class CountScores(LinearScores):
    """Linear scores whose second half of columns counts logarithms of 0, for `rule_out`."""

    def __init__(
        self, weights: Floats, levels: Floats, prepare: Callable[[Matrix], Matrix] | None = None
    ) -> None:
        super().__init__(weights, levels, prepare=prepare)
        self.classes //= 2

    def _logs(self, X: Matrix, start: int, stop: int, kind: int) -> Floats:
        return rule_out(super()._logs(X, start, stop, kind), kind)


class CategoryScores(Scores):
    """Adds a row of `table` for each cell's code, and nothing for a code past its column's rows."""

    def __init__(self, table: Floats, starts: Indices, levels: Floats, classes: int) -> None:
        self._table, self._starts, self._levels, self.classes = table, starts, levels, classes

    def _cost(self, X: Matrix) -> float:
        return float(X.size * (2 + 0.4 * self.classes))

    def _logs(self, X: Matrix, start: int, stop: int, kind: int) -> Floats:
        logs = np.empty((stop - start, self._levels.size))
        _look_up(X[start:stop], self._starts, self._table, self._levels, logs)
        return logs if logs.shape[1] == self.classes else rule_out(logs, kind)


@compiled
def _departures(sums: Floats, shares: Floats, whole: Floats, out: Floats) -> None:
    for c in range(shares.size):
        for j in range(out.size):
            out[j] += (sums[c, j] / whole[j] - shares[c]) ** 2 / shares[c]


@compiled
def _add_rows(
    X: Array, codes: Indices, weights: Floats, start: int, stop: int, sums: Floats
) -> None:
    for i in range(start, stop):
        add_scaled(X[i], weights[i] if weights.size else 1.0, sums[codes[i]])


@compiled
def _add_entries(
    indptr: Array,
    indices: Array,
    data: Array,
    codes: Indices,
    weights: Floats,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    for i in range(start, stop):
        own, weight = sums[codes[i]], weights[i] if weights.size else 1.0
        for p in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            own[np.uintp(indices[p])] += weight * data[p]


@compiled
def _scan_codes(X: Array, weights: Floats, largest: Floats) -> None:
    for i in range(len(X)):
        for j in range(largest.size if not weights.size or weights[i] else 0):
            largest[j] = max(largest[j], X[i, j])


@compiled
def _add_codes(
    X: Array,
    starts: Indices,
    codes: Indices,
    weights: Floats,
    start: int,
    stop: int,
    counts: Floats,
) -> None:
    for i in range(start, stop):
        weight, own = weights[i] if weights.size else 1.0, np.uintp(codes[i])
        for j in range(X.shape[1] if weight else 0):
            counts[np.uintp(starts[j] + np.intp(X[i, j])), own] += weight


@compiled
def _look_up(X: Array, starts: Indices, table: Floats, levels: Floats, logs: Floats) -> None:
    for i in range(len(X)):
        for c in range(levels.size):
            total = levels[c]
            for j in range(X.shape[1]):
                if X[i, j] < starts[j + 1] - starts[j]:
                    total += table[np.uintp(starts[j] + np.intp(X[i, j])), c]
            logs[i, c] = total
