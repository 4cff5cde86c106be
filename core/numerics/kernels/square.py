"""The kernel matrix of some rows among themselves, held whole."""

import numpy as np

from core.numerics.arrays import Floats, Matrix, row_span
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.kernels.matrix import KernelMatrix
from core.numerics.kernels.operands import Layout, padded
from core.numerics.kernels.tiles import GROUP, Kernel, apply_kernel
from core.numerics.products import TILE_HEIGHT
from core.numerics.scatter import row_products
from core.numerics.threads import map_ranges

_LEAST_DEPTH = 256


def is_deep(layout: Layout, count: int) -> bool:
    """Whether that many rows are so long that `deep_square` is the quickest way to their kernel."""
    return (
        layout.is_dense and not layout.kernel.subtract and layout.width > max(count, _LEAST_DEPTH)
    )


def deep_square(layout: Layout, X: Matrix) -> Floats:
    """It does half of the sums, and needs no packed copy that outweighs the result."""
    rows, size = layout.dense(X), X.shape[0]
    values, norms = np.zeros((size, padded(size))), np.zeros(padded(size))
    values[:, :size] = products = row_products(rows)
    norms[:size] = products.diagonal()  # so that a row's distance from itself is exactly 0
    _apply_to_rows(layout.kernel, norms, values)
    products[:] = values[:, :size]
    require_finite(products)
    return np.asarray(products)


def kernel_square(kernel: Kernel, X: Matrix, whole: bool) -> Floats:
    """In a new array. Unless it is `whole`, what is below the diagonal is undefined."""
    layout, size = Layout(kernel, X), X.shape[0]
    if is_deep(layout, size):
        return deep_square(layout, X)
    values, out = KernelMatrix(layout, X), np.empty((size, size))
    map_ranges(
        lambda a, b: values.fill(row_span(X, a, b), out[a:b], 0 if whole else a // GROUP * GROUP),
        size,
        size * values.row_cost / 2,
        multiple=TILE_HEIGHT,
        longest=192,
    )
    return out


@compiled
def _apply_to_rows(kernel: Kernel, norms: Floats, values: Floats) -> None:
    size, stride = values.shape
    for i in range(size):
        apply_kernel(kernel, norms[i], norms, 0 * i, size, values, i * stride)
