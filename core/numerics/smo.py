"""Sequential minimal optimisation on a kernel matrix small enough to hold.

Pairs are chosen by the second-order rule of Fan, Chen and Lin, "Working set selection using
second order information for training support vector machines" (JMLR 6, 2005).
"""

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.jit import compiled, variable
from core.numerics.kernels.gram import Block, fetch_row
from core.numerics.lanes import DOUBLES, aligned, if_greater, largest, load, positions, store, zeros
from core.numerics.margins import Variables

WORK_ROWS = 5
_ROUNDING = 2.0**-48


def minimise_block(block: Block, variables: Variables, tol: float, limit: int) -> tuple[int, float]:
    """Improve the variables and their gradient in place, for at most `limit` steps.

    Returns the steps taken and the optimality gap that remains.
    """
    return minimise(block, variables, tol, limit, aligned((WORK_ROWS, block.diagonal.size)))


@compiled
def minimise(
    block: Block, variables: Variables, tol: float, limit: int, work: Floats
) -> tuple[int, float]:
    """`minimise_block` for compiled callers, who bring rows of `work` as long as the block's."""
    x, gradient, lower, upper, split = variables
    # For each group, these are infinite where a variable is at that bound or in the other group.
    slope, no_rise, no_fall = work[0], work[1:3], work[3:5]
    size, stride = x.size, slope.size
    filled = steps = zero = variable(0)
    for k in range(stride):
        no_rise[0, k] = no_rise[1, k] = no_fall[0, k] = no_fall[1, k] = np.inf
    for k in range(size):
        no_rise[int(k >= split), k] = 0.0 if x[k] < upper[k] else np.inf
        no_fall[int(k >= split), k] = 0.0 if x[k] > lower[k] else np.inf
        slope[k] = gradient[k]
        filled = max(filled, block.slots[k] + 1)

    # Where the groups meet inside a set of lanes, both scan it and only the first moves it.
    seam = -(-split // DOUBLES) * DOUBLES
    spans = ((zero, seam), (split // DOUBLES * DOUBLES, -(-size // DOUBLES) * DOUBLES))
    row_i, row_j, step = zero, zero, 0.0
    while True:
        move = (row_i, row_j, step)
        i, gap = _move_and_scan(slope, no_rise[0], no_fall[0], block.values, move, spans[0], zero)
        if split < size:
            k, its = _move_and_scan(
                slope, no_rise[1], no_fall[1], block.values, move, spans[1], seam
            )
            i, gap = (k, its) if its > gap else (i, gap)
        if not gap > max(tol, _ROUNDING * abs(slope[i])) or steps >= limit:
            break
        group = int(i >= split)
        flattest = max(1e-12 * abs(block.diagonal[i]), 1e-150)  # stands in for no curvature
        filled = fetch_row(block, i, filled)
        row_i = block.slots[i] * stride
        j = _best_partner(
            slope, no_fall[group], block.diagonal, block.values, row_i, i, flattest, spans[group]
        )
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
        no_rise[group, i], no_fall[group, i] = (0.0 if new_i < upper[i] else np.inf), 0.0
        no_rise[group, j], no_fall[group, j] = 0.0, (0.0 if new_j > lower[j] else np.inf)
        row_j = block.slots[j] * stride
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
    move: tuple[int, int, float],
    span: tuple[int, int],
    unmoved: int,
) -> tuple[int, float]:
    """Apply a step to the gradient from `unmoved` on; return the best variable to raise, and the
    gap."""
    row_i, row_j, step = move
    best = worst = zeros(slope) - np.inf
    where = place = positions() + span[0]
    unmoved = unmoved if step else span[1]
    for k in range(span[0], span[1], DOUBLES):
        g = load(slope, k)
        if k >= unmoved:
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
    span: tuple[int, int],
) -> int:
    """The variable to lower against `i` for the largest fall in the objective, or -1."""
    best, where, place = zeros(slope), zeros(slope) - 1.0, positions() + span[0]
    own_slope, own_diagonal = slope[i], diagonal[i]
    for k in range(span[0], span[1], DOUBLES):
        pull = load(slope, k) - own_slope - load(no_fall, k)
        pull = if_greater(pull, 0.0, pull, 0.0)
        curvature = load(diagonal, k) + own_diagonal - load(values, row_i + k) * 2.0
        gain = pull * pull / if_greater(curvature, flattest, curvature, flattest)
        where = if_greater(gain, best, place, where)
        best = if_greater(gain, best, gain, best)
        place = place + DOUBLES
    return largest(best, where)[1]
