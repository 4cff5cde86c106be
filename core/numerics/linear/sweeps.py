"""Rough steps under the L1 penalty, by coordinate descent over the columns."""

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled, compiled_sum
from core.numerics.linear.coordinates import shuffle
from core.numerics.linear.design import BIAS, LEVEL, Design, Lines, add_line, squared_lengths
from core.numerics.linear.signs import shrunk_weight

_OVERSHOOT = 1.6  # as in the dual, stepping past a column's own minimum saves passes


def violations(gradient: Floats, model: Floats, scaling: float) -> Floats:
    """For each weight and then the intercept, by how much its slope passes the price; or else 0."""
    weights, slopes = _as_columns(gradient, model, scaling)
    found: Floats = np.where(weights, np.abs(slopes + np.sign(weights)), np.abs(slopes) - 1).clip(0)
    found[:, -1] /= max(scaling, 1)
    return found


def _as_columns(gradient: Floats, model: Floats, scaling: float) -> tuple[Floats, Floats]:
    slopes = gradient[:, :BIAS].copy()
    slopes[:, -1] *= scaling
    return np.delete(model, LEVEL, axis=1), slopes


class Sweeps:
    """Each output is taken alone, with its own part of the Hessian."""

    def __init__(self, design: Design) -> None:
        self._design, self._seed = design, np.ones(1, np.uint64)
        self._lengths = np.sqrt(squared_lengths(design.columns))

    def step(
        self, curvature: Floats, gradient: Floats, model: Floats, excess: Floats
    ) -> tuple[Floats, Floats, float]:
        """The step, its change in the scores, and roughly the nanoseconds that it took."""
        design = self._design
        if len(model) > 1:
            curvature = curvature * (1 - curvature / curvature.sum(axis=1, keepdims=True))
        weights, slopes = _as_columns(gradient, model, design.scaling)
        new, moved, visited = weights.copy(), np.zeros((len(model), design.rows)), 0
        for m, bends in enumerate(np.ascontiguousarray(curvature.T)):
            order = np.flatnonzero((weights[m] != 0) | (excess[m] > 0))
            state = (slopes[m], np.full(new.shape[1], -1.0), self._lengths, new[m], moved[m])
            first = 0.0
            for _ in range(30):
                shuffle(order, self._seed)
                left, count, read = _sweep_columns(design.columns, order, bends, *state)
                order, first, visited = order[:count], first or left, visited + read
                if left <= 0.2 * first:
                    break
        change = new - weights
        step = np.insert(change, -1, change[:, -1] * design.scaling, axis=1)
        spent = design.pass_cost * (len(model) + 2 * visited / design.columns.values.size)
        return step, np.ascontiguousarray(moved.T), spent + 1e5 + 20 * model.size


@compiled_sum
def _weighted_dot(columns: Lines, j: int, curvature: Floats, moved: Floats, square: bool) -> float:
    """A column times the curvature times `moved`, or times itself."""
    start, total = columns.starts[j], 0.0
    values = columns.values[start : columns.starts[j + 1]]
    if columns.indices.size:
        rows = columns.indices[start:]
        for p in range(values.size):
            i = np.uintp(rows[p])
            total += values[p] * curvature[i] * (values[p] if square else moved[i])
    else:
        for p in range(values.size):
            total += values[p] * curvature[p] * (values[p] if square else moved[p])
    return total


@compiled
def _sweep_columns(
    columns: Lines,
    order: Indices,
    curvature: Floats,
    slopes: Floats,
    bends: Floats,
    lengths: Floats,
    weights: Floats,
    moved: Floats,
) -> tuple[float, int, int]:
    """Returns the violation met, held against the columns' lengths so that no unit hides the rest,
    how many columns still have a weight, and the values read."""
    violation, kept, visited = 0.0, 0, 0
    for j in order:
        if bends[j] < 0:
            bends[j] = _weighted_dot(columns, j, curvature, moved, bends[j] < 0) * (1 + 1e-12)
        slope = slopes[j] + _weighted_dot(columns, j, curvature, moved, bends[j] < 0)
        new = shrunk_weight(weights[j], slope, bends[j] / _OVERSHOOT, 1.0)
        visited += columns.starts[j + 1] - columns.starts[j]
        if new != weights[j]:
            violation += abs(new - weights[j]) * bends[j] / lengths[j]
            add_line(columns, j, new - weights[j], moved)
            weights[j] = new
        if new or abs(slope) > 0.9:
            order[kept], kept = j, kept + 1
    return violation, kept, visited
