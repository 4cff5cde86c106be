"""Classifies rows under one Gaussian for each class, with independent columns."""

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, NonFiniteError
from core.numerics.jit import compiled, compiled_sum, variable
from core.numerics.threads import map_ranges

JOINT, LOG_POSTERIOR, POSTERIOR, WINNER = range(4)

# Past this distance, rounding in a log density would show in the tenth digit of a probability.
_FAR = 1e6
_HUGE = 1e300
_NO_WINNERS = np.empty(0, np.intp)


class DiagonalGaussians:
    """A variance of 0 leaves its column out; a prior of 0 leaves its class out."""

    def __init__(self, means: Floats, variances: Floats, priors: Floats) -> None:
        self._terms, self._levels = np.empty((2, *means.shape)), np.empty(len(priors))
        _prepare(means, variances, priors, self._terms, self._levels)

    def scores(self, X: Array, kind: int) -> Array:
        """`JOINT` log densities, `LOG_POSTERIOR` or `POSTERIOR`, in the precision of X."""
        out = np.empty((len(X), len(self._levels)), X.dtype)
        self._run(X, kind, out, _NO_WINNERS)
        return out

    def winners(self, X: Array) -> Indices:
        """The most probable class of each row."""
        winners = np.empty(len(X), np.intp)
        self._run(X, WINNER, np.empty((0, 0), X.dtype), winners)
        return winners

    def _run(self, X: Array, kind: int, out: Array, winners: Indices) -> None:
        terms, levels = self._terms, self._levels

        def part(start: int, stop: int) -> bool:
            return _score(X, terms, levels, kind, start, stop, np.empty(levels.size), out, winners)

        if not all(map_ranges(part, len(X), levels.size * (X.size * 0.3 + len(X) * 10))):
            raise NonFiniteError


@compiled
def _prepare(
    means: Floats, variances: Floats, priors: Floats, terms: Floats, levels: Floats
) -> None:
    """A log density is its class's level, less the squares of `(x - terms[0]) * terms[1]`."""
    for c in range(levels.size):
        levels[c] = np.log(priors[c])
        for j in range(means.shape[1]):
            terms[0, c, j], terms[1, c, j] = means[c, j], 0.0
            if variances[c, j] > 0:
                terms[1, c, j] = np.sqrt(0.5) / np.sqrt(variances[c, j])
                levels[c] -= 0.5 * np.log(2 * np.pi * variances[c, j])


@compiled_sum
def _distance(row: Array, means: Floats, scales: Floats) -> float:
    total = 0.0
    for j in range(row.size):
        total += ((row[j] - means[j]) * scales[j]) ** 2
    return total


@compiled
def _lead(row: Array, terms: Floats, levels: Floats, c: int, other: int) -> float:
    """How far class `c` is ahead of another, column by column, so that what they share cancels."""
    lead = levels[c] - levels[other]
    for j in range(row.size):
        scale, other_scale = terms[1, c, j], terms[1, other, j]
        step = row[j] - terms[0, c, j]
        apart = step * (scale - other_scale) + (terms[0, other, j] - terms[0, c, j]) * other_scale
        if apart:
            together = step * scale + (row[j] - terms[0, other, j]) * other_scale
            lead -= min(max(apart * together, -_HUGE), _HUGE)
    return float(lead)


@compiled
def _score(
    X: Array,
    terms: Floats,
    levels: Floats,
    kind: int,
    start: int,
    stop: int,
    logs: Floats,
    out: Array,
    winners: Indices,
) -> bool:
    """Return whether every value was finite."""
    classes, floor = levels.size, -3e38 if out.itemsize == 4 else -1e308
    for i in range(start, stop):
        row, best, top = X[i], variable(0), -np.inf
        for c in range(classes):
            logs[c] = levels[c] - _distance(row, terms[0, c], terms[1, c])
            best, top = (c, logs[c]) if logs[c] > top else (best, top)
        if not top > -_FAR:
            for j in range(row.size):
                if not np.isfinite(row[j]):
                    return False
            if kind != JOINT:
                for c in range(classes):
                    if levels[c] > -np.inf and not _lead(row, terms, levels, c, best) <= 0:
                        best = c
                for c in range(classes):
                    logs[c] = min(_lead(row, terms, levels, c, best), 0.0)
                top = 0.0
        if kind == WINNER:
            winners[i] = best
        elif kind == JOINT:
            for c in range(classes):
                out[i, c] = logs[c]
        else:
            rest = 0.0
            for c in range(classes):
                odds = np.exp(logs[c] - top) if c != best and logs[c] - top > -700 else 0.0
                rest += odds
                logs[c] = logs[c] - top if kind == LOG_POSTERIOR else 1.0 if c == best else odds
            out[i, best] = norm = 1 / (1 + rest)
            if kind == LOG_POSTERIOR:  # a probability that rounds to 1 has a logarithm of 0
                norm = np.log1p(rest) if out[i, best] < 1 else 0.0
            for c in range(classes):
                out[i, c] = (
                    max(logs[c] - norm, floor if levels[c] > -np.inf else -np.inf)
                    if kind == LOG_POSTERIOR
                    else logs[c] * norm
                )
    return True
