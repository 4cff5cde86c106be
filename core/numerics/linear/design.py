"""The rows of a linear problem, and the products with them that its solvers need.

A model is a row `[w, level, bias]` for each output. Its scores are `(X - centre) @ w + level`, and
it is tied by `level = centre @ w + scaling * bias`. So the intercept is `scaling * bias`, and is
penalised through `bias`, while an offset in X never enters a square.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.columns import shift_full_columns
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, compiled_sum, variable
from core.numerics.lanes import prefetch
from core.numerics.linear.outputs import gathered, product_cost
from core.numerics.products import Multiplier, add_rows, add_scaled, dot, sparse_dot
from core.numerics.scatter import scatter
from core.numerics.threads import map_ranges, sum_ranges

LEVEL, BIAS = -2, -1
FREE = 1e30
"""As `scaling`, it leaves the intercept without a penalty that could show."""
_FAR = 50  # spreads from 0, beyond which a column is worth a centred copy of X


class Lines(NamedTuple):
    """The rows of a matrix, for compiled code. Without `indices`, each holds every column."""

    starts: Indices
    indices: Array
    values: Array

    @classmethod
    def of(cls, X: Matrix) -> "Lines":
        """The rows of a C-ordered or CSR matrix."""
        if isinstance(X, np.ndarray):
            return cls(np.arange(len(X) + 1) * X.shape[1], np.empty(0, np.int32), X.ravel())
        return cls(X.indptr.astype(np.intp), X.indices, X.data)


class Design:
    """X, and the constant column of height `scaling` that stands for the intercept.

    Raises `NonFiniteError` unless X, and the square of each row, is finite.
    """

    def __init__(self, X: Matrix, scaling: float, centring: bool = True) -> None:
        self.rows, self.width = X.shape
        self._given, self.scaling = X, scaling
        X, centre = _centred(X) if centring else (X, np.zeros(self.width))
        self.centre: Floats = centre
        self.X = np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X
        self.is_centred = bool(self.centre.any())
        self.lines = Lines.of(self.X)
        self.tie = np.concatenate((-self.centre, [1.0, -scaling]))
        """Its product with a model is 0."""
        self.pass_cost = float(
            X.size * (0.45 if isinstance(X, np.ndarray) else 1.5) + 3 * self.rows
        )
        """Roughly the nanoseconds of one product."""
        self.squares = squared_lengths(self.lines) + scaling * scaling
        """The squared length of each row, with the constant column."""
        require_finite(self.squares)

    @cached_property
    def gram_cost(self) -> float:
        """Roughly the nanoseconds of `gram` on all rows."""
        if isinstance(self.X, np.ndarray):
            return float(self.rows * self.width * (0.6 + 0.025 * self.width))
        return float(np.square(np.diff(self.lines.starts) + 2.0).sum())

    def product_cost(self, outputs: int) -> float:
        """Roughly the nanoseconds of one product with a model of that many outputs."""
        tiled = self._suits_tiles(outputs)
        return product_cost(self.X, outputs) if tiled else outputs * self.pass_cost

    def scores(self, model: Floats) -> Floats:
        """A row of scores for each row."""
        is_long = isinstance(self.X, np.ndarray) and self.pass_cost > 50_000
        if is_long or self._suits_tiles(len(model)):
            return Multiplier(model[:, :LEVEL].T, model[:, LEVEL])(self.X)
        out, cost = np.empty((self.rows, len(model))), len(model) * self.pass_cost
        map_ranges(lambda a, b: score_lines(self.lines, model, a, b, out), self.rows, cost)
        return out

    def gather(self, factors: Floats, squared: bool = False) -> Floats:
        """The sum of the rows, or of their squares, times each column of `factors`, as a model."""
        outputs = factors.shape[1]
        if (
            isinstance(self.X, np.ndarray)
            and 3 * np.count_nonzero(factors[:64]) > factors[:64].size
        ):
            if self._suits_tiles(outputs):
                return self._gathered(factors, squared)
            if outputs == 1 and not squared:
                X, own = self.X, factors.ravel()
                return self._summed(lambda a, b, out: _gather_rows(X[a:b], own[a:b], out[0]), 1)
        return self._summed(
            lambda a, b, out: gather_lines(self.lines, factors, squared, a, b, out), outputs
        )

    def curve(self, curvature: Floats, model: Floats) -> Floats:
        """The Hessian of a loss, whose `curvature` is as `Loss` describes, times a model."""
        if self._suits_tiles(len(model)) and curvature[:64].all():
            return self._gathered(curvature, False, model)
        return self._summed(
            lambda a, b, out: _curve(self.lines, curvature, model, a, b, np.empty(len(out)), out),
            len(model),
        )

    def gram(self, factors: Floats, rows: Indices | None = None) -> Floats:
        """The sum of the rows' outer products, each with its level's 1, times their factors."""
        if rows is not None and factors.all():
            return scatter(self.X, rows, factors)
        (held,) = (factors != 0).nonzero()
        return scatter(self.X, held if rows is None else rows[held], factors[held])

    def suits_joint_gram(self, outputs: int) -> bool:
        """Whether `joint_gram` is quicker than a `gram` for each pair of outputs."""
        size, pairs = outputs * (self.width + 1), outputs * (outputs - 1) / 2
        return bool(self.rows * size * (3 + 0.02 * size) < pairs * (self.gram_cost + 30_000))

    def joint_gram(self, factors: Floats, rows: Indices) -> Floats:
        """`gram` for the product of each two columns of `factors`, as [one, :, other, :]."""
        shape = (factors.shape[1], self.width + 1)
        total, height = np.zeros((shape[0] * shape[1],) * 2), max(2**21 // (shape[0] * shape[1]), 1)
        for top in range(0, rows.size, height):
            own = to_dense(self.X[rows[top : top + height]])
            own = np.column_stack((own, np.ones(len(own))))
            joint = (factors[top : top + height, :, np.newaxis] * own[:, np.newaxis]).reshape(
                len(own), -1
            )
            total += joint.T @ joint
        return total.reshape(shape + shape)

    def of_columns(self, columns: Indices) -> "Design":
        """Some of the columns, as they are held. It suits a design with no centre to be tied to."""
        return Design(self.X[:, columns], self.scaling, centring=False)

    def uncentred(self) -> "Design":
        """The same rows as they were given."""
        return Design(self._given, self.scaling, centring=False) if self.is_centred else self

    @cached_property
    def columns(self) -> Lines:
        """The columns, and then the constant one."""
        X, constant = self.X, np.full((1, self.rows), self.scaling)
        if isinstance(X, np.ndarray):
            return Lines.of(np.concatenate((X.T, constant), dtype=X.dtype))
        return Lines.of(sp.vstack((X.T.tocsr(), sp.csr_array(constant)), "csr"))

    def _suits_tiles(self, outputs: int) -> bool:
        return outputs > 2 and isinstance(self.X, np.ndarray)

    @property
    def _most_parts(self) -> int:
        """Each part has sums of its own, so there are many only where those are small."""
        return 8 if 100 * self.width < self.X.size else 2

    def _gathered(self, factors: Floats, squared: bool, model: Floats | None = None) -> Floats:
        out = np.zeros((factors.shape[1], self.width + 2))
        out[:, :BIAS] = gathered(self.X, factors, self._most_parts, squared, model)
        return out

    def _summed(self, add: Callable[[int, int, Floats], None], outputs: int) -> Floats:
        def part(start: int, stop: int) -> Floats:
            out = np.zeros((outputs, self.width + 2))
            add(start, stop, out)
            return out

        return sum_ranges(part, self.rows, outputs * self.pass_cost, self._most_parts)


def squared_lengths(lines: Lines) -> Floats:
    """The squared length of each row."""
    out = np.empty(lines.starts.size - 1)
    map_ranges(lambda a, b: _squares(lines, a, b, out), out.size, 0.4 * lines.values.size)
    return out


def _centred(X: Matrix) -> tuple[Matrix, Floats]:
    sample = X[:: X.shape[0] // 16 + 1]
    if not isinstance(X, np.ndarray):
        full = np.flatnonzero(np.bincount(sample.indices) == sample.shape[0])
        centre = np.zeros(X.shape[1])
        if full.size:
            centre[full] = _far_centre(to_dense(sample[:, full]))
        return shift_full_columns(X, centre) if centre.any() else (X, centre)
    centre = _far_centre(sample)
    return np.subtract(X, centre, order="C") if centre.any() else X, centre


def _far_centre(sample: Array) -> Floats:
    """Each column's median if it is far from 0, and otherwise 0."""
    ordered, centre = np.array(sample.T, np.float64, order="C"), np.empty(sample.shape[1])
    ordered.sort()
    _far_medians(ordered, centre)
    return centre


