"""The decision functions of a fitted kernel machine, by the cheapest route."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Matrix, row_span, to_dense
from core.numerics.columns import shift_full_columns
from core.numerics.finite import require_finite
from core.numerics.kernels.expansion import KernelExpansion
from core.numerics.threads import map_ranges
from core.numerics.voting import pair_scores, vote
from core.pairwise.kernels import call_kernel, compiled_kernel

_BLOCK_CELLS = 2**20


class SupportSet(NamedTuple):
    """Support vectors grouped by class; class `c` has those from `bounds[c]` to `bounds[c + 1]`.

    A machine with one decision function is a pair of classes of which the second has no vectors.
    """

    positions: Array
    vectors: Matrix
    bounds: Indices
    weights: Floats
    """`weights[r, j]` is vector `j`'s weight against its class's `r`th rival."""
    total: float = 0.0
    """What each pair's weights add up to."""

    def normals(self) -> Matrix:
        """With the linear kernel, the weight of each column for each pair of classes."""
        classes = len(self.bounds) - 1
        pair_of = np.zeros((classes, classes), np.intp)
        pair_of[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
        rival, vector = np.nonzero(self.weights)
        own = np.searchsorted(self.bounds, vector, "right") - 1
        pairs = (pair_of + pair_of.T)[own, rival + (rival >= own)]
        shape = (classes * (classes - 1) // 2, self.weights.shape[1])
        entries = (self.weights[rival, vector], (pairs, vector))
        # The vectors are shifted by one of them, so that an offset does not cancel in the sum.
        origin = to_dense(self.vectors[:1]).sum(axis=0)
        if isinstance(self.vectors, np.ndarray):
            return (
                sp.coo_array(entries, shape=shape) @ (self.vectors - origin) + self.total * origin
            )
        shifted, origin = shift_full_columns(self.vectors, origin)
        normals = type(shifted)(entries, shape=shape) @ shifted
        return normals + type(shifted)(self.total * origin[np.newaxis]) if self.total else normals


class Decision:
    """Scores each pair of classes; a positive score favours the pair's first class."""

    def __init__(self, kernel: Any, support: SupportSet, intercepts: Floats) -> None:
        self._kernel, self._support, self._intercepts = kernel[0], support, intercepts
        classes, width = len(support.bounds) - 1, support.vectors.shape[1]
        self._cost = 0.0  # BLAS and a caller's function choose their own threads
        cells = classes**2 + width
        self._expansion = self._normals = None
        if self._kernel == "linear":
            normals = support.normals().T
            normals = normals if isinstance(normals, np.ndarray) else normals.tocsr()
            small = normals.shape[0] * normals.shape[1] <= 4 * _BLOCK_CELLS
            self._normals, cells = to_dense(normals) if small else normals, classes**2
        elif (compiled := compiled_kernel(kernel)) is None:
            cells += len(support.positions)
        else:
            self._expansion = KernelExpansion(
                compiled, support.vectors, support.weights, support.bounds
            )
            self._cost, cells = self._expansion.row_cost, classes**2 + self._expansion.row_cells
        self._slack = 2.0**-99 * float(np.abs(support.weights).sum())
        self._longest = max(_BLOCK_CELLS // cells, 24)

    def map(self, finish: Callable[[Floats], Array], X: Matrix) -> Array:
        """`finish(scores)` for all rows of X."""
        return self._in_blocks(lambda block: finish(self._scores(block)), X)

    def winners(self, X: Matrix) -> Indices:
        """The class with the most votes for each row.

        Only signs matter here, so most rows are settled in single precision. A row is computed
        again in double precision unless every score is further from 0 than its error bound.
        """
        classes, expansion = len(self._support.bounds) - 1, self._expansion
        screening = (
            X.shape[0] >= 48 and classes <= 5 and expansion is not None and expansion.has_rough_sums
        )

        def settle(block: Matrix) -> Indices:
            nonlocal screening
            if not screening or expansion is None:
                return vote(self._scores(block), classes)
            sums, errors = expansion.rough_sums(block)
            scores = pair_scores(sums, self._intercepts)
            # A class's weights against one rival share a sign, so a sum's size bounds its terms'.
            sizes = pair_scores(np.abs(sums), np.zeros_like(self._intercepts))
            bounds = 1.5 * sizes * errors[:, np.newaxis] + self._slack
            unsure = np.flatnonzero((np.abs(scores) <= bounds).any(axis=1) | (errors > 0.3))
            if unsure.size:
                scores[unsure] = self._scores(block[unsure])
            screening = 3 * unsure.size < len(scores)  # beyond that, it costs more than it saves
            return vote(scores, classes)

        return self._in_blocks(settle, X)

    def _in_blocks(self, work: Callable[[Matrix], Array], X: Matrix) -> Array:
        """`work` on a block of bounded memory at a time."""
        rows = X.shape[0]
        if rows <= 6:
            return work(X)
        if not self._cost:
            return np.concatenate(
                [work(X[at : at + self._longest]) for at in range(0, rows, self._longest)]
            )
        # Each block has some 0.1 ms of work outside compiled code, so they are made larger.
        cost = rows * self._cost / 2
        return np.concatenate(
            map_ranges(
                lambda a, b: work(row_span(X, a, b)), rows, cost, multiple=6, longest=self._longest
            )
        )

    def _scores(self, X: Matrix) -> Floats:
        if self._expansion is not None:
            return pair_scores(self._expansion.sums(X), self._intercepts)
        if self._normals is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                products = X @ self._normals
            scores: Floats = to_dense(products) + self._intercepts
            require_finite(scores)
            return scores
        positions, vectors, bounds, weights, _ = self._support
        values = (
            call_kernel(self._kernel, X, vectors) if callable(self._kernel) else X[:, positions]
        )
        sums = np.stack([values[:, a:b] @ weights[:, a:b].T for a, b in pairwise(bounds)], axis=1)
        return pair_scores(sums, self._intercepts)
