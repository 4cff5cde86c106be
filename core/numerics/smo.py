"""Sequential minimal optimisation on a kernel matrix small enough to hold.

Pairs are chosen by the second-order rule of Fan, Chen and Lin, "Working set selection using
second order information for training support vector machines" (JMLR 6, 2005).
"""

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.jit import compiled, variable
from core.numerics.kernels.gram import Block, fetch_row
from core.numerics.lanes import DOUBLES, if_greater, largest, load, positions, store, zeros

_ROUNDING = 2.0**-48


def minimise_block(
    block: Block, x: Floats, gradient: Floats, lower: Floats, upper: Floats, tol: float, limit: int
) -> tuple[int, float]:
    """Improve `x` and its `gradient` in place, keeping the sum of `x`, for at most `limit` steps.

    Returns the steps taken and the optimality gap that remains.
    """
    work = np.zeros((3, block.diagonal.size))
    return minimise(block, x, gradient, lower, upper, tol, limit, work[0], work[1], work[2])


@compiled
def minimise(
    block: Block,
    x: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    tol: float,
    limit: int,
    slope: Floats,
    no_rise: Floats,
    no_fall: Floats,
) -> tuple[int, float]:
    """`minimise_block` for compiled callers, who bring three arrays as long as the block's rows."""
    # `no_rise` and `no_fall` are infinite where a variable is at that bound, and otherwise 0.
    size, stride = x.size, slope.size
    filled = variable(0)
    for k in range(stride):
        no_rise[k] = 0.0 if k < size and x[k] < upper[k] else np.inf
        no_fall[k] = 0.0 if k < size and x[k] > lower[k] else np.inf
    for k in range(size):
        slope[k] = gradient[k]
        filled = max(filled, block.slots[k] + 1)

    steps = variable(0)
    i, gap = _move_and_scan(slope, no_rise, no_fall, block.values, steps, steps, 0.0)
    while gap > max(tol, _ROUNDING * abs(slope[i])) and steps < limit:
        flattest = max(1e-12 * abs(block.diagonal[i]), 1e-150)  # stands in for no curvature
        filled = fetch_row(block, i, filled)
        row_i = block.slots[i] * stride
        j = _best_partner(slope, no_fall, block.diagonal, block.values, row_i, i, flattest)
        if j < 0:
            break
        filled = fetch_row(block, j, filled)
        curvature = block.diagonal[i] + block.diagonal[j] - 2 * block.values[block.slots[i], j]
        rise, fall = upper[i] - x[i], x[j] - lower[j]
        step = min((slope[j] - slope[i]) / max(curvature, flattest), rise, fall)
        new_i = upper[i] if step == rise else min(x[i] + step, upper[i])
        new_j = lower[j] if step == fall else max(x[j] - step, lower[j])
        if new_i == x[i] and new_j == x[j]:
            break  # the step is lost in rounding
        x[i], x[j] = new_i, new_j
        no_rise[i], no_fall[i] = (0.0 if new_i < upper[i] else np.inf), 0.0
        no_rise[j], no_fall[j] = 0.0, (0.0 if new_j > lower[j] else np.inf)
        row_j = block.slots[j] * stride
        i, gap = _move_and_scan(slope, no_rise, no_fall, block.values, row_i, row_j, step)
        steps += 1
    for k in range(size):
        gradient[k] = slope[k]
    return steps, gap


@compiled
def _move_and_scan(
    slope: Floats,
    no_rise: Floats,
    no_fall: Floats,
    values: Floats,
    row_i: int,
    row_j: int,
    step: float,
) -> tuple[int, float]:
    """Apply a step to the gradient; return the best variable to raise, and the gap."""
    best = worst = zeros(slope) - np.inf
    where = place = positions()
    for k in range(0, slope.size, DOUBLES):
        g = load(slope, k)
        if step:
            g = g + (load(values, row_i + k) - load(values, row_j + k)) * step
            store(slope, k, g)
        gain, loss = 0.0 - g - load(no_rise, k), g - load(no_fall, k)
        where = if_greater(gain, best, place, where)
        best = if_greater(gain, best, gain, best)
        worst = if_greater(loss, worst, loss, worst)
        place = place + DOUBLES
    most, i = largest(best, where)
    return i, most + largest(worst, where)[0]


@compiled
def _best_partner(
    slope: Floats,
    no_fall: Floats,
    diagonal: Floats,
    values: Floats,
    row_i: int,
    i: int,
    flattest: float,
) -> int:
    """The variable to lower against `i` for the largest fall in the objective, or -1."""
    best, where, place = zeros(slope), zeros(slope) - 1.0, positions()
    own_slope, own_diagonal = slope[i], diagonal[i]
    for k in range(0, slope.size, DOUBLES):
        pull = load(slope, k) - own_slope - load(no_fall, k)
        pull = if_greater(pull, 0.0, pull, 0.0)
        curvature = load(diagonal, k) + own_diagonal - load(values, row_i + k) * 2.0
        gain = pull * pull / if_greater(curvature, flattest, curvature, flattest)
        where = if_greater(gain, best, place, where)
        best = if_greater(gain, best, gain, best)
        place = place + DOUBLES
    return largest(best, where)[1]
