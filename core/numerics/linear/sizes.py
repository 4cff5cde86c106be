"""Minimises the sum of the weights' sizes plus a smooth loss, by proximal Newton steps.

Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression" (2012). A step is
found exactly from the Hessian or, while that is dearer, roughly by sweeps over the columns.
"""

import math
from functools import cached_property

import numpy as np

from core.numerics.arrays import Floats, Indices, NonFiniteError
from core.numerics.jit import compiled, compiled_sum
from core.numerics.linear.coordinates import shuffle
from core.numerics.linear.design import BIAS, LEVEL, Design, Lines, add_line, squared_lengths
from core.numerics.linear.hessians import Hessian, solve_tied
from core.numerics.linear.losses import Loss, evaluate
from core.numerics.linear.squares import CHEAP_PASSES, LinearSolution, Stop, hessian_passes
from core.numerics.products import add_scaled, dot


def minimise_sparsely(design: Design, loss: Loss, stop: Stop) -> LinearSolution:
    """The solution for one output, as near as `stop` asks."""
    model, scores = np.zeros(design.width + 2), np.zeros_like(loss.pull)
    passes, hessian = hessian_passes(design, loss), None
    budget = passes / 2 if passes > CHEAP_PASSES and not design.is_centred else 0.0
    if passes == math.inf:
        design, budget = design.uncentred(), math.inf
    sweeps, objective = _Sweeps(design), evaluate(loss, scores, scores, 0.0)[0]
    steps, converged = 0, False
    while steps < stop.max_steps and not converged:
        steps += 1
        gradient = -design.gather(loss.pull)[0]
        if sweeps.passes < budget:
            step, moved, progress = sweeps.step(loss.curvature[:, 0], gradient, model)
            wanted = stop.tol
        else:
            hessian = hessian or Hessian(design)
            step = _exact_step(hessian.at(loss.curvature), gradient, model, design)
            moved, progress = design.scores(step[np.newaxis]), None
            wanted = max(stop.tol**2, 1e-15)
        gain = _size(model) - _size(model + step) - dot(gradient, step)
        if not math.isfinite(gain):
            raise NonFiniteError
        progress = gain / objective if progress is None else progress
        converged = progress <= wanted or gain <= 1e-15 * objective
        stop.note(progress, wanted)
        for halvings in range(40):
            length = 0.5**halvings
            reached = evaluate(loss, scores, moved, length)[0] + _size(model + length * step)
            if reached <= objective * (1 + 1e-14) - 0.01 * length * gain:
                break
        model, objective = model + length * step, reached
        add_scaled(moved.ravel(), length, scores.ravel())
    if not model[BIAS]:
        model[LEVEL] = (model[:LEVEL] * design.centre).sum()
    return LinearSolution.of(design, model[np.newaxis], steps, converged)


@compiled_sum
def _size(model: Floats) -> float:
    total = abs(model[BIAS])
    for j in range(model.size + LEVEL):
        total += abs(model[j])
    return float(total)


def _exact_step(matrix: Floats, gradient: Floats, model: Floats, design: Design) -> Floats:
    """The step to the least of the quadratic plus the penalty.

    Coordinate descent guesses the signs. Then the quadratic is solved for those signs, and they
    are put right one at a time, as in Lee, Battle, Raina and Ng's feature-sign search (2006).
    """
    new, tie = model.copy(), design.tie
    if not design.is_centred:  # the bias then only scales the level
        last_price = 1 / design.scaling if design.scaling else math.inf
        _descend_matrix(matrix, gradient[:BIAS].copy(), last_price, new[:BIAS])
        new[BIAS] = new[LEVEL] / (design.scaling or 1.0)
    signs = np.sign(new)
    signs[LEVEL] = 0
    loose = np.arange(model.size) == model.size + LEVEL
    for _ in range(3 * model.size):
        (held,) = (loose | (signs != 0)).nonzero()
        slopes = (gradient + matrix @ (new - model) + signs)[held]
        move, multiplier = solve_tied(
            matrix[held][:, held].copy(), np.zeros(held.size), slopes, tie[held]
        )
        length = _advance(held, move, signs, new)
        if length == 0:
            break  # the one just added is turned back, so it was only rounding
        if length < 1:
            continue
        slopes = gradient + matrix @ (new - model) + multiplier * tie
        excess = np.abs(slopes) - (1 + 1e-9)
        excess[held] = 0
        if excess.max() <= 0:
            break
        scale = np.sqrt(matrix.diagonal() + matrix[LEVEL, LEVEL] * tie**2)
        worst = (excess / np.where(scale > 0, scale, 1.0)).argmax()
        signs[worst] = -np.sign(slopes[worst])
    return new - model


