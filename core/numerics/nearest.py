"""Finds the nearest rows: by a k-d tree for few columns, and otherwise by kernel tiles."""

from functools import cached_property
from typing import Any

import numpy as np

from core.numerics.arrays import Floats, Indices, Matrix, row_span, to_dense
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, compiled_sum
from core.numerics.kernels.operands import Layout, entry_cost
from core.numerics.kernels.tiles import (
    COSINE,
    LAPLACIAN,
    RBF,
    TILE_WIDTH,
    Kernel,
    Packed,
    Rows,
    fill_tile,
    tile_width,
)
from core.numerics.lanes import DOUBLES, if_greater, largest, load, scratch
from core.numerics.products import TILE_HEIGHT
from core.numerics.threads import map_ranges

ANGLE = 0.0
"""As a power, the cosine distance."""


class Nearest:
    """Distances are Minkowski's of a power. Sparse rows take the powers 1 and 2, and `ANGLE`."""

    def __init__(self, basis: Matrix, power: float) -> None:
        self._basis, self._power = basis, power
        count, width = basis.shape
        self._tree: Any = None
        self._unit = 1.0
        worth_a_tree = (
            isinstance(basis, np.ndarray) and power != ANGLE and count > 12 * 2.5 ** min(width, 99)
        )
        if worth_a_tree or power not in (ANGLE, 1, 2):
            from scipy.spatial import cKDTree

            rows = to_dense(basis)
            if power not in (1, 2, np.inf):  # a high power of a difference would leave the doubles
                self._unit = np.ldexp(1.0, np.frexp(np.ptp(rows / 2, axis=0).max())[1])
                rows = rows / self._unit
            self._tree = cKDTree(rows, balanced_tree=False)

    def __call__(self, X: Matrix, count: int) -> tuple[Floats, Indices]:
        """The distances and positions of that many rows for each row of X, the nearest first."""
        shape = (X.shape[0], count)
        distances, places = np.empty(shape), np.empty(shape, np.intp)

        def part(start: int, stop: int) -> None:
            if self._tree is None:
                block = row_span(X, start, stop)
                distances[start:stop], places[start:stop] = self._by_tiles(block, count)
                return
            # The tree's own rows go in its order, so that each search finds the last one's cache.
            own = self._tree.indices[start:stop] if X is self._basis else slice(start, stop)
            found = self._tree.query(
                to_dense(X[own]) / self._unit, range(1, count + 1), p=self._power
            )
            distances[own], places[own] = found[0] * self._unit, found[1]

        each = (
            self._tiles.row_cost if self._tree is None else 300 * count * 1.5 ** min(X.shape[1], 20)
        )
        longest = max(
            2**20 // (count + self._tiles.row_cells if self._tree is None else count + X.shape[1]),
            6,
        )
        map_ranges(part, shape[0], shape[0] * each, multiple=TILE_HEIGHT, longest=longest)
        require_finite(distances)
        return distances, places

    def _by_tiles(self, X: Matrix, count: int) -> tuple[Floats, Indices]:
        scores, places, norms = self._tiles.best(X, count)
        if self._power != 2:
            return np.maximum((self._power == ANGLE) - scores, 0), places
        # Inner products leave rounding in proportion to the norms, so near rows are done again.
        unsure = np.flatnonzero((-scores < 1e-6 * norms[:, np.newaxis]).any(axis=1))
        swamped = unsure[-scores[unsure, -1] < 1e-6 * norms[unsure]]
        if swamped.size:
            scores[swamped], places[swamped], _ = self._careful.best(X[swamped], count)
        if unsure.size and isinstance(X, np.ndarray) and isinstance(self._basis, np.ndarray):
            _subtract_again(X, self._basis, unsure, places, scores)
        return np.sqrt(0.0 - scores), places

    @cached_property
    def _tiles(self) -> "_Tiles":
        kind = COSINE if self._power == ANGLE else RBF if self._power == 2 else LAPLACIAN
        return _Tiles(Kernel(kind, logarithm=True), self._basis)

    @cached_property
    def _careful(self) -> "_Tiles":
        return _Tiles(Kernel(RBF, subtract=True, logarithm=True), self._basis)


