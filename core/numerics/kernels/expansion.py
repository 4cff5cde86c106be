"""Evaluates weighted sums of kernels against fixed rows: what every kernel model predicts with."""

import numpy as np

from core.numerics.arrays import Floats, Indices, Matrix
from core.numerics.jit import compiled, compiled_sum
from core.numerics.kernels.operands import Layout, entry_cost
from core.numerics.kernels.tiles import (
    TILE_HEIGHT,
    TILE_WIDTH,
    Kernel,
    Packed,
    Rows,
    fill_tile,
    tile_width,
)
from core.numerics.lanes import scratch


class KernelExpansion:
    """`sums(X)[i, s, r]` is the sum of `weights[r, j] * k(X[i], basis[j])` over segment `s`.

    Segment `s` is the rows of `basis` from `bounds[s]` up to `bounds[s + 1]`.
    """

    def __init__(self, kernel: Kernel, basis: Matrix, weights: Floats, bounds: Indices) -> None:
        self._layout = Layout(kernel, basis)
        rows = self._layout.rows(basis)
        self._packed = self._layout.pack(rows)
        self._weights = np.ascontiguousarray(weights)
        self._bounds = bounds
        self._shape = (len(bounds) - 1, len(weights))
        self.row_cost = basis.shape[0] * (entry_cost(rows) + 0.15 * len(weights))
        """Roughly the nanoseconds that one row takes."""
        self.row_cells: int = rows.dense.shape[1]
        """The values that one row's working copy holds."""

    def sums(self, X: Matrix) -> Floats:
        """The sums for a block of rows, on the calling thread."""
        rows = self._layout.rows(X)
        sums = np.zeros((X.shape[0], *self._shape))
        cursors = np.empty(rows.values.size, np.intp)
        _sweep(self._layout.kernel, rows, self._packed, self._weights, self._bounds, cursors, sums)
        return sums


@compiled
def _sweep(
    kernel: Kernel,
    rows: Rows,
    packed: Packed,
    weights: Floats,
    bounds: Indices,
    cursors: Indices,
    sums: Floats,
) -> None:
    tile = scratch(TILE_HEIGHT, TILE_WIDTH)
    step, count = tile_width(packed), rows.norms.size
    for left in range(0, bounds[-1], step):
        width = min(step, bounds[-1] - left)
        for top in range(0, count, TILE_HEIGHT):
            height = min(TILE_HEIGHT, count - top)
            fill_tile(kernel, rows, top, height, packed, left, width, cursors, left == 0, tile)
            for segment in range(bounds.size - 1):
                low, high = max(bounds[segment], left), min(bounds[segment + 1], left + width)
                for output in range(weights.shape[0] if low < high else 0):
                    for r in range(height):
                        sums[top + r, segment, output] += _dot(
                            tile[r, low - left : high - left], weights[output, low:high]
                        )


@compiled_sum
def _dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(a.size):
        result += a[i] * b[i]
    return result
