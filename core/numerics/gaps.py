"""Gaussian log densities of rows that may have gaps."""

import numpy as np

from core.numerics.arrays import Array, Floats
from core.numerics.jit import compiled_sum
from core.numerics.threads import map_ranges


class GappyGaussians:
    """Each class has a level, and a mean and a spread for each column. A gap adds nothing, and
    neither does a column whose spread is 0."""

    def __init__(self, means: Floats, spreads: Floats, levels: Floats) -> None:
        counted = spreads[0] > 0
        spreads = np.where(spreads, spreads, 1)
        logs = np.log(spreads * (2 * np.pi) ** 0.5)
        self._terms = np.stack((means, counted / spreads, counted * logs), axis=1)
        self._levels = levels

    def __call__(self, X: Array) -> Floats:
        """A row of log densities for each row."""
        X, out = np.ascontiguousarray(X), np.empty((len(X), self._levels.size))
        cost = X.size * self._levels.size * 0.5
        map_ranges(lambda a, b: _score(X[a:b], self._terms, self._levels, out[a:b]), len(X), cost)
        return out


@compiled_sum
def _score(X: Array, terms: Floats, levels: Floats, out: Floats) -> None:
    for i in range(len(X)):
        for c in range(levels.size):
            total = 0.0
            for j in range(X.shape[1]):
                distance = (X[i, j] - terms[c, 0, j]) * terms[c, 1, j]
                term = min(distance * distance, 1e300) / 2 + terms[c, 2, j]
                total += term if X[i, j] == X[i, j] and terms[c, 1, j] else 0.0
            out[i, c] = levels[c] - total
