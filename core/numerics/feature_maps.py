"""Explicit features whose inner products approximate a kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, NonFiniteError
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.products import TILE_HEIGHT, Multiplier, add_scaled
from core.numerics.series import SINE, TURN, sine
from core.numerics.threads import map_ranges

_BLOCK_CELLS = 2**16
_FEW_ENTRIES = 32  # to a row, up to which a convolution by sums beats Fourier transforms
_SINES = {np.float64: SINE, np.float32: tuple(map(np.float32, SINE[4:]))}


class Waves:
    """`cos(X @ weights + phases)`, scaled so that a row's squared length is 1 on average.

    Rahimi and Recht, "Random features for large-scale kernel machines" (2007).
    """

    def __init__(self, weights: Array, phases: Array) -> None:
        self._angles, self._amplitude = Multiplier(weights, phases), math.sqrt(2 / phases.size)

    def __call__(self, X: Matrix, prepare: Callable[[Array], Array] | None = None) -> Array:
        """The features of X or, for a dense X, of what `prepare` makes of each block of it."""
        out = np.empty((X.shape[0], self._angles.width), X.dtype)
        height = max(_BLOCK_CELLS // out.shape[1] // TILE_HEIGHT, 4) * TILE_HEIGHT

        kind: Any = self._angles.precision(X)
        constants = (kind(1 / TURN), kind(0.25), kind(self._amplitude))

        def part(start: int, stop: int) -> None:
            buffer = np.empty((min(height, stop - start), out.shape[1]), kind)
            for top in range(start, stop, height):
                angles = buffer[: stop - top]
                if prepare:
                    self._angles.fill(prepare(X[top : top + len(angles)]).astype(kind), 0, angles)
                else:
                    self._angles.fill(X, top, angles)
                if not _cosines(angles.ravel(), constants, _SINES[kind], out[top:].ravel()):
                    raise NonFiniteError

        map_ranges(part, len(out), self._angles.cost(X) + out.size, multiple=TILE_HEIGHT)
        return out


def chi2_gains(steps: int, interval: float) -> Floats:
    """Roots of the additive chi-squared kernel's spectrum, at `steps` points `interval` apart."""
    decay = np.exp(-np.pi * interval * np.arange(steps))
    gains: Floats = np.sqrt(interval * 4 * decay / (1 + decay**2))  # twice the hyperbolic secant
    gains[0] = math.sqrt(interval)
    return gains


def chi2_features(X: Matrix, gains: Floats, interval: float) -> Matrix:
    """Vedaldi and Zisserman, "Efficient additive kernels via explicit feature maps" (2012)."""
    (count, width), copies = X.shape, 2 * gains.size - 1
    dense = isinstance(X, np.ndarray)
    values = X.ravel() if dense else X.data
    starts = np.arange(count + 1) * width if dense else X.indptr.astype(np.intp)
    out = np.empty(values.size * copies, X.dtype)
    longest = width if dense else int(np.diff(starts).max())

    def part(start: int, stop: int) -> None:
        _sample_chi2(starts[start : stop + 1], values, interval, gains, np.empty((2, longest)), out)

    map_ranges(part, count, values.size * (8 + 3 * gains.size))
    require_finite(out)
    if dense:
        return out.reshape(count, width * copies)
    kind = np.int32 if max(out.size, width * copies) < 2**31 else np.int64
    indices = np.empty(out.size, kind)
    _repeat_indices(starts, X.indices, width, copies, indices)
    return type(X)((out, indices, (starts * copies).astype(kind)), shape=(count, width * copies))


