"""Kernel values against fixed rows, held a block at a time or, if a caller has room, whole."""

from collections.abc import Callable

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, NonFiniteError
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.kernels.expansion import KernelExpansion
from core.numerics.kernels.operands import Layout, entry_cost, unit_rows
from core.numerics.kernels.tiles import (
    COSINE,
    GROUP,
    LINEAR,
    TILE_WIDTH,
    Kernel,
    Packed,
    Rows,
    fill_tile,
    tile_width,
)
from core.numerics.lanes import scratch
from core.numerics.products import TILE_HEIGHT, Multiplier
from core.numerics.threads import map_ranges

_BLOCK_CELLS = 2**18
_FEW_OUTPUTS = 3


class KernelMatrix:
    """The kernel of any rows against those of a basis."""

    def __init__(self, kernel: Kernel, basis: Matrix) -> None:
        self._layout, self._basis = Layout(kernel, basis), basis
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

    def upper_triangle(self) -> Floats:
        """The basis against itself. What lies below the diagonal is left undefined."""
        size = self._basis.shape[0]
        out = np.empty((size, size))
        map_ranges(
            lambda a, b: self.fill(self._basis[a:b], out[a:b], a // GROUP * GROUP),
            size,
            size * self.row_cost / 2,
            multiple=TILE_HEIGHT,
            longest=192,
        )
        return out


class KernelProduct:
    """The kernel of any rows against a basis, times a fixed matrix, by the cheapest route.

    Kernel values are computed in doubles. The product is single if the matrix and the result are.
    """

    def __init__(self, kernel: Kernel, basis: Matrix, matrix: Array) -> None:
        self._width = width = matrix.shape[1]
        self._fill: Callable[[Matrix, Array], None]
        dense = isinstance(basis, np.ndarray)
        if kernel.kind in (LINEAR, COSINE) and basis.shape[1] * width <= 4 * max(
            basis.size, matrix.size, 2**18
        ):
            # The basis is multiplied out once, and no kernel value is ever computed.
            prepare = unit_rows if kernel.kind == COSINE else lambda X: X
            whole = Multiplier(prepare(basis).T @ matrix.astype(float))
            self._fill = lambda X, out: whole.fill(prepare(X), 0, out)
            self._cost, cells = whole.cost(basis) / basis.shape[0], basis.shape[1] if dense else 1
        elif width <= _FEW_OUTPUTS:
            expansion = KernelExpansion(
                kernel, basis, matrix.T.astype(float), np.array([0, len(matrix)])
            )
            self._fill = lambda X, out: np.copyto(out, expansion.sums(X)[:, 0])
            self._cost, cells = expansion.row_cost, expansion.row_cells + width
        else:
            values, multiplier = KernelMatrix(kernel, basis), Multiplier(matrix)

            def fill(X: Matrix, out: Array) -> None:
                block = np.empty((len(out), len(matrix)), np.result_type(matrix, out))
                values.fill(X, block)
                multiplier.fill(block, 0, out)

            self._fill = fill
            self._cost, cells = values.row_cost + 0.045 * matrix.size, values.row_cells
        self._longest = max(_BLOCK_CELLS // cells, 96)

    def __call__(
        self, X: Matrix, kind: type | np.dtype, report: Callable[[float], None] | None = None
    ) -> Array:
        """The product for all rows, in bounded working memory."""
        out = np.empty((X.shape[0], self._width), kind)

        def part(start: int, stop: int) -> None:
            self._fill(X if stop - start == len(out) else X[start:stop], out[start:stop])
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
