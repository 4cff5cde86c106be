"""Classifies rows under one Gaussian for each class, with independent columns."""

from typing import Any

import numpy as np

from core.numerics.arrays import Array, Floats, Indices
from core.numerics.devices import Device, to_host
from core.numerics.jit import compiled, compiled_sum, variable
from core.numerics.posteriors import JOINT, WINNER, Scores, answer_on, finish

# Past this distance, rounding in a log density would show in the tenth digit of a probability.
_FAR = 1e6
_HUGE = 1e300


class DiagonalGaussians(Scores):
    """A variance of 0 leaves its column out; a prior of 0 leaves its class out."""

    def __init__(self, means: Floats, variances: Floats, priors: Floats) -> None:
        self._terms, self._levels = np.empty((2, *means.shape)), np.empty(len(priors))
        _prepare(means, variances, priors, self._terms, self._levels)
        self.classes = len(priors)

    def _cost(self, X: Array) -> float:
        return self.classes * X.size * 0.3

    def _answer(
        self, X: Array, start: int, stop: int, kind: int, out: Array, winners: Indices
    ) -> bool:
        logs = np.empty((1 if kind == WINNER else stop - start, self.classes))
        is_finite = _score(X, self._terms, self._levels, kind, start, stop, logs, winners)
        return is_finite and finish(logs, winners, kind, out)

    def _answer_on(self, device: Device, X: Any, kind: int) -> Any:
        xp, (means, scales) = device.xp, map(device.put, self._terms)
        distances = [
            xp.sum(((X - means[c, :]) * scales[c, :]) ** 2, axis=1) for c in range(self.classes)
        ]
        logs = device.put(self._levels) - xp.stack(distances, axis=1)
        if xp.all(xp.max(logs, axis=1) > -_FAR):
            return answer_on(device, logs, kind)
        return device.put(self(to_host(X), kind))  # such rows are rare, and need the careful sums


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
    scores: Floats,
    winners: Indices,
) -> bool:
    """Return whether every value was finite. `scores` may have one row, which is then reused."""
    classes = levels.size
    for i in range(start, stop):
        row, best, top = X[i], variable(0), -np.inf
        logs = scores[min(i - start, len(scores) - 1)]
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
                    logs[c] = (
                        min(_lead(row, terms, levels, c, best), 0.0)
                        if levels[c] > -np.inf
                        else -np.inf
                    )
        if kind != JOINT:
            winners[i - start] = best
    return True
