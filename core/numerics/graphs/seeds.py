"""What the solvers on a graph start from, and what they give."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices


class Seeds(NamedTuple):
    """The labels that a graph starts from, and when a solver may stop."""

    codes: Indices
    """Each row's class, or -1."""
    classes: int
    weights: Floats
    tol: float
    max_steps: int
    report: Callable[[float], None]


class FixedPoint(NamedTuple):
    """A row of `masses` is in proportion to its probabilities, or is 0 if no label reaches it."""

    masses: Floats
    steps: int
    converged: bool = True


def one_hot(codes: Indices, classes: int) -> Floats:
    """A row for each code, which is all 0 for -1."""
    return np.asarray(codes[:, np.newaxis] == np.arange(classes), float)