@compiled
def _far_medians(ordered: Floats, centre: Floats) -> None:
    count = ordered.shape[1]
    for j in range(centre.size):
        middle = ordered[j, count // 2]
        spread = ordered[j, -1 - count // 8] - ordered[j, count // 8]
        centre[j] = middle if abs(middle) / _FAR > (spread or 1.0) else 0.0


@compiled
def line_dot(lines: Lines, i: int, vector: Floats) -> float:
    """The inner product of a row and the start of a vector."""
    start, stop = lines.starts[i], lines.starts[i + 1]
    if lines.indices.size:
        return sparse_dot(lines.indices, lines.values, start, stop, vector)
    return dot(lines.values[start:stop], vector)


@compiled
def add_line(lines: Lines, i: int, factor: float, vector: Floats) -> None:
    """Add a multiple of a row to the start of a vector."""
    start, stop = lines.starts[i], lines.starts[i + 1]
    if lines.indices.size:
        for p in range(np.uintp(start), np.uintp(stop)):
            vector[np.uintp(lines.indices[p])] += factor * lines.values[p]
    else:
        add_scaled(lines.values[start:stop], factor, vector[: stop - start])


@compiled
def fetch_line(lines: Lines, i: int) -> None:
    """Have a row on its way from memory, for a solver that visits rows in random order."""
    start = lines.starts[i]
    stop = min(lines.starts[i + 1], start + 128)
    for p in range(start, stop, 8):
        prefetch(lines.values, p)
    for p in range(start, stop if lines.indices.size else start, 16):
        prefetch(lines.indices, p)


@compiled
def score_lines(lines: Lines, model: Floats, start: int, stop: int, out: Floats) -> None:
    """`Design.scores` for some rows."""
    for i in range(start, stop):
        for m in range(len(model)):
            out[i, m] = line_dot(lines, i, model[m]) + model[m, LEVEL]


@compiled
def gather_lines(
    lines: Lines, factors: Floats, squared: bool, start: int, stop: int, out: Floats
) -> None:
    """Add `Design.gather` of some rows to `out`."""
    for i in range(start, stop):
        for m in range(len(out)):
            factor, sums, first = factors[i, m], out[m], lines.starts[i]
            sums[LEVEL] += factor
            if factor and not squared:
                add_line(lines, i, factor, sums)
            for p in range(first, lines.starts[i + 1] if factor and squared else first):
                column = lines.indices[p] if lines.indices.size else p - first
                sums[np.uintp(column)] += factor * lines.values[p] * lines.values[p]


@compiled_sum
def _gather_rows(X: Array, factors: Floats, out: Floats) -> None:
    add_rows(X, variable(0), factors, 1.0, out[:LEVEL])
    total = 0.0
    for i in range(factors.size):
        total += factors[i]
    out[LEVEL] += total


@compiled
def _curve(
    lines: Lines,
    curvature: Floats,
    model: Floats,
    start: int,
    stop: int,
    moves: Floats,
    out: Floats,
) -> None:
    for i in range(start, stop):
        total = mean = 0.0
        for m in range(moves.size):
            if curvature[i, m]:
                moves[m] = line_dot(lines, i, model[m]) + model[m, LEVEL]
                total, mean = total + curvature[i, m], mean + curvature[i, m] * moves[m]
        mean = mean / total if moves.size > 1 and total else 0.0
        for m in range(moves.size):
            if curvature[i, m]:
                factor = curvature[i, m] * (moves[m] - mean)
                add_line(lines, i, factor, out[m])
                out[m, LEVEL] += factor


@compiled
def _squares(lines: Lines, start: int, stop: int, out: Floats) -> None:
    for i in range(start, stop):
        row = lines.values[lines.starts[i] : lines.starts[i + 1]]
        out[i] = dot(row, row)
