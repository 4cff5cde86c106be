"""The graph that a kernel makes among rows, and between new rows and those."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.base.errors import InputError
from core.base.inputs import require_square
from core.base.memory import require_square_fits
from core.numerics.arrays import Floats, Indices, Matrix, Sparse, row_span, rows_of, stored_values
from core.numerics.finite import require_finite
from core.numerics.graphs.dense import relative_weights
from core.numerics.kernels.matrix import KernelMatrix
from core.numerics.kernels.operands import Layout
from core.numerics.kernels.square import kernel_square
from core.numerics.kernels.tiles import RBF, Kernel
from core.numerics.nearest import Nearest, capped_weights
from core.numerics.products import TILE_HEIGHT, Multiplier
from core.numerics.threads import map_ranges

_BLOCK_CELLS = 2**18


class Graph:
    """`kernel` is a name or a function, gamma and the number of neighbours. Of the training rows X,
    only those `rows` that have `weights` take part."""

    def __init__(
        self, kernel: tuple[Any, float, int], X: Matrix, rows: Indices, weights: Floats
    ) -> None:
        self._kind, self._gamma, self._count = kernel
        self._rows, self._weights = rows, weights
        self._basis = X if self._kind == "precomputed" else rows_of(X, rows)

    def among_rows(self, X: Matrix) -> Sparse | Floats:
        """A sparse graph, with each column times its weight; or, for a dense and symmetric one, a
        new matrix of the edges' logarithms."""
        if self._kind == "rbf":
            return kernel_square(self._logarithms, self._basis, True)
        if self._kind == "knn":
            return self._to_nearest(self._basis)
        if self._kind == "precomputed":
            require_square(X)
        edges = self._given(rows_of(X, self._rows))
        if not isinstance(edges, np.ndarray) or not np.allclose(edges, edges.T, 1e-6, 0):
            return _times_columns(edges, self._weights)
        require_square_fits(len(edges))
        with np.errstate(divide="ignore"):
            return np.log(edges, dtype=float, order="C")

    def average(self, X: Matrix, values: Multiplier) -> Floats:
        """In proportion to each row's edges times the values of the training rows."""
        if self._kind == "knn":
            return values(self._to_nearest(X))
        out = np.empty((X.shape[0], values.width))
        longest = max(_BLOCK_CELLS // self._rows.size, 24)
        if self._kind != "rbf":
            for top in range(0, len(out), 16 * longest):
                edges = self._given(X[top : top + 16 * longest])
                edges = (
                    edges * self._weights
                    if isinstance(edges, np.ndarray)
                    else _times_columns(edges, self._weights)
                )
                out[top : top + 16 * longest] = values(edges)
            return out
        kernel, lifts = self._against, np.log(self._weights)

        def part(start: int, stop: int) -> None:
            edges = np.empty((stop - start, lifts.size))
            kernel.fill(row_span(X, start, stop), edges)
            relative_weights(edges, lifts)
            values.fill(edges, 0, out[start:stop])

        map_ranges(
            part, len(out), len(out) * kernel.row_cost, multiple=TILE_HEIGHT, longest=longest
        )
        return out

    @property
    def _logarithms(self) -> Kernel:
        return Kernel(RBF, self._gamma, logarithm=True)

    @cached_property
    def _against(self) -> KernelMatrix:
        return KernelMatrix(Layout(self._logarithms, self._basis), self._basis)

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self._basis, 2.0)

    def _to_nearest(self, X: Matrix) -> Sparse:
        places = self._nearest(X, count := min(self._count, self._rows.size))[1]
        edges = capped_weights(places, self._weights, self._count)
        starts = np.arange(len(places) + 1) * count
        graph = sp.csr_array(
            (edges.ravel(), places.ravel(), starts), (len(places), self._rows.size)
        )
        graph.eliminate_zeros()
        return graph

    def _given(self, X: Matrix) -> Matrix:
        """The edges from X to the training rows, as the caller computes them."""
        if self._kind == "precomputed":
            return X if self._rows.size == X.shape[1] else X[:, self._rows]
        edges: Any = self._kind(self._basis, X)
        edges = sp.csr_array(edges.T) if hasattr(edges, "nnz") else np.asarray(edges, float).T
        values = stored_values(edges)
        if (
            edges.shape != (X.shape[0], self._rows.size)
            or not ((values >= 0) & (values < np.inf)).all()
        ):
            raise InputError(
                "The kernel function must return a finite weight of at least 0 for each row of its "
                "first argument and each of its second."
            )
        return edges


def _times_columns(edges: Matrix, weights: Floats) -> Sparse:
    graph = sp.csr_array(sp.csr_array(edges) @ sp.diags_array(weights))
    graph.eliminate_zeros()
    require_finite(graph)
    return graph
