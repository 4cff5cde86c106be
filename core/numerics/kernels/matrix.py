"""Kernel values against fixed rows, held a block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, NonFiniteError, row_span, to_dense
from core.numerics.devices import Device, is_foreign
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.kernels.expansion import KernelExpansion
from core.numerics.kernels.operands import Layout, entry_cost, unit_rows
from core.numerics.kernels.tiles import (
    CHI2,
    COSINE,
    LAPLACIAN,
    LINEAR,
    POLY,
    RBF,
    TILE_WIDTH,
    Kernel,
    Packed,
    Rows,
    fill_tile,
    tile_width,
)
from core.numerics.lanes import scratch
from core.numerics.products import TILE_HEIGHT, Multiplier, product
from core.numerics.threads import map_ranges

_BLOCK_CELLS = 2**18
_FEW_OUTPUTS = 3


class KernelMatrix:
    """The kernel of any rows against those of a basis."""

    def __init__(self, layout: Layout, basis: Matrix) -> None:
        self._layout, self._basis = layout, basis
        rows = self._layout.rows(basis)
        self._packed = self._layout.pack(rows)
        self.row_cost = basis.shape[0] * entry_cost(rows)
        """Roughly the nanoseconds that one row takes."""
        self.row_cells: int = rows.dense.shape[1] + basis.shape[0]
        """The values that one row and its kernels hold."""

    def fill(self, X: Matrix, out: Floats, first: int = 0) -> None:
        """Set `out[:, first:]` to the values for X. `first` is a multiple of `GROUP`."""
        rows = self._layout.rows(X)
        cursors = np.empty(rows.values.size, np.intp)
        if not _fill(self._layout.kernel, rows, self._packed, first, cursors, out):
            raise NonFiniteError

    def on(self, device: Device, X: Any) -> Any:
        """The values for rows that are on a device."""
        xp, kernel, centre = device.xp, self._layout.kernel, device.put(self._layout.centre)
        basis = to_dense(unit_rows(self._basis) if kernel.kind == COSINE else self._basis)
        X, Z = X - centre, device.put(basis.astype(float)) - centre
        if kernel.subtract:
            distances = 0.0
            for j in range(X.shape[1]):  # a column at a time, to hold nothing of three dimensions
                a, b = X[:, j : j + 1], Z[:, j]
                gaps = xp.abs(a - b) if kernel.kind == LAPLACIAN else (a - b) ** 2
                distances = distances + (
                    gaps / xp.clip(a + b, min=1e-300) if kernel.kind == CHI2 else gaps
                )
        else:
            products, norms = X @ Z.T, xp.sum(X * X, axis=1, keepdims=True)
            if kernel.kind in (LINEAR, COSINE):
                return (
                    products / xp.sqrt(xp.clip(norms, min=1e-300))
                    if kernel.kind == COSINE
                    else products
                )
            if kernel.kind != RBF:
                inner = kernel.gamma * products + kernel.coef0
                return inner**kernel.degree if kernel.kind == POLY else xp.tanh(inner)
            distances = xp.clip(norms + xp.sum(Z * Z, axis=1) - 2 * products, min=0.0)
        return -kernel.gamma * distances if kernel.logarithm else xp.exp(-kernel.gamma * distances)


class KernelProduct:
    """The kernel of any rows against a basis, times a fixed matrix, by the cheapest route.

    Kernel values are computed in doubles. The product is single if the matrix and the result are.
    """

    def __init__(self, kernel: Kernel, basis: Matrix, matrix: Array) -> None:
        self._parts = (kernel, basis, matrix)
        self._width = width = matrix.shape[1]
        self._fill: Callable[[Matrix, Array], bool | None]
        dense = isinstance(basis, np.ndarray)
        if kernel.kind in (LINEAR, COSINE) and basis.shape[1] * width <= 4 * max(
            basis.size, matrix.size, 2**18
        ):
            # The basis is multiplied out once, and no kernel value is ever computed.
            prepare = unit_rows if kernel.kind == COSINE else lambda X: X
            whole = Multiplier(product(prepare(basis).T, matrix))
            self._fill = lambda X, out: whole.fill(prepare(X), 0, out)
            self._cost, cells = whole.cost(basis) / basis.shape[0], basis.shape[1] if dense else 1
        elif width <= _FEW_OUTPUTS:
            expansion = KernelExpansion(
                kernel, basis, matrix.T.astype(float), np.array([0, len(matrix)])
            )
            self._fill = lambda X, out: np.copyto(out, expansion.sums(X)[:, 0])
            self._cost, cells = expansion.row_cost, expansion.row_cells + width
        else:
            values, multiplier = KernelMatrix(Layout(kernel, basis), basis), Multiplier(matrix)

            def fill(X: Matrix, out: Array) -> bool:
                block = np.empty((len(out), len(matrix)), np.result_type(matrix, out))
                values.fill(X, block)
                return multiplier.fill(block, 0, out)

            self._fill = fill
            self._cost, cells = values.row_cost + 0.045 * matrix.size, values.row_cells
        self._longest = max(_BLOCK_CELLS // cells, 96)

    def __call__(
        self, X: Matrix, kind: type | np.dtype, report: Callable[[float], None] | None = None
    ) -> Any:
        """The product for all rows, in bounded working memory."""
        if is_foreign(X):
            (kernel, basis, matrix), device = self._parts, Device(X)
            values, multiplier = KernelMatrix(Layout(kernel, basis), basis), Multiplier(matrix)
            found = device.map(
                lambda X: multiplier.on(device, values.on(device, X)), X, values.row_cells
            )
            require_finite(found)
            return found
        out = np.empty((X.shape[0], self._width), kind)

        def part(start: int, stop: int) -> None:
            if not self._fill(row_span(X, start, stop), out[start:stop]):
                require_finite(out[start:stop])
            if report:
                report(stop / len(out))

        cost = len(out) * self._cost / 2
        map_ranges(part, len(out), cost, multiple=TILE_HEIGHT, longest=self._longest)
        return out


@compiled
def _fill(
    kernel: Kernel, rows: Rows, packed: Packed, first: int, cursors: Indices, out: Floats
) -> bool:
    """Whether every value is finite."""
    tile, step = scratch(packed.panels, TILE_HEIGHT, TILE_WIDTH), tile_width(packed)
    (count, size), bad = out.shape, False
    for left in range(first, size, step):
        width = min(step, size - left)
        for top in range(0, count, TILE_HEIGHT):
            height = min(TILE_HEIGHT, count - top)
            fill_tile(kernel, rows, top, height, packed, left, width, cursors, left == first, tile)
            for r in range(height):
                source, target = tile[r], out[top + r, left:]
                for c in range(width):
                    target[c] = source[c]
                    bad |= not abs(source[c]) < np.inf
    return not bad
