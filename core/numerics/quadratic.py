"""Classifies rows under one Gaussian for each class, with correlated columns."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats
from core.numerics.jit import compiled_sum
from core.numerics.lanes import DOUBLES, load, scratch, store, zeros
from core.numerics.posteriors import Scores
from core.numerics.products import TILE_HEIGHT, dot, in_panels, six_rows
from core.numerics.triangles import is_upper

_SPAN = 2 * DOUBLES
_BAND = 48


class Ellipsoid(NamedTuple):
    """A squared distance from a mean: `|a @ matrix|^2`, or `|a|^2 / rest` less that."""

    mean: Floats
    matrix: Floats
    rest: float = 0.0
    """The variance in the directions that a narrow matrix leaves out; 0 if it leaves none."""


class QuadraticScores(Scores):
    """Each class's level, less half its squared distance. One without an ellipsoid is ruled out."""

    def __init__(self, ellipsoids: list[Ellipsoid | None], levels: Floats) -> None:
        self._levels, self.classes = levels, levels.size
        self._parts = [
            (c, e.mean, in_panels(e.matrix), e.matrix.shape[1], is_upper(e.matrix), e.rest)
            for c, e in enumerate(ellipsoids)
            if e
        ]
        self._row_cost = sum(
            8 + mean.size * (0.3 + 0.03 * width) for _, mean, _, width, *_ in self._parts
        )

    def _cost(self, X: Array) -> float:
        return float(len(X) * self._row_cost)

    def _logs(self, X: Array, start: int, stop: int, kind: int) -> Floats:
        logs = np.full((stop - start, self.classes), -np.inf)
        rows = np.ascontiguousarray(X[start:stop])
        shifted = np.zeros((_BAND if len(rows) > TILE_HEIGHT else TILE_HEIGHT, X.shape[1]))
        for c, mean, panels, width, upper, rest in self._parts:
            _score(rows, mean, panels, width, upper, rest, shifted, self._levels[c], c, logs)
        return logs


@compiled_sum
def _score(
    X: Array,
    mean: Floats,
    panels: Floats,
    width: int,
    upper: bool,
    rest: float,
    shifted: Floats,
    level: float,
    c: int,
    logs: Floats,
) -> None:
    """Of an `upper` triangular matrix, the zeros are skipped."""
    tile = scratch(panels, TILE_HEIGHT, _SPAN)
    squares = scratch(panels, _BAND, DOUBLES)
    depth = mean.size
    for first in range(0, len(X), _BAND):
        count = min(_BAND, len(X) - first)
        for r in range(count):
            source, target = X[first + r], shifted[r]
            for j in range(depth):
                target[j] = source[j] - mean[j]
            store(squares, r * DOUBLES, zeros(tile))
        for left in range(0, width, _SPAN):
            span = min(_SPAN, width - left)
            strides = (left * depth, depth, DOUBLES, min(left + span, depth) if upper else depth)
            for top in range(0, count, TILE_HEIGHT):
                six_rows(shifted, top, panels, strides, span, tile)
                for r in range(TILE_HEIGHT):
                    at = (top + r) * DOUBLES
                    total = load(squares, at)
                    for lane in range(0, span, DOUBLES):
                        whitened = load(tile, r * _SPAN + lane)
                        total = total + whitened * whitened
                    store(squares, at, total)
        for r in range(count):
            distance = 0.0
            for lane in range(DOUBLES):
                distance += squares[r, lane]
            distance = dot(shifted[r], shifted[r]) / rest - distance if rest else distance
            logs[first + r, c] = level - distance / 2 if distance < np.inf else np.nan
