"""Sines and logarithms from series, which vectorise where the C library's functions do not."""

import math

import numpy as np

from core.numerics.arrays import Floats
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


@compiled
def log1p(x: float) -> float:
    """For 0 to 1, by the series of the inverse hyperbolic tangent."""
    z = x / (2 + x)
    square, even, odd = z * z, 0.0, 0.0
    for n in range(29, 0, -4):
        even, odd = even * (square * square) + 2 / n, odd * (square * square) + 2 / (n + 2)
    return z * (even + odd * square)


@compiled
def take_log1p(values: Floats, most: int) -> None:
    """In place, for values from 0 to `most - 1`."""
    top, factor = np.float64(most), 1.0
    while top > 2:  # a square root halves the logarithm
        for i in range(values.size):
            values[i] /= 1 + np.sqrt(1 + values[i])
        top, factor = np.sqrt(top), 2 * factor
    for i in range(values.size):
        values[i] = factor * log1p(values[i])
