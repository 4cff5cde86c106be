"""A sine that vectorises."""

import math

from core.numerics.jit import compiled

TURN = 2 * math.pi
SINE = tuple((-1) ** n * TURN ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(9, -1, -1))


@compiled
def sine(turns: float, terms: tuple[float, ...]) -> float:
    """The sine of up to a quarter turn either way, to rounding, from the last `terms` of `SINE`."""
    square, value = turns * turns, terms[0]
    for n in range(1, len(terms)):
        value = value * square + terms[n]
    return value * turns
