"""Newton steps on the free variables of the dual, for when moving two at a time crawls.

On badly scaled columns the objective is a long narrow valley, along which pairwise steps zigzag
millions of times. A step on all free variables at once follows the valley to its end.
"""

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.kernels.gram import Block
from core.numerics.margins import Variables

_MOST_FREE = 600


def follow_valley(block: Block, variables: Variables, nanoseconds: float) -> float:
    """Improve the variables in place, and return an estimate of the time that took.

    Each step that a bound cuts short fixes one more variable, and only the last, whole step
    gains much. So it starts only if `nanoseconds` cover a fair share of the steps, and then ends.
    """
    x, gradient, lower, upper, split = variables
    spent = 0.0
    while True:
        free = np.flatnonzero((x > lower) & (x < upper) & (block.slots >= 0))
        cost = 80_000 + free.size**3 / 20 + 4 * free.size * x.size
        if not 2 < free.size <= _MOST_FREE or (not spent and cost * free.size / 8 > nanoseconds):
            break
        spent += cost
        rows = block.values[block.slots[free], : x.size]
        # Centring keeps each group's sum. The ridge turns a flat direction into a long step.
        first = int(np.searchsorted(free, split))
        hessian, slope = rows[:, free], _centred(gradient[free], first)
        centred = _centred(_centred(hessian, first).T, first)
        ridge = 1e-13 * np.abs(centred).max() + 1e-15 * np.abs(hessian).max()
        with np.errstate(all="ignore"):
            try:
                step = np.linalg.solve(centred + ridge * np.eye(free.size), -slope)
            except np.linalg.LinAlgError:
                break
            step = _centred(step, first)
            step *= -np.sign(slope @ step)
            targets = np.where(step > 0, upper[free], lower[free])
            room = np.where(step != 0, (targets - x[free]) / step, np.inf)
            blocker, curvature = room.argmin(), step @ centred @ step
            length = min(-(slope @ step) / curvature if curvature > 0 else np.inf, room[blocker])
        if not 0 < length < np.inf:
            break
        moved = np.clip(x[free] + length * step, lower[free], upper[free])
        if blocked := length == room[blocker]:
            moved[blocker] = targets[blocker]
        gradient += (moved - x[free]) @ rows
        x[free] = moved
        if not blocked:
            break
    return spent


def _centred(values: Floats, first: int) -> Floats:
    groups = (values[:first], values[first:])
    return np.concatenate([group - group.mean(axis=0) for group in groups if len(group)])
