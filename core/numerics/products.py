"""Matrix products in register tiles, on the shared pool, which BLAS threads would contend with."""

from functools import partial
from typing import Any

import numpy as np

from core.numerics.arrays import Array, Floats, Matrix, is_by_columns
from core.numerics.devices import Device, is_foreign
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, compiled_sum
from core.numerics.lanes import (
    BYTES,
    DOUBLES,
    ROOMY,
    Lanes,
    aligned,
    lane_count,
    load,
    scratch,
    store,
    zeros,
)
from core.numerics.threads import map_ranges

TILE_HEIGHT = 6  # six rows of running sums, and their operands, just fill AVX2's 16 registers
_TILE_WIDTH = 512
_CACHED_VALUES = 24_576  # what is read again and again is kept to this, for the level-2 cache
_FEW = 4  # fewer columns than this do not fill enough lanes
_UNTHREADED = 2**14  # up to this many values, BLAS keeps to one thread


class Multiplier:
    """Multiplies rows, dense or sparse, less any `centre`, by a fixed matrix and adds a fixed row.

    Sums are in doubles, unless the matrix and dense rows are both single.
    """

    def __init__(
        self, matrix: Array, bias: Array | None = None, centre: Floats | None = None
    ) -> None:
        self._centre = None
        if centre is not None and (np.abs(centre) @ np.abs(matrix)).max(initial=0) > 1e3:
            self._centre = centre  # it is subtracted first, or it would cancel in the sums
        elif centre is not None:
            bias = (0 if bias is None else bias) - centre @ matrix
        self.width: int = matrix.shape[1]
        self._single = matrix.dtype == np.float32 and self.width >= _FEW
        self._panels: dict[type, tuple[Array, Array]] = {}
        if self.width < _FEW:
            matrix = matrix.T
        elif self.width < DOUBLES:
            matrix = np.concatenate((matrix, np.zeros((len(matrix), DOUBLES - self.width))), axis=1)
        self._matrix = np.require(matrix, np.float64, ["C", "W"])
        self._bias = np.zeros(self.width) if bias is None else np.array(bias, np.float64)

    def __call__(self, X: Matrix, kind: type | np.dtype = np.float64) -> Array:
        """The product. Raises `NonFiniteError` unless it is finite, and so X is too."""
        if is_foreign(X):
            device = Device(X)
            product: Array = device.map(partial(self.on, device), X, X.shape[1] + self.width)
            require_finite(product)
            return product
        out = np.empty((X.shape[0], self.width), kind)

        def part(start: int, stop: int) -> None:
            if not self.fill(X, start, out[start:stop]):
                require_finite(out[start:stop])

        map_ranges(part, len(out), self.cost(X), multiple=TILE_HEIGHT)
        return out

    def on(self, device: Device, X: Any) -> Any:
        """The product of rows that are on a device, at its widest precision."""
        matrix = self._matrix.T if self.width < _FEW else self._matrix[:, : self.width]
        shifted = X if self._centre is None else X - device.put(self._centre)
        return shifted @ device.put(matrix) + device.put(self._bias)

    def precision(self, X: Matrix) -> type:
        """The type that the sums for X are in."""
        single = self._single and isinstance(X, np.ndarray) and X.dtype == np.float32
        return np.float32 if single else np.float64

    def cost(self, X: Matrix) -> float:
        """Roughly the nanoseconds that the product takes."""
        dense = isinstance(X, np.ndarray)
        each = 0.3 + 0.045 * self.width if dense else 1.2 + 0.12 * self.width
        return float(X.size * each + X.shape[0] * max(min(self.width, 8), self.width / 2))

    def fill(self, X: Matrix, start: int, out: Array) -> bool:
        """Set a C-ordered `out` to the product of X's rows from `start` on, on this thread.

        Returns whether it saw on the way that the product is finite, which spares a check.
        """
        if self._centre is None:
            return self._multiply(X, start, out)
        height = max(_CACHED_VALUES // X.shape[1] // TILE_HEIGHT, 4) * TILE_HEIGHT
        for top in range(0, len(out), height):
            own = out[top : top + height]
            self._multiply(X[start + top : start + top + len(own)] - self._centre, 0, own)
        return False

    def _multiply(self, X: Matrix, start: int, out: Array) -> bool:
        few, matrix, bias = self.width < _FEW, self._matrix, self._bias
        if not isinstance(X, np.ndarray):
            multiply = _sparse_by_few if few else _sparse_by_many
            multiply(X.indptr[start:], X.indices, X.data, matrix, bias, out)
        elif few and is_by_columns(X):
            _columns_by_few(X.T, start, matrix, bias, out)
        elif few:
            _dense_by_few(np.ascontiguousarray(X[start : start + len(out)]), matrix, bias, out)
        else:
            panels, bias = self._packed(self.precision(X))
            rows = np.ascontiguousarray(X[start : start + len(out)])
            return _dense_by_many(rows, panels, bias, out) and out.itemsize >= panels.itemsize
        return False

    def _packed(self, kind: type) -> tuple[Array, Array]:
        if kind not in self._panels:
            self._panels[kind] = (in_panels(self._matrix, kind), self._bias.astype(kind))
        return self._panels[kind]


def product(X: Matrix, matrix: Array) -> Floats:
    """`X @ matrix`, once. With few columns it is brief, so BLAS's threads are not woken for it."""
    is_brief = isinstance(X, np.ndarray) and X.size > _UNTHREADED and matrix.shape[1] < _FEW
    return Multiplier(matrix)(X) if is_brief else np.asarray(X @ matrix.astype(float, copy=False))


def in_panels(matrix: Array, kind: type = np.float64) -> Array:
    """A matrix as `six_rows` reads it best: a panel for each set of lanes, padded with zeros."""
    (depth, width), lanes = matrix.shape, BYTES // np.dtype(kind).itemsize
    panels, whole = aligned((-(-width // (4 * lanes)) * 4, depth, lanes), kind), width // lanes
    panels[:whole] = matrix[:, : whole * lanes].reshape(depth, whole, lanes).swapaxes(0, 1)
    panels[whole : whole + 1, :, : width % lanes] = matrix[:, whole * lanes :]
    return panels


@compiled
def six_rows(
    A: Array, top: int, panels: Floats, strides: tuple[int, int, int, int], width: int, tile: Floats
) -> None:
    """Set `tile[r, c]` to row `top + r` of A times column `c` of B, for six rows.

    With `strides` as (first, across, down, depth), the lanes from `B[k, c]` on stand in `panels` at
    `first + c * across + k * down`, and only the first `depth` rows of B count.
    """
    lanes, (first, across, down, depth) = lane_count(tile), strides
    a0, a1, a2, a3, a4, a5 = A[top], A[top + 1], A[top + 2], A[top + 3], A[top + 4], A[top + 5]
    # Twelve sums keep both multipliers of such a CPU busy. Each sum is the same either way.
    paired = (width + lanes - 1) // (2 * lanes) * 2 * lanes if ROOMY else 0
    for c in range(0, paired, 2 * lanes):
        panel = first + c * across
        s0 = s1 = s2 = s3 = s4 = s5 = t0 = t1 = t2 = t3 = t4 = t5 = zeros(tile)
        for k in range(depth):
            b, d = load(panels, panel + k * down), load(panels, panel + lanes * across + k * down)
            x0, x1, x2, x3, x4, x5 = a0[k], a1[k], a2[k], a3[k], a4[k], a5[k]
            s0, s1, s2, s3 = s0 + b * x0, s1 + b * x1, s2 + b * x2, s3 + b * x3
            t0, t1, t2, t3 = t0 + d * x0, t1 + d * x1, t2 + d * x2, t3 + d * x3
            s4, s5, t4, t5 = s4 + b * x4, s5 + b * x5, t4 + d * x4, t5 + d * x5
        _store_six(tile, c, s0, s1, s2, s3, s4, s5)
        _store_six(tile, c + lanes, t0, t1, t2, t3, t4, t5)
    for c in range(paired, width, lanes):
        panel = first + c * across
        s0 = s1 = s2 = s3 = s4 = s5 = zeros(tile)
        for k in range(depth):
            b = load(panels, panel + k * down)
            s0, s1, s2 = s0 + b * a0[k], s1 + b * a1[k], s2 + b * a2[k]
            s3, s4, s5 = s3 + b * a3[k], s4 + b * a4[k], s5 + b * a5[k]
        _store_six(tile, c, s0, s1, s2, s3, s4, s5)


@compiled
def _store_six(
    tile: Floats, c: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes, s4: Lanes, s5: Lanes
) -> None:
    stride = tile.shape[1]
    store(tile, c, s0)
    store(tile, c + stride, s1)
    store(tile, c + 2 * stride, s2)
    store(tile, c + 3 * stride, s3)
    store(tile, c + 4 * stride, s4)
    store(tile, c + 5 * stride, s5)


@compiled
def _one_row(
    A: Array, row: int, panels: Floats, first: int, width: int, tile: Floats, r: int
) -> None:
    depth, lanes = A.shape[1], lane_count(tile)
    step = depth * lanes
    for c in range(0, width, 4 * lanes):
        s0 = s1 = s2 = s3 = zeros(tile)
        for k in range(depth):
            a, at = A[row, k], first + c * depth + k * lanes
            s0, s1 = s0 + load(panels, at) * a, s1 + load(panels, at + step) * a
            s2, s3 = s2 + load(panels, at + 2 * step) * a, s3 + load(panels, at + 3 * step) * a
        _store_four(tile, r * tile.shape[1] + c, s0, s1, s2, s3)


@compiled_sum
def dot(a: Array, b: Array) -> float:
    """The inner product, in doubles."""
    result = 0.0
    for i in range(a.size):
        result += np.float64(a[i]) * b[i]
    return result


@compiled
def sparse_dot(indices: Array, data: Array, start: int, stop: int, b: Array) -> float:
    """The inner product with the stored values from `start` to `stop`."""
    # Two sums overlap in the CPU. Left to vectorise, the loop would use gathers, which are slower.
    even = odd = 0.0
    p, last, one = np.uintp(start), np.uintp(stop), np.uintp(1)
    while p + one < last:
        even += data[p] * b[np.uintp(indices[p])]
        odd += data[p + one] * b[np.uintp(indices[p + one])]
        p += one + one
    return even + odd + (data[p] * b[np.uintp(indices[p])] if p < last else 0.0)


@compiled
def add_scaled(values: Array, weight: float, out: Floats) -> None:
    """Add a multiple of the values to `out`."""
    for c in range(out.size):
        out[c] += weight * values[c]


@compiled
def add_rows(A: Array, left: int, factors: Floats, sign: float, out: Floats) -> None:
    """Add `sign` times those multiples of the rows of `A[:, left:]`, four to a pass over `out`."""
    whole = len(A) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = A[k, left:], A[k + 1, left:], A[k + 2, left:], A[k + 3, left:]
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for j in range(out.size):
            out[j] += sign * (p * a[j] + q * b[j] + r * c[j] + s * d[j])
    for k in range(whole, len(A)):
        add_scaled(A[k, left:], sign * factors[k], out)


@compiled
def _dense_by_many(X: Array, panels: Floats, bias: Floats, out: Array) -> bool:
    tile, (count, depth) = scratch(panels, TILE_HEIGHT, _TILE_WIDTH), X.shape
    lanes, total = lane_count(tile), zeros(tile)
    step = min(max(_CACHED_VALUES // max(depth, 1) // 32, 1) * 4 * lanes, _TILE_WIDTH)
    for band in range(0, count, 32 * TILE_HEIGHT):
        for left in range(0, bias.size, step):
            width = min(step, bias.size - left)
            for top in range(band, min(band + 32 * TILE_HEIGHT, count), TILE_HEIGHT):
                height = min(TILE_HEIGHT, count - top)
                if height == TILE_HEIGHT:
                    six_rows(X, top, panels, (left * depth, depth, lanes, depth), width, tile)
                for r in range(height if height < TILE_HEIGHT else 0):
                    _one_row(X, top + r, panels, left * depth, width, tile, r)
                total = total + _add_bias(tile, bias, (top, left), (height, width), out)
    store(tile, 0, total)
    return bool(np.isfinite(dot(tile[0, :lanes], tile[0, :lanes])))


@compiled_sum
def _dense_by_few(X: Array, columns: Floats, bias: Floats, out: Array) -> None:
    last = bias.size - 1
    first, second, third = columns[0], columns[min(1, last)], columns[last]
    for i in range(len(out)):
        row, s0, s1, s2 = X[i], 0.0, 0.0, 0.0
        if not last:
            out[i, 0] = dot(row, first) + bias[0]
            continue
        for j in range(row.size):  # in one pass, so that the sums overlap the wait for memory
            s0, s1, s2 = s0 + row[j] * first[j], s1 + row[j] * second[j], s2 + row[j] * third[j]
        out[i, 0], out[i, 1], out[i, last] = s0 + bias[0], s1 + bias[1], s2 + bias[last]


@compiled
def _columns_by_few(lines: Array, start: int, columns: Floats, bias: Floats, out: Array) -> None:
    tile = scratch(columns, 1, _TILE_WIDTH)
    for top in range(0, len(out), _TILE_WIDTH):
        height = min(_TILE_WIDTH, len(out) - top)
        for c in range(bias.size):
            sums = tile[0, :height]
            for i in range(height):
                sums[i] = 0.0
            add_rows(lines, start + top, columns[c], 1.0, sums)
            for i in range(height):
                out[top + i, c] = sums[i] + bias[c]


@compiled
def _sparse_by_few(
    indptr: Array, indices: Array, data: Array, columns: Floats, bias: Floats, out: Array
) -> None:
    for i in range(len(out)):
        for c in range(bias.size):
            out[i, c] = sparse_dot(indices, data, indptr[i], indptr[i + 1], columns[c]) + bias[c]


@compiled
def _sparse_by_many(
    indptr: Array, indices: Array, data: Array, matrix: Floats, bias: Floats, out: Array
) -> None:
    tile, stride = scratch(matrix, 1, _TILE_WIDTH), matrix.shape[1]
    for left in range(0, bias.size, _TILE_WIDTH - DOUBLES):
        # Lanes that would pass the end of a row are moved back, over some that are done.
        left = min(left, stride - DOUBLES)
        width = min(_TILE_WIDTH - DOUBLES, stride - left)
        for i in range(len(out)):
            first, last, c = np.uintp(indptr[i]), np.uintp(indptr[i + 1]), 0
            while c + 4 * DOUBLES <= width:
                s0 = s1 = s2 = s3 = zeros(tile)
                for p in range(first, last):
                    at, a = np.intp(indices[p]) * stride + left + c, data[p]
                    s0, s1 = s0 + load(matrix, at) * a, s1 + load(matrix, at + DOUBLES) * a
                    s2 = s2 + load(matrix, at + 2 * DOUBLES) * a
                    s3 = s3 + load(matrix, at + 3 * DOUBLES) * a
                _store_four(tile, c, s0, s1, s2, s3)
                c += 4 * DOUBLES
            while c < width:
                c, s0 = min(c, width - DOUBLES), zeros(tile)
                for p in range(first, last):
                    s0 = s0 + load(matrix, np.intp(indices[p]) * stride + left + c) * data[p]
                store(tile, c, s0)
                c += DOUBLES
            _add_bias(tile, bias, (i, left), (1, min(width, bias.size - left)), out)


@compiled
def _store_four(tile: Floats, at: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes) -> None:
    store(tile, at, s0)
    store(tile, at + lane_count(tile), s1)
    store(tile, at + 2 * lane_count(tile), s2)
    store(tile, at + 3 * lane_count(tile), s3)


@compiled
def _add_bias(
    tile: Floats, bias: Floats, corner: tuple[int, int], shape: tuple[int, int], out: Array
) -> Lanes:
    """Write the sums of a tile, plus the bias, to a block of `out`; returns their total by lane."""
    (top, left), (height, width), lanes = corner, shape, lane_count(tile)
    total, rest = zeros(tile), 0.0
    for r in range(height):
        source, target = r * tile.shape[1], (top + r) * out.shape[1] + left
        for c in range(0, width if width >= lanes else 0, lanes):
            c = min(c, width - lanes)  # the last lanes are moved back, over some that are done
            own = load(tile, source + c) + load(bias, left + c)
            store(out, target + c, own)
            total = total + own
        for c in range(width if width < lanes else 0):
            out[top + r, left + c] = tile[r, c] + bias[left + c]
            rest += tile[r, c] + bias[left + c]
    return total + rest