class _Tiles:
    def __init__(self, kernel: Kernel, basis: Matrix) -> None:
        # With no rate, the layout does not judge for itself whether to subtract.
        self._layout = Layout(kernel._replace(gamma=0.0), basis)
        self._kernel, self._size = self._layout.kernel._replace(gamma=1.0), basis.shape[0]
        rows = self._layout.rows(basis)
        self._packed, self.row_cells = self._layout.pack(rows), rows.dense.shape[1]
        self.row_cost = self._size * (entry_cost(rows) - 0.7)

    def best(self, X: Matrix, count: int) -> tuple[Floats, Indices, Floats]:
        rows = self._layout.rows(X)
        scores = np.full((len(rows.norms), count), -np.inf)
        places, cursors = np.zeros(scores.shape, np.intp), np.empty(rows.values.size, np.intp)
        _sweep(self._kernel, rows, self._packed, self._size, cursors, scores, places)
        return scores, places, rows.norms


def capped_weights(places: Indices, weights: Floats | None, count: int) -> Floats:
    """The neighbours' weights, cut off where they add up to `count`, as if they were copies."""
    if weights is None or (weights.size <= places.size and (weights == 1).all()):
        return np.ones(places.shape)
    own = weights[places]
    capped: Floats = np.clip(count - (own.cumsum(axis=1) - own), 0, own)
    return capped


def weighted_votes(places: Indices, weights: Floats, codes: Indices, classes: int) -> Floats:
    """For each row, the weight of its neighbours in each class."""
    cells = codes[places] + classes * np.arange(len(places))[:, np.newaxis]
    votes = np.bincount(cells.ravel(), weights.ravel(), len(places) * classes)
    return votes.reshape(-1, classes).astype(float, copy=False)


@compiled
def _sweep(
    kernel: Kernel,
    rows: Rows,
    packed: Packed,
    size: int,
    cursors: Indices,
    scores: Floats,
    places: Indices,
) -> None:
    tile, step = scratch(packed.panels, TILE_HEIGHT, TILE_WIDTH), tile_width(packed)
    for left in range(0, size, step):
        width = min(step, size - left)
        for top in range(0, len(scores), TILE_HEIGHT):
            height = min(TILE_HEIGHT, len(scores) - top)
            fill_tile(kernel, rows, top, height, packed, left, width, cursors, left == 0, tile)
            for r in range(height):
                own, at = scores[top + r], r * TILE_WIDTH  # a heap, with the worst at its top
                for first in range(0, width, 4 * DOUBLES):
                    most = load(tile, at + first)
                    for more in range(first + DOUBLES, min(first + 4 * DOUBLES, width), DOUBLES):
                        other = load(tile, at + more)
                        most = if_greater(other, most, other, most)
                    if not largest(most, most)[0] <= own[0]:
                        for c in range(first, min(first + 4 * DOUBLES, width)):
                            if tile[r, c] > own[0]:
                                _sink(own, places[top + r], own.size, tile[r, c], left + c)
    for i in range(len(scores)):
        for last in range(scores.shape[1] - 1, 0, -1):
            score, place = scores[i, last], places[i, last]
            scores[i, last], places[i, last] = scores[i, 0], places[i, 0]
            _sink(scores[i], places[i], last, score, place)


@compiled
def _beats(score: float, place: int, other_score: float, other_place: int) -> bool:
    """Of equals, the earlier row leads."""
    return (score > other_score) | ((score == other_score) & (place < other_place))


@compiled
def _sink(scores: Floats, places: Indices, size: int, score: float, place: int) -> None:
    """Put a score in place of the top of a heap of that size."""
    at, one, end = np.uintp(0), np.uintp(1), np.uintp(size)
    while at + at + one < end:
        child = at + at + one
        other = min(child + one, end - one)
        child += np.uintp(_beats(scores[child], places[child], scores[other], places[other]))
        if not _beats(score, place, scores[child], places[child]):
            break
        scores[at], places[at], at = scores[child], places[child], child
    scores[at], places[at] = score, place


@compiled
def _insert(scores: Floats, places: Indices, at: int, score: float, place: int) -> None:
    """Put a score at `at`, or before those that it beats."""
    while at and _beats(score, place, scores[at - 1], places[at - 1]):
        scores[at], places[at], at = scores[at - 1], places[at - 1], at - 1
    scores[at], places[at] = score, place


@compiled_sum
def _subtract_again(
    X: Matrix, basis: Matrix, rows: Indices, places: Indices, scores: Floats
) -> None:
    for i in rows:
        for k in range(places.shape[1]):
            distance = 0.0
            for j in range(X.shape[1]):
                distance += (np.float64(X[i, j]) - basis[places[i, k], j]) ** 2
            _insert(scores[i], places[i], k, -distance, places[i, k])
