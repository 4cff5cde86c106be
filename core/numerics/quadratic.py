"""Classifies rows under one Gaussian for each class, with correlated columns."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats
from core.numerics.jit import compiled
from core.numerics.posteriors import Scores
from core.numerics.products import Multiplier, dot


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
        self._parts = [(c, e, Multiplier(e.matrix)) for c, e in enumerate(ellipsoids) if e]

    def _cost(self, X: Array) -> float:
        return sum(product.cost(X) for *_, product in self._parts)

    def _logs(self, X: Array, start: int, stop: int, kind: int) -> Floats:
        logs = np.full((stop - start, self.classes), -np.inf)
        height = max(2**16 // X.shape[1] // 6, 8) * 6
        shifted = np.empty((min(height, len(logs)), X.shape[1]))
        for top in range(start, stop, height):
            rows, own = X[top : min(top + height, stop)], logs[top - start :]
            for c, ellipsoid, product in self._parts:
                whitened = np.empty((len(rows), product.width))
                _subtract(rows, ellipsoid.mean, shifted)
                product.fill(shifted, 0, whitened)
                _score(shifted, whitened, ellipsoid.rest, self._levels[c], c, own)
        return logs


@compiled
def _subtract(X: Array, mean: Floats, out: Floats) -> None:
    for i in range(len(X)):
        for j in range(mean.size):
            out[i, j] = X[i, j] - mean[j]


@compiled
def _score(
    shifted: Floats, whitened: Floats, rest: float, level: float, c: int, logs: Floats
) -> None:
    for i in range(len(whitened)):
        distance = dot(whitened[i], whitened[i])
        distance = dot(shifted[i], shifted[i]) / rest - distance if rest else distance
        logs[i, c] = level - distance / 2 + 0.0 * distance
