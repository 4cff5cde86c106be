"""Large draws that equal those of NumPy's legacy generator, in less time.

Only the uniform numbers must come one after another; what is made of them is computed in parts.
"""

from typing import Any

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.jit import compiled
from core.numerics.series import SINE, sine
from core.numerics.threads import map_ranges

_MANY = 2**13


def normal_draws(state: Any, count: int, scale: float) -> Floats:
    """`scale * state.standard_normal(count)`, to rounding, by Marsaglia's polar method."""
    out, done = np.empty(count), 0
    if count >= _MANY and state.get_state(legacy=False)["has_gauss"]:
        out[0], done = scale * state.standard_normal(), 1
    first = done
    while count - done >= _MANY:  # no more pairs than are needed, so that the state ends the same
        uniform = state.random_sample(min((count - done) // 2 * 2, 4 * _MANY))
        done += _keep_in_disc(uniform, out[done:])
    pairs = out[first:done].reshape(-1, 2)
    map_ranges(lambda a, b: _stretch(pairs[a:b], scale), len(pairs), 10.0 * len(pairs))
    out[done:] = scale * state.standard_normal(count - done)
    return out


def secant_draws(state: Any, count: int) -> Floats:
    """Draws from the hyperbolic secant distribution, by inverting its distribution function."""
    out: Floats = state.random_sample(count)

    def part(start: int, stop: int) -> None:
        _tangents(own := out[start:stop])
        np.log(own, out=own)
        own /= np.pi

    map_ranges(part, count, 8.0 * count)
    return out


@compiled
def _tangents(shares: Floats) -> None:
    """Replace shares of a right angle by their tangents."""
    for k in range(shares.size):
        shares[k] = sine(shares[k] / 4, SINE) / sine((1 - shares[k]) / 4, SINE)


@compiled
def _keep_in_disc(uniform: Floats, out: Floats) -> int:
    """Write the points of the square that lie in its disc, and return how many numbers they are."""
    at = 0
    for k in range(0, uniform.size, 2):  # each is written, as a test would be mispredicted
        x, y = 2 * uniform[k] - 1, 2 * uniform[k + 1] - 1
        out[at], out[at + 1] = y, x
        at += 2 * ((x * x + y * y < 1) & ((x != 0) | (y != 0)))
    return at


@compiled
def _stretch(pairs: Floats, scale: float) -> None:
    for k in range(len(pairs)):
        square = pairs[k, 0] ** 2 + pairs[k, 1] ** 2
        factor = np.sqrt(-2 * np.log(square) / square) * scale
        pairs[k, 0], pairs[k, 1] = pairs[k, 0] * factor, pairs[k, 1] * factor
