"""When a linear solver stops, and what it gives."""

import math
from collections.abc import Callable
from typing import NamedTuple

from core.numerics.arrays import Floats
from core.numerics.linear.design import LEVEL, Design


class Stop(NamedTuple):
    """When a solver stops, and whom it tells how far it is."""

    tol: float
    max_steps: int
    report: Callable[[float], None]

    def note(self, remaining: float, wanted: float) -> None:
        """Report how far a measure has fallen from 1 towards what is wanted, on a log scale."""
        if 0 < wanted < remaining < 1:
            self.report(math.log(remaining) / math.log(wanted))


class LinearSolution(NamedTuple):
    """A row of weights, and an intercept, for each output."""

    weights: Floats
    intercepts: Floats
    steps: int
    converged: bool

    @classmethod
    def of(cls, design: Design, model: Floats, steps: int, converged: bool) -> "LinearSolution":
        """A solver's model in the terms of X as it was given."""
        weights = model[:, :LEVEL]
        intercepts = model[:, LEVEL] - (weights * design.centre).sum(axis=1)
        return cls(weights, intercepts * bool(design.scaling), steps, converged)
