"""Evaluates weighted sums of kernels against fixed rows: what every kernel model predicts with."""

from functools import cached_property

import numpy as np

from core.numerics.arrays import Floats, Indices, Matrix
from core.numerics.jit import compiled
from core.numerics.kernels.operands import Layout, entry_cost
from core.numerics.kernels.tiles import (
    RBF,
    TILE_WIDTH,
    Kernel,
    Packed,
    Rows,
    fill_tile,
    tile_width,
)
from core.numerics.lanes import scratch
from core.numerics.products import TILE_HEIGHT, dot

_SINGLE = 2.0**-24  # the relative error of one rounding to single precision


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
        self._basis, kernel = basis, self._layout.kernel
        self.has_rough_sums = kernel.kind == RBF and not kernel.subtract and self._layout.is_dense

    def sums(self, X: Matrix) -> Floats:
        """The sums for a block of rows, on the calling thread."""
        return self._sums(self._layout.kernel, self._layout.rows(X), self._packed)

    def rough_sums(self, X: Matrix) -> tuple[Floats, Floats]:
        """The sums from kernel values in single precision, which takes half the time, and for
        each row a bound on those values' relative error. Values below 2 ** -100 count as 0."""
        rows, packed = self._single_rows(X), self._single_packed
        # Rounding the inputs, the norms, the d terms of the inner product and the exponent's last
        # steps moves the exponent by at most (d + 10) roundings of |x|^2 + |z|^2.
        reach = rows.norms.astype(np.float64) + float(packed.norms.max(initial=0))
        drift = np.minimum(1.1 * (rows.dense.shape[1] + 10) * _SINGLE * reach, 10.0)
        return self._sums(Kernel(RBF), rows, packed), np.expm1(drift) + 16 * _SINGLE

    def _single_rows(self, X: Matrix) -> Rows:
        # With gamma folded in, the values are near 1 whatever the unit of the data.
        return self._layout.rows(X, np.float32, self._layout.kernel.gamma**0.5)

    @cached_property
    def _single_packed(self) -> Packed:
        return self._layout.pack(self._single_rows(self._basis))

    def _sums(self, kernel: Kernel, rows: Rows, packed: Packed) -> Floats:
        sums = np.zeros((len(rows.norms), *self._shape))
        cursors = np.empty(rows.values.size, np.intp)
        _sweep(kernel, rows, packed, self._weights, self._bounds, cursors, sums)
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
    tile = scratch(packed.panels, TILE_HEIGHT, TILE_WIDTH)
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
                        sums[top + r, segment, output] += dot(
                            tile[r, low - left : high - left], weights[output, low:high]
                        )