class _Sweeps:
    """Rough steps, from the columns that have a weight or ask for one."""

    def __init__(self, design: Design) -> None:
        self._design, self._seed = design, np.ones(1, np.uint64)
        self.passes = 0.0
        self._first = 0.0

    def step(
        self, curvature: Floats, gradient: Floats, model: Floats
    ) -> tuple[Floats, Floats, float]:
        """The step, its change in the scores, and the violation as a share of the first."""
        design, columns = self._design, self._design.columns
        weights, slopes = np.delete(model, LEVEL), gradient[:BIAS].copy()
        slopes[-1] *= design.scaling
        violations = np.where(weights, np.abs(slopes + np.sign(weights)), np.abs(slopes) - 1)
        order = np.flatnonzero((weights != 0) | (violations > 0))
        # Held against each column's length, so that no unit can hide the other columns' share.
        violation = float((violations[order] / self._lengths[order]).sum())
        self._first = self._first or violation
        new, moved = weights.copy(), np.zeros((design.rows, 1))
        state = (slopes, np.full(new.size, -1.0), self._lengths, new, moved.ravel())
        for _ in range(30):
            shuffle(order, self._seed)
            left, count, visited = _sweep_columns(columns, order, curvature, *state)
            order, self.passes = order[:count], self.passes + 2 * visited / columns.values.size
            if left <= 0.2 * violation:
                break
        change = new - weights
        step = np.insert(change, -1, change[-1] * design.scaling)
        return step, moved, violation / self._first if violation else 0.0

    @cached_property
    def _lengths(self) -> Floats:
        return np.sqrt(squared_lengths(self._design.columns))


@compiled
def _advance(held: Indices, move: Floats, signs: Floats, weights: Floats) -> float:
    """Move up to the first change of sign, and drop that weight; return the share of the move."""
    length, first = 1.0, -1
    for k in range(held.size):
        if move[k] * signs[held[k]] < 0 and -weights[held[k]] / move[k] < length:
            length, first = -weights[held[k]] / move[k], held[k]
    for k in range(held.size):
        weights[held[k]] += length * move[k]
    if first >= 0:
        weights[first] = signs[first] = 0.0
    return length


@compiled
def _shrunk(weight: float, slope: float, bend: float, price: float) -> float:
    """The least point of a parabola plus a price on the size."""
    pulled = weight * bend - slope
    return (pulled - min(max(pulled, -price), price)) / bend if bend > 0 else 0.0


@compiled
def _descend_matrix(matrix: Floats, slopes: Floats, last_price: float, weights: Floats) -> None:
    first = 0.0
    for _ in range(100):
        gained = 0.0
        for j in range(weights.size):
            price = 1.0 if j < weights.size - 1 else last_price
            new = _shrunk(weights[j], slopes[j], matrix[j, j], price)
            if new != weights[j]:
                gained += matrix[j, j] * (new - weights[j]) ** 2
                add_scaled(matrix[j], new - weights[j], slopes)
                weights[j] = new
        first = first or gained
        if gained <= 1e-12 * first:
            break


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
    """Returns the violation met, how many columns still have a weight, and the values read."""
    violation, kept, visited = 0.0, 0, 0
    for j in order:
        if bends[j] < 0:
            bends[j] = _weighted_dot(columns, j, curvature, moved, bends[j] < 0) * (1 + 1e-12)
        slope = slopes[j] + _weighted_dot(columns, j, curvature, moved, bends[j] < 0)
        new = _shrunk(weights[j], slope, bends[j], 1.0)
        visited += columns.starts[j + 1] - columns.starts[j]
        if new != weights[j]:
            violation += abs(new - weights[j]) * bends[j] / lengths[j]
            add_line(columns, j, new - weights[j], moved)
            weights[j] = new
        if new or abs(slope) > 0.9:
            order[kept], kept = j, kept + 1
    return violation, kept, visited
