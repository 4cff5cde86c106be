"""The dual problem of the kernel SVMs: its statement, a feasible start, and how near a point is.

    minimise  x'Kx / 2 + p'x   subject to  lower <= x <= upper  and a fixed sum of x in each group

The variables are signed (a label times its multiplier), so the solvers know no labels, and a
machine is a choice of `p`, of the bounds, of the groups and of the row behind each variable.
"""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled


class Variables(NamedTuple):
    """Those before `split` are the first group; the rest, if there are any, are the second."""

    x: Floats
    gradient: Floats
    lower: Floats
    upper: Floats
    split: int

    @property
    def groups(self) -> list[slice]:
        """The groups that are not empty."""
        ends = ((0, self.split), (self.split, self.x.size))
        return [slice(start, stop) for start, stop in ends if start < stop]

    def take(self, chosen: Indices) -> "Variables":
        """The chosen variables, among which the first group's must come first."""
        split = int(np.count_nonzero(chosen < self.split))
        x, gradient, lower, upper, _ = self
        return Variables(x[chosen], gradient[chosen], lower[chosen], upper[chosen], split)


@compiled
def pose_pair(caps: Floats, first: int, nu: float, variables: Variables) -> float:
    """Set up two classes at x = 0, where the `first` variables are the positive class's.

    With `nu` above 0 each class is a group, and the result is the mass that each must hold: that
    share of the caps between them, or all that the lighter class can.
    """
    positive = negative = 0.0
    for i in range(caps.size):
        label = 1.0 if i < first else -1.0
        variables.x[i], variables.gradient[i] = 0.0, 0.0 if nu else -label
        variables.lower[i] = min(label * caps[i], 0.0)
        variables.upper[i] = max(label * caps[i], 0.0)
        positive, negative = positive + variables.upper[i], negative - variables.lower[i]
    return min(nu * (positive + negative) / 2, positive, negative)


@compiled
def pour(mass: float, order: Indices, variables: Variables) -> None:
    """Fill variables to their bounds in this order, until each group's sum has the size `mass`."""
    first = second = mass
    for i in order:
        left = first if i < variables.split else second
        room = variables.upper[i] - variables.lower[i]
        # What rounding leaves over, or short, must not make a variable look free.
        size = 0.0 if left <= 1e-13 * mass else room if left >= room - 1e-13 * mass else left
        if i < variables.split:
            variables.x[i], first = size, first - size
        else:
            variables.x[i], second = -size, second - size


@compiled
def survey(variables: Variables, start: int, stop: int) -> tuple[float, float, float]:
    """In one group: the least gradient that can rise, the greatest that can fall, and the level
    that parts them. The level is NaN if the gradient has overflowed anywhere."""
    x, gradient, lower, upper, _ = variables
    rising, falling = np.inf, -np.inf
    free, free_total, poison = 0, 0.0, 0.0
    for i in range(np.uintp(start), np.uintp(stop)):
        g, can_rise, can_fall = gradient[i], x[i] < upper[i], x[i] > lower[i]
        rising = min(rising, g if can_rise else np.inf)
        falling = max(falling, g if can_fall else -np.inf)
        free += can_rise & can_fall
        free_total += g if can_rise & can_fall else 0.0
        poison += g * 0.0
    between = (
        falling if rising == np.inf else rising if falling == -np.inf else rising / 2 + falling / 2
    )
    return rising, falling, poison + (free_total / free if free else between)


@compiled
def assess(variables: Variables) -> tuple[float, float, float]:
    """The largest violation of optimality, the intercept, and the margin between two groups."""
    split, size = variables.split, variables.x.size
    rising, falling, first = survey(variables, size * 0, split)
    gap, second = falling - rising, first
    if split < size:
        rising, falling, second = survey(variables, split, size)
        gap = max(gap, falling - rising)
    return gap, -first / 2 - second / 2, first / 2 - second / 2


@compiled
def tolerance_at(tol: float, unit: float, variables: Variables) -> float:
    """`tol` for a problem whose gradients matter on the scale of `unit`.

    Below 1 it is relative, or any point would pass. Above 1 it stays absolute, as in LIBSVM, until
    that would ask for more digits than there are.
    """
    largest = 0.0
    for g in variables.gradient:
        largest = max(largest, abs(g))
    return max(tol * min(unit, max(1.0, 1e-9 * unit)), min(tol, 2.0**-44 * largest))
