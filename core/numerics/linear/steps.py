"""What is done with a Newton step once it is found, and the whole method for a small problem."""

import math

import numpy as np

from core.numerics.arrays import Floats, Indices, NonFiniteError, to_dense
from core.numerics.jit import compiled, variable
from core.numerics.lanes import flat
from core.numerics.linear.design import BIAS, LEVEL, Design, Lines, gather_lines, score_lines
from core.numerics.linear.hessians import SMALL_SYSTEM, eliminate, pose_system
from core.numerics.linear.losses import Loss, evaluate, move_anchor
from core.numerics.products import add_scaled, dot
from core.numerics.scatter import NO_TAIL, add_scatter, mirror, scatter_buffers


@compiled
def advance(
    loss: Loss,
    model: Floats,
    scores: Floats,
    gradient: Floats,
    step: Floats,
    moved: Floats,
    value: float,
    tol: float,
) -> tuple[float, float, float]:
    """Move the model and its scores along a step, from where the loss has this `value`.

    Returns the new value, the step's decrement as a share of the objective, and a measure of the
    error that is 0 once within `tol`. The decrement, twice what the step gains on a quadratic, has
    the objective's unit whatever the columns' are, so no badly scaled column can hide the rest.
    """
    decrement, objective = -dot(flat(gradient), flat(step)), value + _penalised(model, model) / 2
    progress = decrement / objective if objective else 0.0 * decrement
    start, own_bend = _penalised(model, step), _penalised(step, step)
    low, high, length = 0.0, np.inf, 1.0
    for remaining in range(60 if progress > 1e-22 else 0, -1, -1):
        value, slope, bend, strain = evaluate(loss, scores, moved, length)
        slope, bend = slope + start + length * own_bend, bend + own_bend
        if abs(slope) <= 0.05 * decrement or not remaining or not bend > 0:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / bend
        if not low < length < high:
            high = min(high, 16 * low + 1)
            length = math.sqrt(low * high) if 0 < 4 * low < high else (3 * low + high) / 4
    add_scaled(flat(step), length, flat(model))
    add_scaled(flat(moved), length, flat(scores))

    settled = progress <= max(tol * tol, 1e-22)
    if not loss.has_kink:
        return value, progress, 0.0 if settled else math.sqrt(abs(progress))
    if not settled and decrement > 0.1 * strain:
        return value, progress, 1.0
    violation = move_anchor(loss)
    if settled and violation <= max(tol, 1e-12):
        return value, progress, 0.0
    return evaluate(loss, scores, scores, 0.0 * length)[0], progress, max(violation, tol)


def is_small(design: Design, loss: Loss) -> bool:
    """Whether steps are so cheap that Python's part in them would take longer than the sums."""
    narrow = loss.pull.shape[1] == 1 and design.width + 3 <= SMALL_SYSTEM
    return bool(narrow and design.rows * (design.width + 10) <= 250_000)


def solve_small(
    design: Design, loss: Loss, model: Floats, tol: float, limit: int
) -> tuple[int, bool]:
    """Newton's method in one compiled call; returns the steps taken, and whether it converged."""
    X, size = np.require(to_dense(design.X), np.float64, ["W"]), design.width + 2
    by_row, by_column = np.zeros((3, design.rows, 1)), np.zeros((4, size + 1))
    work = (by_row, by_column, np.zeros((size, size)), np.empty((size + 1, size + 1)), NO_TAIL)
    steps, error = _iterate(
        X,
        Lines.of(X),
        design.tie,
        loss,
        model,
        (tol, limit),
        np.empty(design.rows, np.intp),
        work,
        scatter_buffers(size - 1, design.rows),
        np.zeros((2, 1, size)),
    )
    if math.isnan(error):
        raise NonFiniteError
    return steps, not error


@compiled
def _iterate(
    X: Floats,
    lines: Lines,
    tie: Floats,
    loss: Loss,
    model: Floats,
    stop: tuple[float, int],
    rows: Indices,
    work: tuple[Floats, Floats, Floats, Floats, Floats],
    buffers: tuple[Floats, Floats, Floats],
    models: Floats,
) -> tuple[int, float]:
    by_row, by_column, matrix, system, no_tail = work
    scores, moved, weights = by_row[0], by_row[1], flat(by_row[2])
    right, scale, penalty = by_column[0], by_column[1], by_column[2, :-1]
    gradient, step, sums, zero = models[0], models[1], buffers[2], variable(0)
    for j in range(tie.size):
        penalty[j] = j != tie.size + LEVEL
    value, steps, error = evaluate(loss, scores, scores, 0.0 * zero)[0], 0, 1.0
    while error and steps < stop[1]:
        steps, count = steps + 1, 0
        for i in range(rows.size):
            rows[count], weights[count] = i, loss.curvature[i, 0]
            count += loss.curvature[i, 0] != 0
        for array in (flat(sums), flat(system), flat(gradient), right):
            for k in range(array.size):
                array[k] = 0.0
        add_scatter(X, no_tail, rows[:count], weights, by_column[3:], rows[:0], *buffers)
        mirror(sums, matrix[:BIAS])
        gather_lines(lines, loss.pull, zero > 0, zero, rows.size, gradient)
        for j in range(tie.size):
            gradient[0, j] = penalty[j] * model[0, j] - gradient[0, j]
        if not np.isfinite(pose_system(matrix, penalty, gradient[0], tie, system, right, scale)):
            return steps, np.nan
        eliminate(system, right)
        for j in range(tie.size):
            step[0, j] = right[j] * scale[j]
        score_lines(lines, step, zero, rows.size, moved)
        value, _, error = advance(loss, model, scores, gradient, step, moved, value, stop[0])
    return steps, error


@compiled
def _penalised(a: Floats, b: Floats) -> float:
    """The inner product of two models, without their levels."""
    total = 0.0
    for m in range(len(a)):
        total += dot(a[m, :LEVEL], b[m]) + a[m, BIAS] * b[m, BIAS]
    return total