def tensor_sketch(X: Matrix, places: Indices, factors: Floats, size: int) -> Array:
    """The circular convolution of count sketches of each row, with a 1 appended to it.

    In sketch `k`, column `j` adds `factors[k, j]` times its value at `places[k, j]`. Pham and Pagh,
    "Fast and scalable polynomial kernels via explicit feature maps" (2013).
    """
    out, degree = np.empty((X.shape[0], size), X.dtype), len(places)

    def part(start: int, stop: int) -> None:
        sketches = np.zeros((degree, stop - start, size))
        if isinstance(X, np.ndarray):
            starts, columns = np.arange(stop - start + 1) * X.shape[1], np.empty(0, np.int32)
            _sketch(starts, columns, X[start:stop].ravel(), places, factors, sketches)
        else:
            starts = X.indptr[start : stop + 1].astype(np.intp)
            _sketch(starts, X.indices, X.data, places, factors, sketches)
        with np.errstate(over="ignore", invalid="ignore"):
            if X.size <= _FEW_ENTRIES * len(out):
                _convolve(sketches, np.empty(2 * size))
            elif degree > 1:
                sketches[0] = np.fft.irfft(np.fft.rfft(sketches).prod(axis=0), size)
            out[start:stop] = sketches[0]
        require_finite(out[start:stop])

    cost = degree * (4 * out.size + X.size)
    map_ranges(part, len(out), cost, longest=max(_BLOCK_CELLS // (degree * size), 2))
    return out


@compiled
def _cosines(
    angles: Array, constants: tuple[float, float, float], terms: tuple[float, ...], out: Array
) -> bool:
    """Whether every angle is finite. The constants are arguments so that single stays single."""
    per_turn, quarter, amplitude = constants
    bad = False
    for i in range(angles.size):
        turns = angles[i] * per_turn
        out[i] = amplitude * sine(quarter - abs(turns - np.rint(turns)), terms)
        bad |= not abs(turns) < np.inf
    return not bad


@compiled
def _sample_chi2(
    starts: Indices, values: Array, interval: float, gains: Floats, work: Floats, out: Array
) -> None:
    roots, turns = work[0], work[1]
    for i in range(starts.size - 1):
        row = values[starts[i] : starts[i + 1]]
        target = out[starts[i] * (2 * gains.size - 1) :]
        for j in range(row.size):
            roots[j] = np.sqrt(np.float64(row[j]))
            target[j] = gains[0] * roots[j]
        for j in range(row.size if gains.size > 1 else 0):
            turns[j] = np.log(np.float64(row[j]) if row[j] > 0 else 1.0) * (interval / TURN)
        for step in range(1, gains.size):
            even, odd = target[(2 * step - 1) * row.size :], target[2 * step * row.size :]
            for j in range(row.size):
                phase = step * turns[j] - np.rint(step * turns[j])
                folded = min(max(phase, -0.5 - phase), 0.5 - phase)
                even[j] = gains[step] * roots[j] * sine(0.25 - abs(phase), SINE)
                odd[j] = gains[step] * roots[j] * sine(folded, SINE)


@compiled
def _repeat_indices(starts: Indices, columns: Array, width: int, copies: int, out: Array) -> None:
    at = 0
    for i in range(starts.size - 1):
        for copy in range(copies):
            for p in range(starts[i], starts[i + 1]):
                out[at] = columns[p] + copy * width
                at += 1


@compiled
def _sketch(
    starts: Indices, columns: Array, values: Array, places: Indices, factors: Floats, out: Floats
) -> None:
    """Without `columns`, each row holds them all."""
    for k in range(len(out)):
        for i in range(starts.size - 1):
            target = out[k, i]
            target[places[k, -1]] = factors[k, -1]
            for p in range(starts[i], starts[i + 1]):
                j = columns[p] if columns.size else p - starts[i]
                target[np.uintp(places[k, j])] += factors[k, j] * values[p]


@compiled
def _convolve(sketches: Floats, twice: Floats) -> None:
    """Set each row's first sketch to the circular convolution of all of its sketches."""
    size = sketches.shape[2]
    for i in range(sketches.shape[1]):
        result, again = sketches[0, i], twice[size:]
        for k in range(1, len(sketches)):
            for j in range(size):
                twice[j] = again[j] = result[j]
                result[j] = 0.0
            for shift, factor in enumerate(sketches[k, i]):
                if factor:
                    add_scaled(twice[size - shift :], factor, result)
